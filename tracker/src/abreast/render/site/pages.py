"""Writes every file of the site into an empty folder."""

import re
import shutil
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import numpy as np
from markupsafe import Markup
from pygments import highlight  # type: ignore[import-untyped]
from pygments.formatters.html import HtmlFormatter  # type: ignore[import-untyped]
from pygments.lexers.python import PythonLexer  # type: ignore[import-untyped]

from abreast.history.model import History, Line, Series
from abreast.model import plain
from abreast.render import event_words, jinja
from abreast.render.health import OLD_AFTER, health, problem_kind
from abreast.render.site import data, links, overview
from abreast.render.site.cards import Card, Lookup, tone
from abreast.render.site.search_index import search_index
from abreast.render.site.spreadsheet import write_csv
from abreast.summary import words

_HERE = Path(__file__).parent
_MOST_CSV_ROWS = 200_000
"""A site with more rows than this, about 30 MB, leaves the CSV files for the browser to make."""
_MOST_IN_FEED = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_site(history: History, folder: Path, url: str = "", csv: bool | None = None) -> None:
    """Each further branch gets a whole site of its own, in a folder below the first branch's."""
    branches = [("", history), *((links.branch(other.branch), other) for other in history.other_branches)]
    if csv is None:
        every = (series for _, own in branches for line in own.lines for series in line.series)
        csv = sum(int(np.isfinite(series.level).sum()) for series in every) <= _MOST_CSV_ROWS
    for path, own in branches:
        site = _Site(own, folder / path)
        site.templates.globals.update(
            project=history.project or "Performance",
            site_url=url and f"{url.rstrip('/')}/{path}",
            branches=[("../" * path.count("/") + other, one.branch, health(one)) for other, one in branches],
        )
        _write_branch(site, own, csv)
        _copy_static(site.folder)


def _write_branch(site: "_Site", history: History, csv: bool) -> None:
    cards = [Card(event, site.lookup) for event in history.events]
    baseline, rows = overview.rows_by_line(history)
    table = {"rows": overview.table(rows), "baseline": baseline}
    site.render("index.html", "index.html", cards=cards, **table)
    site.render("benchmarks.html", "benchmarks.html", **table)
    site.render("events.html", "events.html", cards=cards)
    for name in ("compare.html", "search.html", "badge.svg", "icon.svg"):
        site.render(name, name)
    for card in cards:
        site.render(card.href, "event.html", card=card)
    site.render("feed.xml", "feed.xml", cards=_for_feed(cards, site.published))
    _write_benchmarks(site, history, cards, csv)
    site.write_data("data/search", search_index(history, cards))
    for line in history.lines:
        for path, content in data.line_files(line, cards, rows[line.label], site.lookup):
            site.write_data(path, content)


def _copy_static(folder: Path) -> None:
    for source in (_HERE / "static").rglob("*"):
        if source.is_file():  # Not copytree, which would copy the modes of a read-only installation.
            target = folder / source.relative_to(_HERE)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


class _Site:
    def __init__(self, history: History, folder: Path) -> None:
        self.folder, self.lookup = folder, Lookup(history)
        self.published = datetime.now(UTC).replace(microsecond=0)
        self.templates = jinja.environment(_HERE / "templates")
        self.templates.globals.update(
            history=history,
            lookup=self.lookup,
            health=health(history),
            old_after=OLD_AFTER,
            problem_kind=problem_kind,
            tone=tone,
            data=data,
            event_words=event_words,
            commit_url=links.commit_prefix(history.commit_url),
            published=self.published,
            # In the address of every script, so that a cache never mixes the files of two publishes.
            version=uuid.uuid4().hex[:8],
            links=links,
            words=words,
            urn=lambda *parts: uuid.uuid5(uuid.NAMESPACE_URL, "\n".join([history.project, *parts])).urn,
        )
        self.templates.filters.update(plain=plain, readable=history.labels.apply, python=_python)

    def create(self, path: str) -> TextIO:
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        return target.open("w", encoding="utf-8", errors="replace", newline="")

    def write_data(self, path: str, content: object) -> None:
        with self.create(f"{path}.js") as file:
            file.write(data.script(path, content))

    def render(self, path: str, template: str, **values: object) -> None:
        text = self.templates.get_template(template).render(root="../" * path.count("/"), **values)
        with self.create(path) as file:
            file.write(_NOT_XML.sub("\ufffd", text))


def _python(source: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)))  # Pygments escapes it.


def _for_feed(cards: list[Card], now: datetime) -> list[Card]:
    """The newest events, and the worst open and the accepted ones however old, since those can still be news."""
    newest = sorted(cards, key=lambda card: card.updated or now, reverse=True)
    kept = {card.href for card in [*newest[:_MOST_IN_FEED], *cards[: _MOST_IN_FEED // 4]]}
    return [card for card in newest if card.href in kept or card.event.reason]


def _write_benchmarks(site: _Site, history: History, cards: list[Card], csv: bool) -> None:
    groups: dict[str, list[tuple[Line, list[Series]]]] = defaultdict(list)
    for line in history.lines:
        for name, group in overview.by_benchmark(line).items():
            groups[name].append((line, group))
    events = defaultdict(list)
    for card in cards:
        for name, case in {case.benchmark: case for case in reversed(card.event.cases)}.items():
            events[name].append((card, case))  # The event's worst case in this benchmark.
    for name, measured in groups.items():
        site.render(
            links.benchmark(name),
            "benchmark.html",
            name=name,
            series=measured[0][1],
            lines=[line for line, _ in measured],
            events=sorted(events[name], key=lambda pair: (pair[0].event.kind == "improvement", pair[1].rank)),
            csv=csv,
        )
        if csv:
            with site.create(links.csv(name)) as file:
                write_csv(file, measured)
