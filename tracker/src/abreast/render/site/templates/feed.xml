<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ urn(history.branch) }}</id>
  <title>{{ project }}: performance events</title>
  <updated>{{ published.isoformat() }}</updated>
  <author><name>abreast</name></author>
  <link href="index.html"/>
  {% for card in cards %}
  {% set event = card.event %}
  <entry>
    {# A change of status is a new entry, so that readers hear of a recovery too. #}
    <id>{{ urn(links.event_id(event), event.status) }}</id>
    <title>{{ card.status }}: {{ card.title }}</title>
    <updated>{{ (card.updated or published).isoformat() }}</updated>
    <link href="{{ links.event(event) }}"/>
    <category term="{{ event.kind }}"/>
    <summary>{{ words.before_after(event.typical, event.typical.unit) }}, {{ words.plural(event.cases|length, "case") }}, at {{ event.commit[:7] }} {{ card.commit.subject }}
{% if card.recovery %}Ended at {{ card.recovery.hash[:7] }} {{ card.recovery.subject }}
{% endif %}
{% if event.reason %}Accepted: {{ event.reason }}
{% endif %}
{% if card.reproduce|length < 1000 %}Reproduce: {{ card.reproduce }}{% endif %}</summary>
  </entry>
  {% endfor %}
</feed>
