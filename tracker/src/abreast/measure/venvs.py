"""Thin virtual environments that hold a few packages and see all those of the one below.

A project's own install command runs in one unchanged, and leaves the environment below as it was.
"""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from abreast import store
from abreast.errors import AbreastError
from abreast.suites.pythons import why_unsupported

LINK = "zz_abreast.pth"  # Its name sorts last, so that the venv's own editable installs come first.
_PROBE = """
import json, platform, sys
version = ("pypy" if platform.python_implementation() == "PyPy" else "") + platform.python_version()
print(json.dumps([version, [p for p in sys.path if p.endswith("-packages")]]))
"""


def clean_environ() -> dict[str, str]:
    """This process's variables, with asv's rule: PYTHONPATH is dropped, and ASV_PYTHONPATH takes its place."""
    environ = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    if extra := environ.pop("ASV_PYTHONPATH", None):
        environ["PYTHONPATH"] = extra
    return environ


def versions(folders: list[str]) -> dict[str, str]:
    found = reversed(list(metadata.distributions(path=folders)))
    return {canonicalize_name(dist.name): dist.version for dist in found if dist.name}


@dataclass(frozen=True)
class Interpreter:
    python: Path
    variables: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The environment variables that it runs with. Some, such as PYTHONNOUSERSITE, decide what it can import."""

    @cached_property
    def _facts(self) -> tuple[str, list[str]]:
        done = subprocess.run(
            [self.python, "-c", _PROBE],
            env=clean_environ() | dict(self.variables),
            cwd="/",
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise AbreastError(f"{self.python} does not start: {done.stderr.strip()}")
        version, folders = json.loads(done.stdout.splitlines()[-1])
        if why := why_unsupported(version):
            raise AbreastError(f"{self.python} is Python {version}, and {why}. Choose another with --python.")
        return version, folders

    @property
    def version(self) -> str:
        return self._facts[0]

    @property
    def package_folders(self) -> list[str]:
        return self._facts[1]

    @cached_property
    def libraries(self) -> Mapping[str, str]:
        return versions(self.package_folders)


@dataclass(frozen=True)
class Venv:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def packages(self) -> Path:
        return next(self.folder.glob("lib/*/site-packages"))

    def create(self, below: Interpreter) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        command: list[str | Path] = [
            below.python,
            "-I",
            "-m",
            "venv",
            *["--without-pip"] * ("pip" in below.libraries),
            self.folder,
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise AbreastError(f"cannot make an environment in {self.folder}: {done.stderr.strip()}")
        self.rest_on(below)
        for name in (
            "pip",
            "pip3",
        ):  # Otherwise the scripts of the environment below would run, and install there.
            script = self.python.with_name(name)
            script.write_text(
                f'#!/bin/sh\nexec {shlex.quote(str(self.python))} -m pip "$@"\n', encoding="utf-8"
            )
            script.chmod(0o755)

    def rest_on(self, below: Interpreter) -> None:
        # To isolate a build, pip reads the .pth files again with empty `known_paths`, and removes what they then
        # add. Unless that set is passed on, these folders would stay, and hide the build's own requirements.
        call = "import site; site.addsitedir({!a}, locals().get('known_paths'))\n"
        lines = map(call.format, below.package_folders)
        (self.packages / LINK).write_text("".join(lines), encoding="ascii")


@dataclass(frozen=True)
class Seal:
    """The files of a finished folder, and their sizes."""

    folder: Path

    def write(self) -> None:
        store.write_text(self.folder / "seal.json", json.dumps(self._sizes()))

    def verify(self) -> bool:
        """Whether it was finished, and no file has since gone or changed size.

        Bytecode that the seal cannot vouch for is deleted: Python fails on a file of it that is cut short.
        """
        try:
            sealed, sizes = json.loads((self.folder / "seal.json").read_bytes()), self._sizes()
            for name in filter(_is_bytecode, sizes):
                if sizes[name] != sealed.get(name):
                    Path(name).unlink()
            return all(sizes.get(name) == size or _is_bytecode(name) for name, size in sealed.items())
        except (OSError, ValueError, AttributeError):
            return False

    def _sizes(self) -> dict[str, int]:
        sizes = {}
        for parent, folders, names in os.walk(self.folder):
            folders[:] = set(folders) - {".git"}
            paths = (Path(parent, name) for name in names if name not in ("seal.json", "build.log"))
            sizes.update({str(path): path.lstat().st_size for path in paths if path.is_file()})
        return sizes


def _is_bytecode(name: str) -> bool:
    return "/__pycache__/" in name
