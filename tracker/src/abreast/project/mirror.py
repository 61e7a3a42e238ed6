"""The cache's copy of a repository that is given by URL."""

import shutil
from pathlib import Path

from filelock import FileLock

from abreast import store
from abreast.project.git import Repository


def mirrored(url: str, cache: Path) -> Repository:
    """Brought up to date, or cloned again if it is damaged."""
    store.make_ignored(cache)
    mirror, partial = Repository(cache / "mirror.git"), cache / "mirror.new"
    with FileLock(cache / "mirror.lock"):
        # Without --git-dir, git would pass over a damaged mirror for the user's repository around it.
        checks = (["fsck", "--connectivity-only", "--no-dangling"], ["config", "remote.origin.mirror"])
        if all(mirror.attempt("--git-dir=.", *check) is not None for check in checks):
            for stale in mirror.root.rglob("*.lock"):  # A killed fetch leaves these, and they stop the next.
                stale.unlink()
            mirror.attempt("fetch", "--quiet", "--prune")  # Offline, the copy still serves.
        else:
            for folder in (partial, mirror.root):
                shutil.rmtree(folder, ignore_errors=True)
            Repository(cache).run("clone", "--quiet", "--mirror", "--", url, str(partial))
            partial.rename(mirror.root)
    return mirror
