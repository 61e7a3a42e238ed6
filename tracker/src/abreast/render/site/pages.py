"""Writes every file of the site into an empty folder."""

import math
import re
import shutil
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from markupsafe import Markup
from pygments import highlight  # type: ignore[import-untyped]
from pygments.formatters.html import HtmlFormatter  # type: ignore[import-untyped]
from pygments.lexers.python import PythonLexer  # type: ignore[import-untyped]

from abreast.history.model import History, Line, Series
from abreast.model import plain
from abreast.render import jinja
from abreast.render.health import health
from abreast.render.site import data, links, overview
from abreast.render.site.cards import Card, cards
from abreast.render.site.spreadsheet import write_csv
from abreast.summary import words

_HERE = Path(__file__).parent
_EVENTS_A_PAGE = 40
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_site(history: History, folder: Path) -> None:
    site = _Site(history, folder)
    told = cards(history)
    rows = overview.rows(history)
    first = history.lines[0]
    table = {"rows": rows, "baseline": first.commits[overview.baseline(first)]}
    site.render("index.html", "index.html", cards=told, **table)
    site.render("benchmarks.html", "benchmarks.html", **table)
    for name in ("compare.html", "search.html", "badge.svg", "icon.svg"):
        site.render(name, name)
    _write_events(site, told)
    _write_benchmarks(site, history, told)
    for path, text in data.scripts(history):
        with site.create(path) as file:
            file.write(text)
    for source in (_HERE / "static").rglob("*"):
        if source.is_file():  # Not copytree, which would copy the modes of a read-only installation.
            target = folder / source.relative_to(_HERE)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


class _Site:
    def __init__(self, history: History, folder: Path) -> None:
        self.folder = folder
        self.published = datetime.now(UTC).replace(microsecond=0)
        self.templates = jinja.environment(_HERE / "templates")
        self.templates.globals.update(
            history=history,
            project=history.project or "Performance",
            health=health(history),
            commit_url=links.commit_prefix(history.commit_url),
            published=self.published,
            # In the address of every script, so that a cache never mixes the files of two publishes.
            version=uuid.uuid4().hex[:8],
            links=links,
            words=words,
            urn=lambda *parts: uuid.uuid5(uuid.NAMESPACE_URL, "\n".join([history.project, *parts])).urn,
        )
        self.templates.filters.update(plain=plain, python=_python)

    def create(self, path: str) -> TextIO:
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        return target.open("w", encoding="utf-8", errors="replace", newline="")

    def render(self, path: str, template: str, **values: object) -> None:
        text = self.templates.get_template(template).render(root="../" * path.count("/"), **values)
        with self.create(path) as file:
            file.write(_NOT_XML.sub("\ufffd", text))


def _python(source: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)))  # Pygments escapes it.


def _write_events(site: _Site, told: list[Card]) -> None:
    pages = max(1, math.ceil(len(told) / _EVENTS_A_PAGE))
    for page in range(1, pages + 1):
        shown = told[(page - 1) * _EVENTS_A_PAGE : page * _EVENTS_A_PAGE]
        site.render(links.events(page), "events.html", cards=shown, total=len(told), page=page, pages=pages)
    for card in told:
        site.render(links.event(card.event), "event.html", card=card)
    newest = sorted(told, key=lambda card: card.updated or site.published, reverse=True)
    site.render("feed.xml", "feed.xml", cards=newest[:100])


def _write_benchmarks(site: _Site, history: History, told: list[Card]) -> None:
    groups: dict[str, list[tuple[Line, list[Series]]]] = defaultdict(list)
    for line in history.lines:
        for name, group in overview.by_benchmark(line).items():
            groups[name].append((line, group))
    events = defaultdict(list)
    for card in told:
        for name in {case.benchmark for case in card.event.cases}:
            events[name].append(card)
    for name, measured in groups.items():
        site.render(
            links.benchmark(name),
            "benchmark.html",
            name=name,
            series=measured[0][1],
            lines=[line for line, _ in measured],
            cards=events[name],
        )
        with site.create(links.csv(name)) as file:
            write_csv(file, measured)
