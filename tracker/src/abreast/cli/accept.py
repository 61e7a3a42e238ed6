"""`abreast accept`."""

import re
from typing import Annotated

import typer

from abreast.cli.options import ConfigOption, percentage
from abreast.errors import AbreastError

_CASE_NAME = re.compile(r"[\w./:-]+\(\w+=.*\)")


def accept(
    patterns: Annotated[
        list[str],
        typer.Argument(
            metavar="PATTERN...", help="The cases to accept: a regex, or a case's name as a report prints it."
        ),
    ],
    up_to: Annotated[
        float,
        typer.Option(
            parser=percentage, metavar="PERCENT", help="The largest slowdown to accept, such as 20%."
        ),
    ],
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why the slowdown is worth it. Reports show this text.")
    ],
    commit: Annotated[
        str | None,
        typer.Option(
            metavar="SHA",
            help="Accept a regression that this commit, already on the branch, caused in the history. Default: "
            "accept the change that you are working on.",
        ),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Mark a slowdown as intended.

    This adds an entry to accepted-slowdowns.toml, which you then commit. The entry covers only the change
    that adds it, or the commit named with --commit, so a later slowdown of the same cases is still
    reported.
    """
    from abreast import case_names
    from abreast.project import accepted
    from abreast.project.project import Project
    from abreast.summary import words

    if not reason.strip(". …\t\n"):
        raise AbreastError("the reason is empty. Say why the slowdown is worth it: reports show this text.")
    for pattern in patterns:
        if not case_names.is_regex(pattern) and not _CASE_NAME.fullmatch(pattern):
            raise AbreastError(
                f"{pattern!r} is neither the name of a case nor a valid regex. Copy the name from the report."
            )
    path = accepted.add(Project.load(config), patterns, up_to, reason, commit)
    then = (
        "with the change that causes the slowdown" if commit is None else "to mark the regression as accepted"
    )
    print(f"Accepted up to {words.setting(up_to)} in {path}.\nCommit that file {then}.")
