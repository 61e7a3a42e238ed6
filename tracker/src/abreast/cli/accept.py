"""`abreast accept`."""

import re
from typing import Annotated

import typer

from abreast.cli.options import ConfigOption, percentage
from abreast.errors import AbreastError

_CASE_NAME = re.compile(r"[\w./:-]+\(\w+=.*\)")


def accept(
    patterns: Annotated[
        list[str], typer.Argument(metavar="PATTERN...", help="A regex, or a case's name as printed.")
    ],
    up_to: Annotated[
        float, typer.Option(parser=percentage, metavar="PERCENT", help="The largest slowdown to accept.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it is worth it. Reports show this.")],
    commit: Annotated[
        str | None, typer.Option(metavar="SHA", help="Triage this commit's event in the history instead.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Mark a slowdown as intended, for this change only."""
    from abreast import case_names
    from abreast.project import accepted
    from abreast.project.project import Project
    from abreast.summary import words

    if not reason.strip(". …\t\n"):
        raise AbreastError("the reason is empty. Say why the slowdown is worth it: reports show this text.")
    for pattern in patterns:
        if not case_names.is_regex(pattern) and not _CASE_NAME.fullmatch(pattern):
            raise AbreastError(f"{pattern!r} is neither the name of a case nor a valid regex.")
    path = accepted.add(Project.load(config), patterns, up_to, reason, commit)
    then = "with the change that causes the slowdown" if commit is None else "to mark the event as accepted"
    print(f"Accepted up to {words.setting(up_to)} in {path}.\nCommit that file {then}.")
