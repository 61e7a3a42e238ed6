"""Revisions of a git repository. Nothing here changes the user's checkout, index, branches or objects."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from abreast.errors import AbreastError
from abreast.model import Revision
from abreast.project import objects

LARGEST_UNTRACKED = 20_000_000
"""An untracked file past this size is taken for data or output, not source."""
AUTHOR = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in [("NAME", "abreast"), ("EMAIL", "abreast@example.invalid")]
}
_UNSHALLOW = "Run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout."


class GitError(AbreastError):
    pass


@dataclass(frozen=True)
class Repository:
    root: Path
    own_objects: Path | None = None
    """Where the objects of uncommitted edits are written. Every command reads them beside the repository's."""

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        inside = cls(folder)
        bare = inside.run("rev-parse", "--is-bare-repository") == "true"
        return cls(Path(inside.run("rev-parse", "--absolute-git-dir" if bare else "--show-toplevel")))

    def run(self, *args: str, env: Mapping[str, str] = {}, stdin: str = "") -> str:
        """The output of one git command, without its last newline."""
        defaults = {"GIT_OPTIONAL_LOCKS": "0"}  # Otherwise `git status` rewrites the index.
        if self.own_objects and self.own_objects.is_dir():
            defaults["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = _quoted(self.own_objects)
        try:
            done = subprocess.run(
                ["git", "-C", str(self.root), "-c", "core.quotePath=false", *args],
                env={**os.environ, **defaults, **env},
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except FileNotFoundError:
            raise AbreastError("git was not found on the PATH. Install git, then try again.") from None
        if done.returncode:
            command = next(word for word in args if word[0] != "-" and "=" not in word)
            raise GitError(f"`git {command}` failed in {self.root}: {done.stderr.strip()}")
        return done.stdout.removesuffix("\n")

    def attempt(self, *args: str) -> str | None:
        """Like `run`, where failure is an answer."""
        try:
            return self.run(*args)
        except GitError:
            return None

    @property
    def shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository") == "true"

    @property
    def bare(self) -> bool:
        return self.run("rev-parse", "--is-bare-repository") == "true"

    def find(self, name: str) -> str | None:
        """The commit that `name` means. A branch that exists only on a remote is found there."""
        remotes = sorted(self.run("remote").split(), key=lambda remote: remote != "origin")
        for prefix in ["", *(f"{remote}/" for remote in remotes)]:
            spec = f"{prefix}{name}^{{commit}}"
            if commit := self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", spec):
                return commit
            if name.startswith(("HEAD", "@")):
                break
        return None

    def is_branch(self, name: str) -> bool:
        """Whether `name` is a local or remote branch, and not also a tag."""
        patterns = [f"refs/{kind}/{name}" for kind in ("tags", "heads", "remotes", "remotes/*")]
        refs = self.run("for-each-ref", "--format=%(refname)", *patterns).split()
        return name != "HEAD" and patterns[0] not in refs and any(ref.endswith(f"/{name}") for ref in refs)

    def revision(self, name: str, label: str | None = None) -> Revision:
        commit = self.find(name)
        if commit is None:
            hint = "Check the spelling, or fetch it."
            if self.shallow:
                hint = (
                    "This clone is shallow. Run `git fetch --unshallow origin "
                    "'+refs/heads/*:refs/remotes/origin/*'`, or set `fetch-depth: 0` on actions/checkout."
                )
            raise AbreastError(f"{name!r} is not a commit, branch or tag of this repository.\n{hint}")
        if label is None:
            label = "" if commit.startswith(name) else name
        return self.log("-1", commit)[0].model_copy(update={"label": label})

    def log(self, *args: str) -> list[Revision]:
        """The first-parent commits that `git log` picks with these arguments, oldest first."""
        options = ["--first-parent", "--reverse", "--no-show-signature", "-z", "--format=%H %T %cI %s"]
        rows = [row.split(" ", 3) for row in self.run("log", *options, *args, "--").split("\0") if row]
        return [
            Revision(commit=commit, tree=tree, date=datetime.fromisoformat(date), subject=subject)
            for commit, tree, date, subject in rows
        ]

    def merge_base(self, branch: str, head: Revision) -> Revision:
        """Where the head left the branch, or its remote copy if that is later: a local one may be stale."""
        remote = self.find(f"{branch}@{{upstream}}") or self.find(f"origin/{branch}")
        commit = self.attempt(
            "merge-base", head.commit, self.revision(branch).commit, *filter(None, [remote])
        )
        if commit is None:
            why = (
                f"this clone is shallow.\n{_UNSHALLOW}" if self.shallow else "their histories are unrelated."
            )
            raise AbreastError(f"no common ancestor of {branch!r} and {head.short}: {why}")
        return self.revision(commit, f"merge-base with {branch}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer) is not None

    def working_tree(self, leave_out: Sequence[Path] = ()) -> Revision:
        """HEAD with the uncommitted edits, and the untracked files that are neither ignored nor too large."""
        head = self.revision("HEAD", "working tree")
        with tempfile.TemporaryDirectory() as scratch:
            index, real = Path(scratch, "index"), self._git_path("index")
            if real.exists():
                shutil.copy2(real, index)  # Its time stamp is how git spots edits made in the same second.
            files = "".join(f"{name}\0" for name in self._untracked(leave_out) if not self._is_large(name))
            env = {"GIT_INDEX_FILE": str(index), **self._writing_to_own_objects()}
            files += self.run("ls-files", "-z", "--modified", env=env)
            unsplit = [
                "-c",
                "core.splitIndex=false",
            ]  # A split index keeps a part of itself in the repository.
            update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
            self.run(*unsplit, *update, env=env, stdin=files)
            tree = self.run(*unsplit, "write-tree", env=env)
        return head.model_copy(update={"tree": tree, "dirty": tree != head.tree})

    def large_untracked_files(self, leave_out: Sequence[Path] = ()) -> list[str]:
        """Those that `working_tree` leaves out."""
        return [] if self.bare else list(filter(self._is_large, self._untracked(leave_out)))

    def as_commit(self, revision: Revision) -> str:
        """A commit with exactly this content, so that a working tree of the past can be named in a command."""
        if not revision.dirty:
            return revision.commit
        date = revision.date.isoformat() if revision.date else ""
        env = {
            **AUTHOR,
            "GIT_AUTHOR_DATE": date,
            "GIT_COMMITTER_DATE": date,
            **self._writing_to_own_objects(),
        }
        self.run("rev-list", "--objects", "--quiet", revision.tree)  # Fails if any of its files is gone.
        options = ["--no-gpg-sign", "-m", "Uncommitted edits", "-p", revision.commit]
        return self.run("commit-tree", *options, revision.tree, env=env)

    def _untracked(self, leave_out: Sequence[Path]) -> list[str]:
        inside = [path.relative_to(self.root) for path in leave_out if self.root in path.parents]
        excludes = [f"--exclude=/{path}" for path in inside] + ["--exclude=__pycache__"]
        return self.run("ls-files", "-z", "--others", "--exclude-standard", *excludes).split("\0")[:-1]

    def _is_large(self, name: str) -> bool:
        path = self.root / name
        return path.is_file() and path.lstat().st_size > LARGEST_UNTRACKED

    def _git_path(self, name: str) -> Path:
        return (self.root / self.run("rev-parse", "--git-path", name)).resolve()

    def _writing_to_own_objects(self) -> dict[str, str]:
        assert self.own_objects, (
            "uncommitted edits cannot be stored, because this repository was opened without a project"
        )
        objects.make_ready(self.own_objects)
        return {
            "GIT_OBJECT_DIRECTORY": str(self.own_objects),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(self._git_path("objects")),
        }

    def edited_submodules(self) -> list[str]:
        if self.bare or not (self.root / ".gitmodules").exists():
            return []
        rows = [row.split(" ", 8) for row in self.run("status", "--porcelain=2").splitlines()]
        return [row[8] for row in rows if row[0] == "1" and row[2][0] == "S" and row[2][2:] != ".."]

    def changed_files(self, base: Revision, head: Revision) -> list[str]:
        names = self.run("diff", "--name-only", "--no-renames", "-z", base.tree, head.tree)
        return [name for name in names.split("\0") if name]

    def read(self, revision: Revision, path: str) -> str | None:
        """A file as that revision has it."""
        return self.attempt("cat-file", "blob", f"{revision.tree or revision.commit}:{path}")

    def tags(self) -> dict[str, str]:
        """Each tag's commit."""
        listing = self.run(
            "for-each-ref", "--format=%(refname:strip=2) %(objectname) %(*objectname)", "refs/tags"
        )
        return {row[0]: row[-1] for row in map(str.split, listing.splitlines())}

    def check_out(self, revision: Revision, folder: Path) -> None:
        """Make `folder` a clone at that revision: builds may ask git for a version, or need submodules."""
        self.run("clone", "--quiet", "--shared", "--no-checkout", str(self.root), str(folder))
        clone = Repository(folder)
        # A shallow repository is copied, not shared, and the working tree's objects are on no branch.
        sources = [self._git_path("objects"), self.own_objects]
        alternates = "".join(f"{source}\n" for source in sources if source and source.is_dir())
        (folder / ".git/objects/info/alternates").write_text(alternates, encoding="utf-8")
        clone.run("checkout", "--quiet", "--detach", revision.commit)
        clone.run("read-tree", "--reset", "-u", revision.tree)
        if (folder / ".gitmodules").exists():
            if origin := self.attempt("remote", "get-url", "origin"):
                clone.run("remote", "set-url", "origin", origin)  # Submodule URLs can be relative to it.
            clone.run("submodule", "update", "--init", "--recursive")


def _quoted(folder: Path) -> str:
    """As an entry in one of git's lists of folders, where a bare colon would be a separator."""
    return json.dumps(str(folder), ensure_ascii=False)
