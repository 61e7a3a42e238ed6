"""`abreast record`."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

import typer
from pydantic import ValidationError

from abreast import store
from abreast.cli import options
from abreast.commands import record as recording
from abreast.errors import INTERRUPTED
from abreast.measure.session import Session
from abreast.model import Run, is_incomplete
from abreast.project.project import Project
from abreast.project.settings import Settings
from abreast.render import terminal
from abreast.render.progress_bar import showing_progress
from abreast.suites.kinds import suite_of
from abreast.summary import words


def record(
    span: Annotated[
        str | None,
        typer.Argument(
            metavar="RANGE",
            help="OLDER..NEWER, or one commit. Default: the configured branch's commits since the last one "
            "that was recorded.",
        ),
    ] = None,
    last: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Record only the newest N commits. Default: all of RANGE or, without a range, at most "
            f"{recording.CATCH_UP}.",
        ),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A name for this machine or pool of CI runners, under which the history shows the results. "
            "Default: the `label` setting.",
        ),
    ] = None,
    bench: options.BenchOption = None,
    threshold: options.ThresholdOption = None,
    budget: options.BudgetOption = None,
    explain: options.ExplainOption = False,
    results: options.ResultsOption = None,
    jobs: options.JobsOption = None,
    python: options.PythonOption = None,
    pytest: options.PytestOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Measure commits and add them to the history.

    Each commit is compared with the one recorded before it. Commits that are already recorded are skipped.
    If the run is interrupted, run the same command again to resume it.
    """
    project = Project.load(config, pytest)
    settings = project.settings
    try:
        label = settings.label if label is None else Settings(label=label).label
    except ValidationError:
        raise typer.BadParameter(
            "use up to 64 letters, digits, spaces and . _ -", param_hint="--label"
        ) from None
    folder = results.absolute() if results else project.results
    project = replace(project, outputs=(folder.resolve(),))
    store.check_writable(folder / "abreast" / "run")
    request = recording.RecordRequest(
        folder,
        label,
        threshold or settings.threshold,
        span,
        last,
        bench or (),
        budget or settings.budget,
        explain,
    )
    count = 0
    try:
        with (
            showing_progress() as progress,
            Session.open(project, suite_of(project, python, progress), progress, jobs) as session,
        ):
            for run in recording.Recorder(session, request).runs():
                progress.say(_summary(run))
                count += 1
    except KeyboardInterrupt:
        typer.echo(f"abreast: {INTERRUPTED}", err=True)
        raise
    terminal.say(
        f"Recorded {words.plural(count, 'commit')} in {folder}." if count else "Nothing new to record."
    )


def _summary(run: Run) -> str:
    if run.error is not None:
        return f"Recorded as broken, so the next commit will be compared with an earlier one: {run.error}"
    outcomes = [case.previous for case in run.cases]
    counts = ", ".join(f"{n:,} {kind}" for kind, n in Counter(map(words.kind, outcomes)).most_common())
    if run.previous is None:
        return f"{run.revision.short} starts the history: {counts}"
    doubt = (
        ". Too few measurements to decide every case: use a larger --budget"
        if is_incomplete(outcomes)
        else ""
    )
    return f"{run.revision.short} against {run.previous[:7]}: {counts}{doubt}"
