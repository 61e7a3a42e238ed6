"""Where things are in the site. Every address is relative to its root, and the same at each publish."""

import re
from collections.abc import Mapping
from urllib.parse import urlencode

from abreast.case_names import digest
from abreast.history.model import Event, Line
from abreast.model import Case, plain


def slug(name: str) -> str:
    """A file name that is safe on any system. The digest tells apart names that differ only in case."""
    return f"{re.sub(r'[^A-Za-z0-9_.]+', '-', name)[:80].strip('.-_') or 'x'}-{digest([name])[:8]}"


def short(commit: str) -> str:
    return commit[:10]


def benchmark(name: str, view: Mapping[str, str] = {}) -> str:
    return f"benchmarks/{slug(name)}.html" + _fragment(view)


def case(case: Case, **view: str) -> str:
    values = {f"p.{key}": plain(value) for key, value in case.params.items()}
    return benchmark(case.benchmark, {**view, **values})


def csv(name: str) -> str:
    return f"csv/{slug(name)}.csv"


def data(line: Line) -> str:
    return f"data/{slug(line.label)}"


def event_id(event: Event) -> str:
    first = min(case.name for case in event.cases)
    # A creep's end moves on with each new commit; its start stays.
    return f"{short(event.previous)}-{digest([event.line, event.kind, first])[:8]}"


def event(event: Event) -> str:
    return f"events/{event_id(event)}.html"


def events(page: int) -> str:
    return "events.html" if page == 1 else f"events-{page}.html"


def compare(line: str, base: str, head: str) -> str:
    return "compare.html" + _fragment({"line": line, "base": short(base), "head": short(head)})


def commit_prefix(url: str) -> str:
    """The config's `show_commit_url`, unless it is something other than a web address."""
    return url if re.match(r"https?://", url, re.I) else ""


def _fragment(view: Mapping[str, str]) -> str:
    return f"#{urlencode(view)}" if view else ""
