"""Revisions of a git repository. Nothing here changes the user's checkout, index or branches."""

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

_UNSHALLOW = "Run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout."


class GitError(AbreastError):
    pass


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        inside = cls(folder)
        bare = inside.run("rev-parse", "--is-bare-repository") == "true"
        return cls(Path(inside.run("rev-parse", "--absolute-git-dir" if bare else "--show-toplevel")))

    def run(self, *args: str, env: Mapping[str, str] = {}, stdin: str = "") -> str:
        """The output of one git command, without its last newline."""
        try:
            done = subprocess.run(
                ["git", "-C", str(self.root), "-c", "core.quotePath=false", *args],
                env={**os.environ, **env},
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except FileNotFoundError:
            raise AbreastError("git was not found on the PATH. Install git, then try again.") from None
        if done.returncode:
            raise GitError(f"`git {args[0]}` failed in {self.root}: {done.stderr.strip()}")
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
        """HEAD with the uncommitted edits and the untracked files that git does not ignore."""
        head = self.revision("HEAD", "working tree")
        inside = [path.relative_to(self.root) for path in leave_out if self.root in path.parents]
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            real = self.root / self.run("rev-parse", "--git-path", "index")
            if real.exists():
                shutil.copy2(real, index)  # Its time stamp is how git spots edits made in the same second.
            env = {"GIT_INDEX_FILE": str(index)}
            excludes = [f"--exclude=/{path}" for path in inside] + ["--exclude=__pycache__"]
            files = self.run(
                "ls-files", "-z", "--modified", "--others", "--exclude-standard", *excludes, env=env
            )
            self.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", env=env, stdin=files)
            tree = self.run("write-tree", env=env)
        return head.model_copy(update={"tree": tree, "dirty": tree != head.tree})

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
        objects = (self.root / self.run("rev-parse", "--git-path", "objects")).resolve()
        (folder / ".git/objects/info/alternates").write_text(f"{objects}\n", encoding="utf-8")
        clone.run("checkout", "--quiet", "--detach", revision.commit)
        clone.run("read-tree", "--reset", "-u", revision.tree)
        if (folder / ".gitmodules").exists():
            if origin := self.attempt("remote", "get-url", "origin"):
                clone.run("remote", "set-url", "origin", origin)  # Submodule URLs can be relative to it.
            clone.run("submodule", "update", "--init", "--recursive")
