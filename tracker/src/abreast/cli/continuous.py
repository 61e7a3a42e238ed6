"""`asv continuous`, once the plugin has taken it over."""

import os
import statistics
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from abreast import store
from abreast.commands import continuous
from abreast.errors import INTERRUPTED, AbreastError
from abreast.project.project import Project
from abreast.render import asv_table, terminal
from abreast.render.progress_bar import showing_progress
from abreast.suites.asv.continuous import Invocation


def run(invocation: Invocation) -> int:
    """asv's statuses: 0 nothing got worse; 1 something is slower; 2 something failed, or it could not tell."""
    args = invocation.args
    project = Project.load(args.config and Path(args.config))
    if args.launch_method:
        project = replace(
            project, config=project.config.model_copy(update={"launch_method": args.launch_method})
        )
    if cpus := invocation.attribute("cpu_affinity"):
        os.sched_setaffinity(0, cpus)  # Every process that is started from here inherits it.
    with showing_progress() as progress:
        found = list(
            continuous.run(project, invocation, ["--config", args.config] * bool(args.config), progress)
        )
    several = len(found) > 1
    rows = [
        asv_table.AsvRow(
            own.asv_name + f" [{each.label}]" * several,
            case,
            (_spread(own.samples[0]), _spread(own.samples[1])),
        )
        for each in found
        for own, case in zip(each.cases, each.report.cases, strict=True)
    ]
    asv_table.show_table(rows, found[0].report, args.split, args.only_changed, args.sort)
    for each in found:
        terminal.say(f"\nIn {each.label}:" if several else "")
        if each.report.cases or not each.report.error:
            terminal.show(each.report, args.verbose, in_asv=True)
        for own in each.cases:
            if own.output:
                terminal.say(f"\nOutput of {own.asv_name}:\n{own.output}")
        if each.report.error:
            sys.stdout.flush()
            print(f"abreast: {each.report.error}", file=sys.stderr)
    if found[-1].report.cases:
        with suppress(AbreastError):
            store.save_report(found[-1].report, project.cache / "last.json")
    statuses = {each.report.exit_status for each in found}
    asv_table.show_closing(rows, incomplete=2 in statuses)
    if found[-1].report.error == INTERRUPTED:
        return 130
    return 2 if 3 in statuses else 1 if 1 in statuses else max(statuses)


def _spread(samples: Sequence[float] | None) -> float | None:
    """Half the range between the quartiles, which is what asv prints after "±"."""
    if not samples or len(set(samples)) < 2:
        return None
    lower, _, upper = statistics.quantiles(samples, method="inclusive")
    return (upper - lower) / 2
