"""Lines of commits to search along, each commit a parent of the next."""

from abreast.errors import AbreastError
from abreast.model import Revision
from abreast.project.git import Repository


def between(repository: Repository, good: Revision, bad: Revision) -> list[str]:
    if good.commit == bad.commit:
        raise AbreastError(f"GOOD and BAD are the same commit, {good.short}, so there is nothing to search.")
    if repository.is_ancestor(good.commit, bad.commit):
        return _line(repository, good.commit, bad.commit)
    if repository.is_ancestor(bad.commit, good.commit):
        hint = "BAD is the older one. Name the older, faster commit first."
    elif fork := repository.attempt("merge-base", good.commit, bad.commit):
        hint = f"They are on different branches. Try their merge-base, {fork[:10]}, as GOOD."
    elif repository.shallow:
        hint = "This clone is shallow. Run `git fetch --unshallow`."
    else:
        hint = "Their histories are unrelated."
    raise AbreastError(f"GOOD ({good.short}) is not an ancestor of BAD ({bad.short}).\n{hint}")


def merged(repository: Repository, parent: str, commit: str) -> list[list[str]]:
    """The branches that `commit` merges into `parent`. Each runs from where it forked to its last commit."""
    tips = [tip for tip in repository.run("rev-parse", f"{commit}^@").split() if tip != parent]
    forks = {tip: repository.attempt("merge-base", parent, tip) for tip in tips}
    return [_line(repository, fork, tip) for tip, fork in forks.items() if fork and fork != tip]


def _line(repository: Repository, older: str, newer: str) -> list[str]:
    """The commits from `older` to `newer`. It follows first parents wherever they lead to `older`."""
    listing = repository.run("rev-list", "--ancestry-path", "--parents", f"{older}..{newer}", "--")
    parents = {row[0]: row[1:] for row in map(str.split, listing.splitlines())}
    line = [newer]
    while line[-1] != older:
        line.append(next(commit for commit in parents[line[-1]] if commit == older or commit in parents))
    return line[::-1]
