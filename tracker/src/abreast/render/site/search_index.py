"""What the search page looks through."""

from collections.abc import Sequence

from abreast.history.model import History
from abreast.model import Case
from abreast.render.site import links
from abreast.render.site.cards import Card


def search_index(history: History, cards: Sequence[Card]) -> dict[str, object]:
    """Each entry is its text, further words that find it, and its address.

    An event also has the indices in `timeline` of the first and last commit that can have caused it. A case has
    its benchmark's index and its parameters in place of an address, which would double the size of the file.
    """
    position = {commit.hash: index for index, commit in enumerate(history.timeline)}
    cases: dict[str, Case] = {}
    commits = {}
    for line in reversed(history.lines):
        cases |= {series.case.name: series.case for series in line.series}
        for before, commit in zip([line.commits[0], *line.commits], line.commits, strict=False):
            text = " ".join([commit.hash[:7], *(f"[{tag}]" for tag in commit.tags), commit.subject])
            commits[commit.hash] = (text, commit.hash, links.compare(line.label, before.hash, commit.hash))
    names = {name: index for index, name in enumerate(sorted({case.benchmark for case in cases.values()}))}

    def event(card: Card) -> tuple[object, ...]:
        own = card.event
        ranges = [
            f"{a[:7]}..{b[:7]}" for a, b in [(own.previous, own.commit), own.bounds, own.first_parent_bounds]
        ]
        fixes = [card.lookup.commit(case.recovered) for case in own.seen if case.recovered]
        more = [
            *ranges,
            *(f"{c.hash} {c.subject}" for c in [card.commit, *fixes]),
            *(c.benchmark for c in own.cases),
        ]
        span = position[own.bounds[0]] + 1, position[own.bounds[1]]
        return f"{card.status}: {card.title}", " ".join(dict.fromkeys(more)), card.href, span

    return {
        "timeline": [links.short(commit.hash) for commit in history.timeline],
        "benchmarks": [(history.pretty_names.get(n, n), n, links.benchmark(n)) for n in names],
        "events": list(map(event, cards)),
        "cases": [
            (label, "" if label == case.name else case.name, names[case.benchmark], links.values(case))
            for case in cases.values()
            if case.params and (label := history.labels.apply(case.name))
        ],
        "commits": [commits[commit.hash] for commit in reversed(history.commits)],
    }
