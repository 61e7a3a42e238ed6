"""A small asv project in a real git repository, for tests that use abreast as people do."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time

import pytest

from abreast import store
from abreast.model import Report

# Installs in milliseconds, where a wheel takes seconds. Tests of real builds drop these two keys.
QUICK_BUILD = {
    "build_command": [
        "python -m py_compile demo.py",
        "python -c \"import shutil; shutil.copy('demo.py', r'{build_cache_dir}')\"",
    ],
    "install_command": [
        "python -c \"import shutil, sysconfig; shutil.copy(r'{build_cache_dir}/demo.py', sysconfig.get_path('purelib'))\""
    ],
}
IDENTITY = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in [("NAME", "Ada"), ("EMAIL", "ada@example.com")]
}


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def small_disk(folder):
    """A file system of 16 MB at `folder`."""
    folder.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Sandbox:
    """The library is `demo.py`; the benchmarks go in `benchmarks/`."""

    def __init__(self, root, **config):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")
        folders = {name + "_dir": f".asv/{name}" for name in ("env", "results", "html")}
        self.config = {
            "version": 1,
            "project": "demo",
            "repo": ".",
            "branches": ["main"],
            "environment_type": "virtualenv",
            **folders,
            **QUICK_BUILD,
            **config,
        }
        self.write(
            {
                "asv.conf.json": json.dumps(self.config),
                ".gitignore": ".asv\n__pycache__\n",
                "benchmarks/__init__.py": "",
                "demo.py": "",
            }
        )

    @classmethod
    def at(cls, root):
        """One that exists already, such as a clone."""
        box = cls.__new__(cls)
        box.root = root
        return box

    def git(self, *args):
        env = {**os.environ, **IDENTITY}
        return subprocess.run(
            ["git", *args], cwd=self.root, env=env, check=True, capture_output=True, text=True
        ).stdout.strip()

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text), encoding="utf-8")

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def start(self, *args, env=None, prefix=(), **options):
        command = [*prefix, sys.executable, "-m", "abreast", *map(str, args)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            command, cwd=self.root, env={**os.environ, **(env or {})}, text=True, **pipes, **options
        )

    def abreast(self, *args, **options):
        process = self.start(*args, **options)
        out, err = process.communicate(timeout=300)
        assert "\nTraceback" not in "\n" + err, err
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def compare(self, *args, python="same", **options):
        """The finished process, with its `report`, and the cases by name."""
        file = self.root / ".asv" / "report.json"
        done = self.abreast(
            "compare", *args, *(["--python", python] if python else []), "--json", file, **options
        )
        done.report = store.load(Report, file)
        return done, {case.name: case for case in done.report.cases}
