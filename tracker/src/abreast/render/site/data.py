"""The numbers behind the charts. They are scripts, since a page opened from disk may not fetch JSON."""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from abreast.history.model import Event, Floats, History, Line, Series
from abreast.model import plain
from abreast.render.site import cards, links
from abreast.render.site.overview import baseline, by_benchmark

# Comparing two commits loads two blocks of every case, not the whole history.
_BLOCK = 32


def scripts(history: History) -> Iterator[tuple[str, str]]:
    """Each file's path and text."""
    for path, content in _files(history):
        text = json.dumps(content, separators=(",", ":"), allow_nan=False)
        yield f"{path}.js", f"receive({json.dumps(path)},{text});\n"


def _files(history: History) -> Iterator[tuple[str, object]]:
    yield "data/search", _search(history)
    page = _pages(history)
    for line in history.lines:
        folder = links.data(line)
        yield f"{folder}/line", _line(line, page)
        yield (
            f"{folder}/cases",
            [{**_case(s, history.threshold), "href": links.benchmark(s.case.benchmark)} for s in line.series],
        )
        events = defaultdict(list)
        for index, event in enumerate(line.events):
            for case in event.cases:
                events[case.name].append(index)
        for name, group in by_benchmark(line).items():
            yield (
                f"{folder}/{links.slug(name)}",
                [_series(s, events[s.case.name], history.threshold) for s in group],
            )
        bands = np.array([(s.level, s.low, s.high) for s in line.series]).reshape(-1, 3, len(line.commits))
        for start in range(0, len(line.commits), _BLOCK):
            block = bands[:, :, start : start + _BLOCK].transpose(2, 0, 1)
            yield f"{folder}/block{start // _BLOCK}", [_packed(commit) for commit in block]


def _packed(values: Floats) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _case(series: Series, threshold: float) -> dict[str, Any]:
    return {
        "name": series.case.name,
        "params": [(key, plain(value)) for key, value in series.case.params.items()],
        "unit": series.benchmark.unit,
        "higherIsBetter": series.benchmark.higher_is_better,
        "threshold": threshold,
        "breaks": list(map(int, series.breaks)),
    }


def _series(series: Series, events: list[int], threshold: float) -> dict[str, Any]:
    arrays = {key: _packed(getattr(series, key)) for key in ("values", "level", "low", "high")}
    return {
        **_case(series, threshold),
        **arrays,
        "flops": series.flops,
        "bytes": series.bytes,
        "events": events,
    }


def _pages(history: History) -> Callable[[Event], str]:
    """Finds the page that tells of a line's event. Lines that saw the same thing share one."""
    position = {commit.hash: index for index, commit in enumerate(history.commits)}
    told = defaultdict(list)
    for event in history.events:
        for key in product((event.line, *event.also), [event.kind], (case.name for case in event.cases)):
            told[key].append(event)

    def page(event: Event) -> str:
        alike = told[event.line, event.kind, event.cases[0].name]
        return links.event(min(alike, key=lambda one: abs(position[one.commit] - position[event.commit])))

    return page


def _line(line: Line, page: Callable[[Event], str]) -> dict[str, Any]:
    position = {commit.hash: index for index, commit in enumerate(line.commits)}
    return {
        "label": line.label,
        "block": _BLOCK,
        "baseline": baseline(line),
        "commits": [
            {"hash": c.hash, "date": c.date and c.date.timestamp(), "subject": c.subject, "tags": c.tags}
            for c in line.commits
        ],
        "events": [
            {
                "title": cards.title(event),
                "status": cards.status(event),
                "tone": cards.tone(event),
                "kind": event.kind,
                "href": page(event),
                "previous": position[event.previous],
                "at": position[event.commit],
                "recovered": position.get(event.recovered or ""),
            }
            for event in line.events
        ],
        "markers": [
            {"kind": m.kind, "at": position[m.commit], "text": m.text, "benchmarks": m.benchmarks}
            for m in line.markers
        ],
    }


def _finders(event: Event) -> str:
    return " ".join([event.commit, *dict.fromkeys(case.benchmark for case in event.cases)])


def _search(history: History) -> dict[str, list[tuple[str, str, str]]]:
    """For each kind of thing: its text, further words that find it, and its address."""
    cases, commits = {}, {}
    for line in reversed(history.lines):
        for series in line.series:
            cases[series.case.name] = (series.case, line.label)
        for before, commit in zip([line.commits[0], *line.commits], line.commits, strict=False):
            text = " ".join([commit.hash[:7], *(f"[{tag}]" for tag in commit.tags), commit.subject])
            commits[commit.hash] = (text, commit.hash, links.compare(line.label, before.hash, commit.hash))
    names = sorted({case.benchmark for case, _ in cases.values()})
    return {
        "Benchmarks": [(name, "", links.benchmark(name)) for name in names],
        "Events": [
            (f"{cards.status(e)}: {cards.title(e)}", _finders(e), links.event(e)) for e in history.events
        ],
        "Cases": [(c.name, "", links.case(c, line=label)) for c, label in cases.values() if c.params],
        "Commits": [commits[commit.hash] for commit in reversed(history.commits) if commit.hash in commits],
    }
