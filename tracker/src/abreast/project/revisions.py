"""Which two revisions a comparison means, and what the user should know about that choice."""

from dataclasses import dataclass
from fnmatch import fnmatch

from abreast import store
from abreast.errors import AbreastError
from abreast.model import Report, Revision
from abreast.project.git import LARGEST_UNTRACKED, GitError
from abreast.project.project import Project

LAST = "@last"
"""As the base, this names the head of the latest `abreast compare`, with the edits that it then had."""


@dataclass(frozen=True)
class Choice:
    base: Revision
    head: Revision
    notes: list[str]


def choose(project: Project, base_name: str | None, head_name: str | None, exact: bool = False) -> Choice:
    """A branch as the base means the point where the head left it, unless `exact`. A commit or a tag means itself."""
    repository, notes = project.repository, []
    head = repository.revision(head_name) if head_name else project.working_tree
    if project.working_tree.dirty:
        notes.append(
            "The working tree has uncommitted changes, which are not measured. "
            "`abreast compare` with no HEAD includes them."
            if head_name
            else "The head is the working tree, with its uncommitted edits and untracked files."
        )
    if not head_name and (large := repository.large_untracked_files(project.own_files)):
        notes.append(
            f"Untracked files over {LARGEST_UNTRACKED / 1000000.0:g} MB are left out of the build: "
            f"{', '.join(large[:3])}{', ...' * (len(large) > 3)}. To include a file, `git add` it."
        )
    name = base_name or project.branch
    base = (
        _last_measured(project) if name == LAST and not repository.find(name) else repository.revision(name)
    )
    if exact:
        fork = repository.attempt("merge-base", base.commit, head.commit)
        if fork and fork != base.commit:
            notes.append(
                f"{name} has commits that the head lacks, so their effects show here in reverse. "
                f"To measure the head's own change, compare it with the merge-base, {fork[:10]}."
            )
    elif base_name is None or repository.is_branch(name):
        tip, base = base, repository.merge_base(name, head)
        if tip.commit != base.commit:
            behind = repository.is_ancestor(tip.commit, base.commit)
            why = "is behind its remote" if behind else "has commits that the head lacks"
            notes.append(f"{name} {why}, so the base is the merge-base, {base.short}.")
    if edited := repository.edited_submodules():
        notes.append(f"Uncommitted changes inside submodules are not measured: {', '.join(edited)}.")
    if base.tree == head.tree:
        notes.append(
            "Both sides have the same content, so this is a noise check: any change that it reports is "
            "a false alarm."
        )
    return Choice(base, head, notes)


def _last_measured(project: Project) -> Revision:
    file = project.cache / "last.json"
    head = store.load(Report, file).head if file.exists() else None
    remedy = f"Run `abreast compare` once without {LAST}."
    if head is None:
        raise AbreastError(f"{LAST} names the head of the latest comparison, and there is none.\n{remedy}")
    try:
        return project.repository.revision(project.repository.as_commit(head), "last measured")
    except GitError:
        raise AbreastError(f"the cache no longer has the edits that {LAST} names.\n{remedy}") from None


def affects_measurements(project: Project, choice: Choice) -> bool:
    changed = project.repository.changed_files(choice.base, choice.head)
    suite = tuple(f"{project.in_repository(path)}/" for path in project.benchmark_paths)
    globs = project.settings.unmeasured
    return any(
        f"{path}/".startswith(suite) or not any(fnmatch(path, glob) for glob in globs) for path in changed
    )
