"""Where things are in the site. Every address is relative to its root, and the same at each publish."""

import functools
import re
from collections.abc import Mapping
from urllib.parse import urlencode

from abreast.case_names import digest
from abreast.history.model import CaseChange, Event, Line
from abreast.model import Case, plain


@functools.cache
def slug(name: str) -> str:
    """A file name that is safe on any system. The digest tells apart names that differ only in case."""
    return f"{re.sub(r'[^A-Za-z0-9_.]+', '-', name)[:80].strip('.-_') or 'x'}-{digest([name])[:8]}"


def short(commit: str) -> str:
    return commit[:10]


def benchmark(name: str, view: Mapping[str, str] = {}) -> str:
    return f"benchmarks/{slug(name)}.html" + _fragment(view)


def values(case: Case) -> dict[str, str]:
    return {key: plain(value) for key, value in case.params.items()}


def case(case: Case, **view: str) -> str:
    return benchmark(case.benchmark, view | {f"p.{key}": value for key, value in values(case).items()})


def change(change: CaseChange, **view: str) -> str:
    """The case's page, at the two commits between which it changed."""
    return case(change, **view, line=change.line, base=short(change.previous), head=short(change.commit))


def branch(name: str) -> str:
    """The folder of a branch other than the first."""
    return f"branches/{slug(name)}/"


def csv(name: str) -> str:
    return f"csv/{slug(name)}.csv"


def data(line: Line) -> str:
    return f"data/{slug(line.label)}"


def event_id(event: Event) -> str:
    first = min(case.name for case in event.cases)
    # The id uses the start of the range, because the end of a creep moves on with each new commit.
    return f"{short(event.previous)}-{digest([event.lines[0], event.kind, first])[:8]}"


def event(event: Event) -> str:
    return f"events/{event_id(event)}.html"


def events(**filters: str) -> str:
    return "events.html" + _fragment(filters)


def compare(line: str, base: str, head: str) -> str:
    return "compare.html" + _fragment({"line": line, "base": short(base), "head": short(head)})


def commit_prefix(url: str) -> str:
    """The config's `show_commit_url`, unless it is something other than a web address."""
    return url if re.match(r"https?://", url, re.I) else ""


def _fragment(view: Mapping[str, str]) -> str:
    return f"#{urlencode(view)}" if view else ""
