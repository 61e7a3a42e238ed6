"""The commands that the workflows run: `comment`, `deepen`, `pull-results`, `push-results` and `deploy-pages`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from abreast.errors import AbreastError
from abreast.github import event, remote
from abreast.model import Report
from abreast.project.git import Repository
from abreast.summary.words import plural

FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The results folder.")]
BranchOption = Annotated[
    str, typer.Option(metavar="NAME", help="The branch on origin that stores the results.")
]
_BRANCH = "benchmark-results"


def comment(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="The report that `abreast compare` or `abreast merge` wrote with --json."
        ),
    ],
    pr: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="NUMBER",
            help="The pull request's number. Default: the pull request that started this GitHub Actions job.",
        ),
    ] = None,
) -> None:
    """Post a comparison as a pull request comment.

    If abreast has already commented on the pull request, that comment is updated. The token is read from
    GITHUB_TOKEN.
    """
    # Imported here, so that other commands do not wait for the GitHub client.
    from abreast.github.comment import post

    target = event.current() if pr is None else event.CommentTarget(number=pr)
    try:
        report = event.checked_report(file, target)
    except AbreastError as error:
        # On one line: the runner obeys log lines that start with "::", and this can quote a fork's text.
        problem = " ".join(str(error)[:1_000].split()).replace("##[", "## [")
        if pr is None:  # Or else the verdict on an earlier commit would stand.
            print(post(Report(started=datetime.now(UTC), error=f"No usable report: {problem}"), target))
        raise AbreastError(problem) from None
    print(post(report, target))


def deepen(
    branch: Annotated[
        str, typer.Argument(metavar="BRANCH", help="A branch on origin, usually the pull request's base.")
    ],
) -> None:
    """Fetch the history that a shallow clone lacks.

    This fetches the history of HEAD and of BRANCH, so that their merge-base can be found.
    """
    remote.deepen(Repository.around(Path.cwd()), branch)


def pull_results(folder: FolderArgument, branch: BranchOption = _BRANCH) -> None:
    """Copy the results branch into a folder.

    Files that are already in the folder are kept.
    """
    count = _results(folder, branch).pull()
    print(f"Pulled {plural(count, 'file')} from {branch}." if count else f"{branch} has no results yet.")


def push_results(folder: FolderArgument, branch: BranchOption = _BRANCH) -> None:
    """Push a folder's new results to the results branch.

    If several jobs push at the same time, the results of all of them are kept.
    """
    count = _results(folder, branch).push()
    print(f"Pushed {plural(count, 'file')} to {branch}." if count else f"{branch} has these results already.")


def deploy_pages(
    artifact: Annotated[
        int,
        typer.Argument(metavar="ARTIFACT", help="The artifact ID that actions/upload-pages-artifact gave."),
    ],
    commit: Annotated[
        str,
        typer.Argument(metavar="COMMIT", help="The full hash of a commit that has not been deployed yet."),
    ],
) -> None:
    """Deploy the uploaded site to GitHub Pages.

    This deploys what actions/upload-pages-artifact uploaded, and prints the site's address.
    """
    from abreast.github.pages import deploy

    print(deploy(artifact, commit))


def _results(folder: Path, branch: str) -> remote.ResultsBranch:
    repository, folder = Repository.around(Path.cwd()), folder.resolve()
    if repository.root.is_relative_to(folder):
        raise AbreastError(f"{folder} holds the whole checkout. Name a folder that holds only results.")
    return remote.ResultsBranch(repository, branch, folder)
