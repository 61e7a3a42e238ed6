"""Talks to `origin`: the history that a shallow checkout lacks, and the branch that holds the results."""

import base64
import json
import os
import random
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from abreast import store
from abreast.errors import AbreastError
from abreast.project.git import AUTHOR, GitError, Repository

_ATTEMPTS = 8
_KINDS = (".run", ".json")
_PULLED = ".pulled"  # Names the commit that the folder was last in step with.


def deepen(repository: Repository, branch: str) -> None:
    """Fetch the whole history of HEAD and of `branch`, and the tags, but no other branch."""
    wanted = [f"+{_ref(repository, branch)}:refs/remotes/origin/{branch}"]
    if repository.shallow:
        wanted += ["--unshallow", repository.run("rev-parse", "HEAD")]
    _online(repository, "fetch", "--quiet", "--tags", "origin", *wanted)


@dataclass(frozen=True)
class ResultsBranch:
    """Keeps a folder in step with a branch. It never touches the checkout, its index or its branches."""

    repository: Repository
    branch: str
    folder: Path

    def pull(self) -> int:
        """Add the branch's files to the folder. Returns how many the branch has."""
        tip = self._fetch()
        theirs = self._files(tip)
        self._write_out(tip, self._combined(theirs))
        return len(theirs)

    def push(self) -> int:
        """Add the folder's new work to the branch. Returns how many files that changed."""
        if not self.folder.is_dir():
            raise AbreastError(f"{self.folder} is not a folder. Name the one that `abreast record` wrote to.")
        for attempt in range(_ATTEMPTS):
            time.sleep(random.uniform(0, attempt))  # Out of step with the job that won.
            tip = self._fetch()
            theirs = self._files(tip)
            files = self._combined(theirs)
            changed = dict(files.items() - theirs.items())
            if not changed:
                return 0
            with self._index(tip, changed) as index:
                tree = self.repository.run("write-tree", env=index)
            options = ["--no-gpg-sign", "-m", "Add benchmark results", *(["-p", tip] if tip else [])]
            commit = self.repository.run("commit-tree", *options, tree, env=AUTHOR)
            try:
                _online(
                    self.repository, "push", "--no-verify", "origin", f"{commit}:refs/heads/{self.branch}"
                )
            except GitError as error:
                failure = error
                if attempt >= 2 and self._fetch() == tip:  # Nobody else moved it, so this is no race.
                    break
            else:
                self._write_out(commit, files)
                return len(changed)
        raise AbreastError(
            f"{failure}\nThe results are still in {self.folder}. Check that the job has `contents: write`, "
            f"and that no rule protects {self.branch}."
        )

    def _fetch(self) -> str | None:
        ref, copy = _ref(self.repository, self.branch), f"refs/remotes/origin/{self.branch}"
        if ref not in _online(self.repository, "ls-remote", "origin", ref).split():
            return None
        _online(self.repository, "fetch", "--quiet", "--no-tags", "origin", f"+{ref}:{copy}")
        tip = self.repository.run("rev-parse", copy)
        if self.repository.attempt("merge-base", tip, "HEAD") is not None:
            raise AbreastError(f"{self.branch} holds the project's code. Give the results their own branch.")
        return tip

    def _files(self, commit: str | None) -> dict[str, str]:
        """The blob of each result file."""
        listing = self.repository.attempt("ls-tree", "-rz", "--end-of-options", commit) if commit else None
        rows = (row.split("\t", 1) for row in (listing or "").split("\0") if row.startswith("100"))
        return {path: about.split()[2] for about, path in rows if path.endswith(_KINDS)}

    def _combined(self, theirs: Mapping[str, str]) -> dict[str, str]:
        """Their files, with whatever the folder has gained since it was last in step."""
        marker = self.folder / _PULLED
        base = self._files(store.read_text(marker).strip() if marker.exists() else None)
        paths = [
            path
            for path in self.folder.rglob("*")
            if path.suffix in _KINDS and path.is_file() and not path.is_symlink() and path.name.isprintable()
        ]
        listing = "".join(f"{path}\n" for path in paths)
        blobs = self.repository.run("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listing)
        files = dict(theirs)
        for path, ours in zip(paths, blobs.split(), strict=True):
            name = path.relative_to(self.folder).as_posix()
            if name not in theirs or theirs[name] in (ours, base.get(name)):
                files[name] = theirs[name] if name in theirs and path.suffix == ".run" else ours
            elif ours != base.get(name) and path.suffix == ".json":
                files[name] = self._merged(theirs[name], ours)
        return files

    def _merged(self, their_blob: str, our_blob: str) -> str:
        """Two jobs changed one of asv's files: keep the benchmarks of both, and ours where they overlap."""
        try:
            theirs, ours = (
                json.loads(self.repository.run("cat-file", "blob", b)) for b in (their_blob, our_blob)
            )
            merged = {**theirs, **ours}
            if "result_columns" in ours and theirs.get("result_columns") == ours["result_columns"]:
                merged["results"] = {**theirs["results"], **ours["results"]}
        except (ValueError, TypeError, KeyError):
            return our_blob
        return self.repository.run("hash-object", "-w", "--stdin", stdin=json.dumps(merged))

    @contextmanager
    def _index(self, commit: str | None, files: Mapping[str, str]) -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self.repository.run("read-tree", commit or "--empty", env=env)
            entries = "".join(f"100644 {blob}\t{path}\0" for path, blob in files.items())
            self.repository.run("update-index", "-z", "--index-info", env=env, stdin=entries)
            yield env

    def _write_out(self, commit: str | None, files: Mapping[str, str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._index(None, files) as index:
            options = ["-c", "core.autocrlf=false", f"--work-tree={self.folder}"]
            self.repository.run(*options, "checkout-index", "--all", "--force", env=index)
        store.write_text(self.folder / _PULLED, f"{commit or ''}\n")


def _ref(repository: Repository, branch: str) -> str:
    if repository.attempt("check-ref-format", ref := f"refs/heads/{branch}") is None:
        raise AbreastError(f"{branch!r} is not a valid name for a branch.")
    return ref


def _online(repository: Repository, *args: str) -> str:
    """Runs git with the job's token, which goes to GitHub only, and is in no argument and no file."""
    env = {"GIT_TERMINAL_PROMPT": "0"}
    token, server = (os.environ.get(name, "").strip() for name in ("GITHUB_TOKEN", "GITHUB_SERVER_URL"))
    if token and server:
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        # The empty value drops a header that actions/checkout may have left.
        for index, value in enumerate(["", f"Authorization: Basic {secret}"], count):
            env[f"GIT_CONFIG_KEY_{index}"] = f"http.{server}/.extraheader"
            env[f"GIT_CONFIG_VALUE_{index}"] = value
        env["GIT_CONFIG_COUNT"] = str(count + 2)
    return repository.run(*args, env=env)
