"""What a process imports: shared libraries before it forks, then one build of the project and no other."""

from __future__ import annotations

import gc
import importlib
import os
import site
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from . import layout, usage
from .server import ForeignImportError
from .subject import Adapter

_EXITING = 0x4  # The kernel's PF_EXITING.
_own: dict[str, Any] = {}
_environ: dict[str, str] = {}
loaded = False
"""Whether this process, or the one that it was forked from, has imported its cases."""


class _Finder:
    """Finds the project's modules in `paths`, ahead of editable installs and additions to sys.path."""

    def __init__(self, names: Sequence[str], paths: list[str] | None) -> None:
        self.names, self.paths, self.asked = set(names), paths, False

    def find_spec(
        self, name: str, path: object = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.names:
            return None
        self.asked = True
        folders = [str(Path(path, *name.split(".")[:-1])) for path in self.paths or ()]
        spec = PathFinder.find_spec(name, folders) if folders else None
        return spec if spec and spec.origin else None  # A namespace package has portions elsewhere too.


def preload(adapter: str, packages: list[str], environ: dict[str, str], project: list[str]) -> str | None:
    """Import libraries for both sides to share. Returns the first that cannot be shared, if any."""
    importlib.import_module(".running", __package__)
    _own["adapter"] = importlib.import_module(f"..{adapter}", __package__)
    watch = _Finder(project, None)
    sys.meta_path.insert(0, watch)
    before = {key: os.environ.get(key) for key in environ}
    os.environ.update(environ)  # Such as thread counts, which libraries read as they load.
    for package in packages:
        try:
            importlib.import_module(package)
        except BaseException:
            return package
        if watch.asked or not _can_fork():
            return package
    _own["adapter"].preload()
    sys.meta_path.remove(watch)
    for key, value in before.items():
        if value is None:
            os.environ.pop(key, None)
        else:
            os.environ[key] = value
    gc.freeze()  # A collection would make each worker copy every page of the libraries' objects.
    layout.fill_holes()
    return None


def activate(
    folder: str,
    python: str,
    packages: str,
    project: list[str],
    suite: str,
    environ: dict[str, str],
    cwd: str,
    seed: int,
) -> None:
    """Become what the build's own interpreter would be."""
    layout.shift(seed)
    os.chdir(cwd)
    os.environ.update(environ)
    sys.executable = python
    sys.prefix = sys.exec_prefix = str(Path(python).parents[1])
    shared, finders = list(sys.path), list(sys.meta_path)
    sys.path.append(packages)
    for link in sorted(Path(packages).glob("*.pth")):
        if link.name != "zz_abreast.pth":
            site.addpackage(packages, link.name, None)
    own = [path for path in sys.path if path not in shared]
    sys.meta_path.sort(key=finders.__contains__)  # The build's own editable install goes before any other.
    first = next((i for i, path in enumerate(shared) if path.endswith("-packages")), len(shared))
    sys.path[:] = [*shared[:first], *own, *shared[first:]]
    project = [name for name in project if name != Path(suite).name]
    sys.meta_path.insert(0, _Finder(project, own))
    adapter().add_suite(suite)
    _own.update(folder=folder, project=project)
    # In a new process these would be seeded afresh. Left alone, unseeded results would look repeatable.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()


def load(addresses: list[Any]) -> bool:
    """Import these cases ahead of the workers. Returns whether forking is still safe."""
    global loaded
    adapter().load(addresses)
    verify()
    layout.fill_holes()
    loaded = True
    return _can_fork()


def _can_fork() -> bool:
    """Whether a forked copy would lack none of this process's threads, native ones included.

    Some libraries, such as OpenBLAS, stop their threads before each fork and start them again when needed.
    A trial fork tells those from threads that a copy would wait for in vain.
    """
    if usage.thread_count() == 1:
        return True
    child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    tasks = list(Path("/proc/self/task").glob("*"))
    return sum(map(_is_running, tasks)) == 1 if tasks else usage.thread_count() == 1


def _is_running(task: Path) -> bool:
    """Linux goes on listing a thread for a moment after it has been joined, with a flag that it is exiting."""
    try:
        flags = int((task / "stat").read_bytes().rpartition(b")")[2].split()[6])
    except (OSError, IndexError):
        return False
    return not flags & _EXITING


def watch_environ() -> None:
    """Note the variables that the suite or the project sets on import."""
    putenv = os.putenv

    def noting(key: Any, value: Any) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
            frame = frame.f_back
        if frame and not _is_third_party(frame.f_code.co_filename):
            _environ[os.fsdecode(key)] = os.fsdecode(value)
        putenv(key, value)

    os.putenv = noting


def shareable() -> dict[str, Any]:
    """The third-party packages imported so far, and the variables to set before importing them."""
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())
    }
    public = [name for name in files if "." not in name and not name.startswith("_")]
    return {"packages": [name for name in public if _is_third_party(str(files[name]))], "environ": _environ}


def _is_third_party(file: str) -> bool:
    return "-packages/" in file and not file.startswith(own_folder())


def adapter() -> Adapter:
    found: Adapter = _own["adapter"]
    return found


def own_folder() -> str:
    return str(_own["folder"])


def verify() -> None:
    for name in _own["project"]:
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and not Path(file).resolve().is_relative_to(own_folder()):
            raise ForeignImportError(f"{name!r} was imported from {file}")
