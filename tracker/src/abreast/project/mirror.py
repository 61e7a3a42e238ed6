"""The repository that a config gives by URL: the user's own clone of it, or else a copy in the cache."""

import re
import shutil
from pathlib import Path

from filelock import FileLock

from abreast import case_names, store
from abreast.project.git import GitError, Repository


def for_url(url: str, config_folder: Path, cache: Path) -> Repository:
    """Where the config lies in a clone of that repository or of a fork, this is the clone.

    Only the clone has the user's branches and edits, or a pull request's commit.
    """
    try:
        clone = Repository.around(config_folder)
    except GitError:
        return _mirrored(url, cache)
    for remote in clone.run("remote").split():
        if _address(clone.attempt("config", f"remote.{remote}.url") or "") == _address(url):
            # Some projects keep their benchmarks on a branch that shares no history with the code.
            trunk = next(
                filter(None, (clone.find(f"{remote}/{n}") for n in ("HEAD", "main", "master"))), None
            )
            if trunk is None or clone.shallow or clone.attempt("merge-base", trunk, "HEAD"):
                return clone
    mirror = _mirrored(url, cache)
    roots = (clone.attempt("rev-list", "--max-parents=0", "HEAD", "--") or "").split()
    return clone if any(mirror.is_ancestor(root, "HEAD") for root in roots) else mirror


def _address(url: str) -> str:
    """The host and path, which are the same over HTTPS and SSH."""
    bare = re.sub(r"^(\w+://)?([^/@]+@)?", "", url.lower()).replace(":", "/")
    return bare.rstrip("/").removesuffix(".git")


def _mirrored(url: str, cache: Path) -> Repository:
    """Brought up to date, or cloned again if it is damaged or is a copy of another repository."""
    store.make_ignored(cache)
    mirror, partial, stamp = Repository(cache / "mirror.git"), cache / "mirror.new", cache / "mirror.stamp"
    with FileLock(cache / "mirror.lock"):
        untouched = stamp.is_file() and stamp.read_bytes() == _sizes(mirror.root).encode()
        if _is_sound(mirror, url, check_objects=not untouched):
            for stale in mirror.root.rglob("*.lock"):  # A killed fetch leaves these, and they stop the next.
                stale.unlink()
            mirror.attempt("fetch", "--quiet", "--prune")  # Offline, the copy still serves.
        else:
            for folder in (partial, mirror.root):
                shutil.rmtree(folder, ignore_errors=True)
            Repository(cache).run("clone", "--quiet", "--mirror", "--", url, str(partial))
            partial.rename(mirror.root)
        store.write_text(stamp, _sizes(mirror.root))
    return mirror


def _is_sound(mirror: Repository, url: str, check_objects: bool) -> bool:
    """Checking the objects walks the whole history, so it is done only after something has changed the files."""
    # Without --git-dir, git would pass over a damaged mirror for the user's repository around it.
    if mirror.attempt("--git-dir=.", "config", "remote.origin.url") != url:
        return False
    check = ["--git-dir=.", "fsck", "--connectivity-only", "--no-dangling"]
    return not check_objects or mirror.attempt(*check) is not None


def _sizes(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return case_names.digest(f"{file} {file.stat().st_size}" for file in files)
