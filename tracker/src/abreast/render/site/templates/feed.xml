<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ urn(history.branch, site_url or history.commits[0].hash) }}</id>
  <title>{{ project }}{% if branches|length > 1 %} {{ history.branch }}{% endif %}: performance events</title>
  <updated>{{ published.isoformat() }}</updated>
  <author><name>abreast</name></author>
  <link href="{{ site_url }}index.html"/>
  <link rel="self" href="{{ site_url }}feed.xml"/>
  {% for card in cards %}
  {% set event = card.event %}
  {% set before, after = lookup.before_after(event.worst) %}
  <entry>
    {# A change of status is a new entry, so that readers hear of a recovery too. #}
    <id>{{ urn(links.event_id(event), event.status) }}</id>
    <title>{{ card.status }}{{ " (small and doubtful)" if card.tone == "warn" }}: {{ card.title }}</title>
    <updated>{{ (card.updated or published).isoformat() }}</updated>
    <link href="{{ site_url }}{{ card.href }}"/>
    {% if commit_url %}<link rel="related" href="{{ commit_url }}{{ event.commit }}"/>{% endif %}
    <category term="{{ event.kind }}"/>
    <summary>{{ words.quantity(before, event.worst.unit) }} -> {{ words.quantity(after, event.worst.unit) }}, {{ event_words.case_counts(event) }}, at {{ event.commit[:7] }} {{ card.commit.subject }}
{% if card.recovery %}Ended at {{ card.recovery.hash[:7] }} {{ card.recovery.subject }}
{% endif %}
{% if event.reason %}Accepted: {{ event.reason }}
{% endif %}
Reproduce: {{ event_words.reproduce(event)[0].text }}</summary>
  </entry>
  {% endfor %}
</feed>
