"""`abreast publish`."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from abreast.cli.history import load_history
from abreast.cli.options import ConfigOption, ResultsOption
from abreast.errors import AbreastError
from abreast.project.project import Project
from abreast.summary.words import plural


def publish(
    results: ResultsOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="DIR",
            help="The folder to write the site to. Default: the config's html_dir.",
        ),
    ] = None,
    config: ConfigOption = None,
    url: Annotated[
        str,
        typer.Option(
            "--url",
            metavar="URL",
            envvar="ABREAST_SITE_URL",
            help="The address at which the site will be served. It makes the feed's links absolute.",
        ),
    ] = "",
    title: Annotated[
        str,
        typer.Option(
            "--title",
            metavar="NAME",
            help="The project's name, as the site shows it. Default: the config's project.",
        ),
    ] = "",
    csv: Annotated[
        bool | None,
        typer.Option(
            "--csv/--no-csv",
            help="Whether to write a CSV file for each benchmark. Default: only if the site is small.",
        ),
    ] = None,
) -> None:
    """Build a static website from the recorded results."""
    # Imported here, so that other commands do not wait for Jinja2 and Pygments.
    from abreast.render.health import health
    from abreast.render.site.folder import replacing
    from abreast.render.site.pages import write_site

    if url and not re.fullmatch(r"https?://[^\s?#/]+(/[^\s?#]*)?", url, re.I):
        raise AbreastError(
            f"--url must be the site's web address, such as https://example.com/bench/, not {url!r}."
        )
    site = _destination(results, output, config)
    with replacing(site) as folder:
        # Read while holding the lock, so that of two publishes at once, the later has the newest results.
        history = load_history(results, config)
        for passed in history.passed_over:
            print(f"Skipped the file {passed.file!r}: {passed.reason}", file=sys.stderr)
        write_site(replace(history, project=title or history.project), folder, url, csv)
    for branch in (history, *history.other_branches):
        counts = [plural(len(branch.commits), "commit"), plural(len(branch.events), "event")]
        where = f" of {branch.branch}" if history.other_branches else ""
        print(f"Published {' and '.join(counts)}{where}: {health(branch).headline}.")
    print(f"Open {(site / 'index.html').as_uri()} in a browser. It needs no server.")


def _destination(results: Path | None, output: Path | None, config: Path | None) -> Path:
    if output is not None:
        return output.resolve()
    try:
        project = Project.load(config)
    except AbreastError:
        if results is None or config is not None:
            raise
        return Path("html").resolve()  # asv's default.
    return project.path(project.config.html_dir)
