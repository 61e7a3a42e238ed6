"""A history in the JSON format of `abreast history`."""

import json
from dataclasses import asdict
from typing import Any

from abreast.history.model import Event, History, Line
from abreast.render.health import health, problem_kind


def history_json(history: History) -> str:
    content = {"format": 1, **_branch(history), "other_branches": list(map(_branch, history.other_branches))}
    return json.dumps(content, indent=1, allow_nan=False) + "\n"


def _branch(history: History) -> dict[str, Any]:
    position = {commit.hash: index for index, commit in enumerate(history.commits)}
    # The order of events and of their cases is that of the first release. `rank` gives the reports' order.
    ranked = sorted(
        enumerate(history.events, 1), key=lambda e: (not e[1].needs_attention, -position[e[1].commit])
    )
    return {
        "events": [_event(event, rank) for rank, event in ranked],
        "lines": list(map(_line, history.lines)),
        "passed_over": [asdict(file) for file in history.passed_over],
        "off_branch": history.off_branch,
        "notes": history.notes,
        "branch": history.branch,
        "verdict": health(history).headline,
    }


def _event(event: Event, rank: int) -> dict[str, Any]:
    fields = {"benchmark", "params", "ratio", "low", "high", "base", "head", "unit", "recovered"}
    return {
        "kind": event.kind,
        "status": event.status,
        "commit": event.commit,
        "previous": event.previous,
        "suspects": event.suspects,
        "recovered": event.recovered,
        "reason": event.reason,
        "lines": event.lines,
        "where": event.scope.where,
        "cases": [
            {**case.model_dump(include=fields), "status": case.status, "remaining": case.remaining}
            for case in sorted(event.cases, key=lambda case: -case.size)
        ],
        "hotspots": [spot.model_dump() for spot in event.hotspots],
        "rank": rank,
        "doubtful": event.worst.doubtful,
    }


def _line(line: Line) -> dict[str, Any]:
    latest, fields = line.latest, {"benchmark", "params", "verdict", "reason"}
    return {
        "label": line.label,
        "paired": line.paired,
        "machine": line.machine.model_dump(),
        "commits": len(line.commits),
        "markers": [asdict(marker) for marker in line.markers],
        "latest": {
            "commit": latest.commit,
            "ran": latest.ran,
            "total": latest.total,
            "error": latest.error,
            "incomplete": latest.incomplete,
            "problems": [
                {**case.model_dump(include=fields), "kind": problem_kind(case, line)}
                for case in latest.problems
            ],
        },
    }
