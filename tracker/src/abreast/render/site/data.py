"""The numbers behind the charts. They are scripts, since a page opened from disk may not fetch JSON.

A line's numbers are written in two orders, so that no view loads much more than it shows: by case for the history
charts, and by commit for the views of many cases at one or two commits. static/data.js reads them.
"""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abreast.history.model import CaseChange, Line, Series
from abreast.model import plain
from abreast.render import event_words
from abreast.render.site import links
from abreast.render.site.cards import Card, Lookup, tone
from abreast.render.site.overview import OverviewRow, by_benchmark, default_range

_COMMITS_IN_A_FILE = 16
_CASES_IN_A_FILE = 8

Changes = Mapping[str, Sequence[tuple[Card, CaseChange]]]
"""For each case's name, what events did to it on one line."""


def script(path: str, content: object) -> str:
    return f"receive({json.dumps(path)},{json.dumps(content, separators=(',', ':'), allow_nan=False)});\n"


def line_files(
    line: Line, cards: Sequence[Card], rows: Mapping[str, OverviewRow], lookup: Lookup
) -> Iterator[tuple[str, object]]:
    """Each file's path, without `.js`, and its content."""
    folder, own = links.data(line), [card for card in cards if line.label in card.event.lines]
    changes = defaultdict(list)
    for card in own:
        for case in card.event.seen:
            if case.line == line.label:
                changes[case.name].append((card, case))
    cases = {series: _case(series, row, changes, lookup) for row, series in enumerate(line.series)}
    yield f"{folder}/line", _line(line)
    yield (
        f"{folder}/cases",
        {
            "cases": list(cases.values()),
            "pages": {name: links.benchmark(name) for name in rows},
            "events": [_event(card, line, lookup) for card in own],
            "range": default_range(line, line.series, share=0.5),
        },
    )
    for name, group in by_benchmark(line).items():
        values = {plain(value) for series in group for value in series.case.params.values()}
        yield (
            f"{folder}/{links.slug(name)}",
            {
                "cases": [{**cases[series], "marks": _marks(series, changes, lookup)} for series in group],
                "labels": [
                    (v, label) for v in sorted(values) if (label := lookup.history.labels.apply(v)) != v
                ],
                "focus": group.index(rows[name].series),
                "range": default_range(line, group, share=0.9),
            },
        )
        for start in range(0, len(group), _CASES_IN_A_FILE):
            part = group[start : start + _CASES_IN_A_FILE]
            arrays = np.array([(s.level, s.margin, s.absolute_margin, s.values) for s in part])
            # A count of bytes or calls can need every digit. A time has fewer than 32 bits hold.
            exact = part[0].benchmark.unit != "seconds"
            yield (
                f"{folder}/{links.slug(name)}.{start // _CASES_IN_A_FILE}",
                _packed(arrays, 8 if exact else 4),
            )
    with np.errstate(over="ignore"):
        points = np.array([(s.level, s.margin, s.absolute_margin) for s in line.series], np.float32)
    for start in range(0, len(line.commits), _COMMITS_IN_A_FILE):
        block = points.reshape(-1, 3, len(line.commits))[:, :, start : start + _COMMITS_IN_A_FILE]
        yield f"{folder}/block{start // _COMMITS_IN_A_FILE}", _packed(block, 4)


def _packed(values: ArrayLike, width: int) -> dict[str, object]:
    """Floats of `width` bytes. All their first bytes come first, then all second bytes, which compresses well."""
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(values, f"<f{width}")
    planes = floats.reshape(-1).view(np.uint8).reshape(-1, width).T.tobytes()
    return {
        "width": width,
        "columns": floats.shape[-1],
        "bytes": base64.b64encode(zlib.compress(planes, 1)).decode(),
    }


def case_fields(series: Series) -> dict[str, Any]:
    """What static/change.js needs to know of a case."""
    return {
        "unit": series.benchmark.unit,
        "higherIsBetter": series.benchmark.higher_is_better,
        "linear": series.linear,
        "threshold": series.threshold,
        "breaks": list(map(int, series.breaks)),
    }


def point(series: Series, index: int) -> dict[str, float | None]:
    numbers = {"level": float(series.level[index]), "margin": float(series.margin[index])}
    return {"index": index, **{key: value if np.isfinite(value) else None for key, value in numbers.items()}}


def _case(series: Series, row: int, changes: Changes, lookup: Lookup) -> dict[str, Any]:
    known, name = np.flatnonzero(np.isfinite(series.level)).tolist(), series.case.name
    label = lookup.history.labels.apply(name)
    optional = {
        "label": label != name and label,
        "flops": series.flops,
        "bytes": series.bytes,
        "retired": series.retired,
        "span": known and [known[0], known[-1]],
        "findings": [
            [*_indices(case, lookup), *(x and float(f"{x:.7g}") for x in (case.ratio, case.low, case.high))]
            for _, case in changes.get(name, ())
            if case.ratio
        ],
    }
    return {
        "name": name,
        "benchmark": series.case.benchmark,
        "params": [(key, plain(value)) for key, value in series.case.params.items()],
        "row": row,
        **case_fields(series),
        **{key: value for key, value in optional.items() if value},
    }


def _indices(case: CaseChange, lookup: Lookup) -> list[int]:
    return [lookup.index(case.line, commit) for commit in (case.previous, case.commit)]


def _marks(series: Series, changes: Changes, lookup: Lookup) -> list[dict[str, Any]]:
    """The events of one case, each with that case's own size and status."""
    return [
        {
            "title": event_words.case_title(case),
            "status": event_words.status(card.event.kind, case.status),
            "tone": tone(card.event.kind, case),
            "kind": card.event.kind,
            "href": card.href,
            **dict(zip(("previous", "at"), _indices(case, lookup), strict=True)),
            "recovered": case.recovered and lookup.index(case.line, case.recovered),
        }
        for card, case in changes.get(series.case.name, ())
    ]


def _event(card: Card, line: Line, lookup: Lookup) -> dict[str, Any]:
    event = card.event
    return {
        "title": card.title,
        "status": card.status,
        "tone": card.tone,
        "href": card.href,
        "at": lookup.index(line.label, event.commit),
        "recovered": event.recovered and lookup.index(line.label, event.recovered),
    }


def _line(line: Line) -> dict[str, Any]:
    index = {commit.hash: index for index, commit in enumerate(line.commits)}
    return {
        "label": line.label,
        "commitsInAFile": _COMMITS_IN_A_FILE,
        "casesInAFile": _CASES_IN_A_FILE,
        "commits": [
            {
                "hash": c.hash,
                "date": c.date.isoformat() if c.date else "",
                "subject": c.subject,
                "tags": c.tags,
            }
            for c in line.commits
        ],
        "markers": [
            {"kind": m.kind, "at": index[m.commit], "text": m.text, "benchmarks": m.benchmarks}
            for m in line.markers
        ],
    }
