"""The commits of a branch in the order that a history uses, merged commits included."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from abreast.history.model import Commit
from abreast.project.git import Repository


def branch_commits(repository: Repository, branch: str) -> list[Commit]:
    """Every ancestor of the branch, oldest first. Those that a merge brought in come just before that merge."""
    tip, tags = repository.revision(branch).commit, defaultdict(list)
    for tag, commit in repository.tags().items():
        tags[commit].append(tag)
    log = repository.run("log", "--no-show-signature", "-z", "--format=%H%n%P%n%cI%n%s", tip, "--")
    rows = {row[0]: row for row in (text.split("\n", 3) for text in log.split("\0") if text)}
    parents = {commit: [p for p in row[1].split() if p in rows] for commit, row in rows.items()}
    first_parents = [tip]
    while parents[first_parents[-1]]:
        first_parents.append(parents[first_parents[-1]][0])
    ordered: dict[str, Commit] = {}
    for merge in reversed(first_parents):
        stack = [merge]
        while stack:
            if waiting := next((p for p in parents[stack[-1]] if p not in ordered), None):
                stack.append(waiting)
                continue
            commit, _, date, subject = rows[stack.pop()]
            merged_by = None if commit == merge else merge
            ordered[commit] = Commit(
                commit, datetime.fromisoformat(date), subject, tuple(tags[commit]), merged_by
            )
    return list(ordered.values())


def first_parent_range(commits: Sequence[Commit], start: int, end: int) -> tuple[str, str]:
    """The narrowest range of the first-parent line that holds the commits at these two indices."""
    while commits[start].merged_by and start > 0:
        start -= 1
    return commits[start].hash, commits[end].merged_by or commits[end].hash
