"""A history in the JSON format of `abreast history`."""

import json
from dataclasses import asdict

from abreast.history.model import History


def history_json(history: History) -> str:
    content = {
        "format": 1,
        "events": [
            {
                "kind": event.kind,
                "status": event.status,
                "commit": event.commit,
                "previous": event.previous,
                "suspects": event.suspects,
                "recovered": event.recovered,
                "reason": event.reason,
                "lines": [event.line, *event.also],
                "where": event.scope.where,
                "cases": [
                    case.model_dump(
                        include={"benchmark", "params", "ratio", "low", "high", "base", "head", "unit"}
                    )
                    for case in event.cases
                ],
                "hotspots": [spot.model_dump() for spot in event.hotspots],
            }
            for event in history.events
        ],
        "lines": [
            {
                "label": line.label,
                "paired": line.paired,
                "machine": line.machine.model_dump(),
                "commits": len(line.commits),
                "markers": [asdict(marker) for marker in line.markers],
                "latest": {
                    "commit": line.latest.commit,
                    "ran": line.latest.ran,
                    "total": line.latest.total,
                    "error": line.latest.error,
                    "problems": [
                        case.model_dump(include={"benchmark", "params", "verdict", "reason"})
                        for case in line.latest.problems
                    ],
                },
            }
            for line in history.lines
        ],
        "passed_over": [asdict(file) for file in history.passed_over],
        "off_branch": history.off_branch,
        "notes": history.notes,
    }
    return json.dumps(content, indent=1, allow_nan=False) + "\n"
