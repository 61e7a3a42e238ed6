"""`abreast publish`."""

import sys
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
            "-o", "--output", metavar="DIR", help="The site's folder. Default: the config's html_dir."
        ),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Build the static site of the history."""
    # Imported here, so that other commands do not wait for Jinja2 and Pygments.
    from abreast.render.health import health
    from abreast.render.site.folder import replacing
    from abreast.render.site.pages import write_site

    site = _destination(results, output, config)
    with replacing(site) as folder:
        # Read in our turn: of two publishes at once, the one that lands last has the newest results.
        history = load_history(results, config)
        for passed in history.passed_over:
            print(f"Passed over {passed.file!r}: {passed.reason}", file=sys.stderr)
        write_site(history, folder)
    counts = [plural(len(history.commits), "commit"), plural(len(history.events), "event")]
    print(f"Published {' and '.join(counts)}: {health(history).headline}.")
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
