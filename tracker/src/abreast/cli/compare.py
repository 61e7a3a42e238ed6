"""`abreast compare` and `abreast merge`."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from abreast import store
from abreast.cli import options, output
from abreast.commands import compare as comparison
from abreast.commands import shards
from abreast.errors import INTERRUPTED, AbreastError
from abreast.model import Report
from abreast.project.project import Project
from abreast.render import markdown, terminal
from abreast.render.progress_bar import showing_progress
from abreast.suites.kinds import suite_of

AllOption = Annotated[
    bool, typer.Option("--all", help="List every case, including those that did not change.")
]


def compare(
    base: options.BaseArgument = None,
    head: options.HeadArgument = None,
    bench: options.BenchOption = None,
    threshold: options.ThresholdOption = None,
    budget: options.BudgetOption = None,
    shard: Annotated[
        str | None,
        typer.Option(
            metavar="I/N",
            help="Split the cases into N parts and measure only part I, such as 2/4. `abreast merge` joins the results.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 if any case is inconclusive.")
    ] = False,
    if_affected: Annotated[
        bool,
        typer.Option(
            "--if-affected",
            help="Measure nothing if the only files that changed cannot affect the benchmarks, such as "
            "documentation. The `unmeasured` setting lists those files.",
        ),
    ] = False,
    explain: options.ExplainOption = False,
    every_case: AllOption = False,
    json_file: options.JsonOption = None,
    markdown_file: options.MarkdownOption = None,
    jobs: options.JobsOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Measure two revisions and report what changed.

    Exit status: 0 if nothing got worse; 1 if a case got slower; 2 if the comparison is incomplete or there
    was an error; 3 if a case failed or returned a different answer.
    """
    request = comparison.CompareRequest(
        base,
        head,
        bench or (),
        threshold,
        budget,
        jobs,
        _shard(shard),
        strict,
        if_affected,
        explain,
        output.given(python=python, pytest=pytest, config=config),
    )
    output.check_writable(json_file, markdown_file)
    outputs = tuple(file.resolve() for file in (json_file, markdown_file) if file)
    try:
        project = replace(Project.load(config, pytest), outputs=outputs)
    except AbreastError as error:
        _finish(Report(started=datetime.now(UTC), error=str(error)), json_file, markdown_file, every_case)
    with showing_progress() as progress:
        report = comparison.compare(project, suite_of(project, python, progress), request, progress).report
    if report.cases:
        with suppress(AbreastError):  # This copy is only a convenience, so failing to write it is no error.
            store.save_report(report, project.cache / "last.json")
    _finish(report, json_file, markdown_file, every_case)


def merge(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="The files that `abreast compare --shard` wrote with --json."),
    ],
    every_case: AllOption = False,
    json_file: options.JsonOption = None,
    markdown_file: options.MarkdownOption = None,
) -> None:
    """Join the shards of a comparison into one report.

    The exit status is the same as that of `abreast compare`.
    """
    parts, problems = {}, []
    for file in files:
        try:
            if str(file) in parts:
                raise AbreastError(f"{file} is named twice. Name each shard's file once.")
            parts[str(file)] = store.load(Report, file)
        except AbreastError as error:
            problems.append(str(error))
    _finish(shards.merge(parts, problems), json_file, markdown_file, every_case)


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    parts = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,4})\s*", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise typer.BadParameter(
            f"{text!r} is not I/N with I from 1 to N, such as 2/4.", param_hint="--shard"
        )
    return int(parts[1]), int(parts[2])


def _finish(
    report: Report,
    json_file: Path | None,
    markdown_file: Path | None,
    every_case: bool,
) -> NoReturn:
    try:
        if json_file:
            store.save_report(report, json_file)
        if markdown_file:
            store.write_text(markdown_file, markdown.render(report))
    finally:  # On a full disk, the terminal still gets the result.
        if report.cases or not report.error:
            terminal.show(report, every_case)
        if report.error:
            typer.echo(f"abreast: {report.error}", err=True)
    raise typer.Exit(130 if report.error == INTERRUPTED else report.exit_status)
