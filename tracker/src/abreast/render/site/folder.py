"""Puts a new site in the place of the old one, whole or not at all, and keeps other people's files."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from abreast import store
from abreast.errors import AbreastError

MANIFEST = "abreast-files.txt"

_OF_ASV = {
    *("asv.css", "asv.js", "asv_ui.js", "error.html", "graphdisplay.js", "graphs", "index.html"),
    *("index.json", "info.json", "jquery.flot.axislabels.js", "regressions.css", "regressions.js"),
    *("regressions.json", "regressions.xml", "summarygrid.js", "summarylist.css", "summarylist.js"),
    *("swallow.ico", "swallow.png", "vendor"),
}
_OF_HOSTING = {".git", ".gitignore", ".gitkeep", ".nojekyll", ".DS_Store", "CNAME"}
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def replacing(site: Path) -> Iterator[Path]:
    """An empty folder to fill. It becomes `site` when the block ends without an error."""
    _refuse_others(site)
    # Beside the site, since a rename cannot cross file systems.
    work = site.with_name(f".{site.name}.abreast")
    store.make_ignored(work)
    new, old = work / "new", work / "old"
    with _turn(work / "lock", site):
        _tidy(site, new, old)  # A publish that was killed may have left these folders behind.
        try:
            new.mkdir()
            yield new
            listing = "".join(f"{name}\n" for name in sorted([MANIFEST, *_entries(new)]))
            (new / MANIFEST).write_text(listing, encoding="utf-8")
            if site.exists():
                _carry_over(site, new)
                _swap(new, site, old)
            else:
                new.rename(site)
        finally:
            _tidy(site, new, old)


@contextmanager
def _turn(path: Path, site: Path) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another `abreast publish` into {site}.", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _tidy(site: Path, new: Path, old: Path) -> None:
    if old.exists() and not site.exists():  # A publish was killed between the two renames of `_swap`.
        old.rename(site)
    _remove(new)
    if old.exists():
        # Renamed first: if it were left half deleted as `old`, the next publish could restore it as the site.
        _remove(old.rename(new))


def _remove(folder: Path) -> None:
    if folder.exists():
        for parent, _, _ in os.walk(folder):
            if not os.access(parent, os.W_OK):  # Someone's own folder in the site may be read-only.
                Path(parent).chmod(0o700)
        shutil.rmtree(folder)


def _entries(folder: Path, prefix: str = "") -> Iterator[str]:
    """Every file and folder below, parents first. Links are not followed."""
    for entry in list(os.scandir(folder)):
        yield prefix + entry.name
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(Path(entry), f"{prefix}{entry.name}/")


def _is_asv_site(site: Path) -> bool:
    return all((site / name).is_file() for name in ("asv.js", "asv_ui.js", "index.html"))


def _refuse_others(site: Path) -> None:
    if not site.exists():
        return
    remedy = "Name a new or empty folder with --output."
    if not site.is_dir():
        raise AbreastError(f"{site} is a file, and the site is a folder. {remedy}")
    if os.path.ismount(site):
        raise AbreastError(f"{site} is a mount point, so it cannot be replaced. Publish into a folder in it.")
    if not os.access(site, os.W_OK):
        raise AbreastError(f"{site} is read-only, so it cannot be replaced. Nothing was changed.\n{remedy}")
    others = sorted({entry.name for entry in site.iterdir()} - _OF_HOSTING)
    if others and MANIFEST not in others and not _is_asv_site(site):
        raise AbreastError(
            f"{site} is not a site of abreast or asv, and it holds other files, such as {others[0]!r}. "
            f"Nothing was changed.\n{remedy}"
        )


def _carry_over(site: Path, new: Path) -> None:
    """Link into the new site whatever no publish wrote, so that it is in place before and after the swap."""
    ours = set(store.read_text(site / MANIFEST).splitlines()) if (site / MANIFEST).is_file() else set()
    of_asv = _OF_ASV if _is_asv_site(site) else set()
    folders = [""]
    for name in _entries(site):
        if name in ours or name.partition("/")[0] in of_asv:
            continue
        source, target = site / name, new / name
        if source.is_dir() and not source.is_symlink():
            target.mkdir(parents=True, exist_ok=True)
            folders.append(name)
        elif target.exists():
            raise AbreastError(
                f"the new site would overwrite {source}, which abreast did not write. Move that file away."
            )
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            os.link(source, target, follow_symlinks=False)
    for name in folders:  # Modes are copied last, since a read-only folder could not be filled.
        shutil.copymode(site / name, new / name)


def _swap(new: Path, site: Path, old: Path) -> None:
    if _exchange(new, site):
        return
    site.rename(old)
    new.rename(site)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. Only Linux can, and not on every file system."""
    call = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return call is not None and call(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE) == 0
