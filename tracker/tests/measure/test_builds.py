"""Builds that bring more than the project: wheels of dependencies, their own numpy, libraries with threads."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from sandbox import Sandbox

from abreast.errors import AbreastError
from abreast.measure import env_dir, wheels
from abreast.measure.venvs import Interpreter, Venv, clean_environ


def wheel(folder, name, *requires):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        lines = [f"Name: {name}", "Version: 1", *(f"Requires-Dist: {other}" for other in requires)]
        archive.writestr(f"{name}-1.dist-info/METADATA", "\n".join(lines))


def test_the_projects_wheel_is_found_by_its_metadata_not_by_the_configs_title(tmp_path):
    def found():
        own = wheels.own_wheel(tmp_path / "wheels", tmp_path, "Toy Library")
        return own and wheels.name_of(own)

    wheel(tmp_path / "wheels", "toy_lib", "Six>=1")
    wheel(tmp_path / "wheels", "six", "toy-lib; extra == 'test'")
    assert found() == "toy-lib"
    wheel(tmp_path / "wheels", "unrelated")
    assert found() is None
    (tmp_path / "pyproject.toml").write_text("[project]\nname = 'Toy.Lib'")
    assert found() == "toy-lib"


def test_a_command_that_overwrites_a_file_of_the_shared_environment_is_stopped(tmp_path):
    (shared := tmp_path / "shared/lib/libdemo.so").parent.mkdir(parents=True)
    shared.touch()
    linked = env_dir.link(tmp_path / "shared", tmp_path / "own")
    env_dir.check_unchanged(linked, tmp_path / "shared")
    os.utime(tmp_path / "own/lib/libdemo.so", (1, 1))
    with pytest.raises(AbreastError, match="all revisions share"):
        env_dir.check_unchanged(linked, tmp_path / "shared")


# The threading module does not know of this thread, as it does not know of one that a C library starts.
LIBRARY = """
    import _thread, queue
    requests, replies = queue.SimpleQueue(), queue.SimpleQueue()
    _thread.start_new_thread(lambda: [replies.put(requests.get()) for _ in iter(int, 1)], ())
    def echo(value):
        requests.put(value)
        return replies.get()
"""
SUITE = """
    import os, demo, numpy, threaded
    def track_thread():
        with open(os.environ["CALLS"], "a") as calls: calls.write("(")
        value = threaded.echo(demo.COST)
        with open(os.environ["CALLS"], "a") as calls: calls.write(")")
        return value
    def track_own_numpy(): return numpy.MARK

    class Sized:
        def setup_cache(self): return self.size
        def track_size(self, size): return size
    class Small(Sized): size = 1
    class Large(Sized): size = 3
    del Sized
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    copy = "import shutil, sysconfig; [shutil.copy(f, sysconfig.get_path('purelib')) for f in ('demo.py', 'numpy.py')]"
    box = Sandbox(folder / "project", install_command=[f'python -c "{copy}"'])
    box.write({"../site-packages/threaded.py": LIBRARY})
    box.commit({"demo.py": "COST = 10", "numpy.py": "MARK = 1", "benchmarks/b.py": SUITE})
    box.write({"demo.py": "COST = 20", "numpy.py": "MARK = 2"})
    env = {"ASV_PYTHONPATH": str(folder / "site-packages"), "CALLS": str(folder / "calls")}
    _, cases = box.compare(env=env)
    return {name: (case.base, case.head) for name, case in cases.items()}, (folder / "calls").read_text()


def test_a_library_with_a_native_thread_is_never_forked(compared):
    values, calls = compared
    assert values["b.track_thread"] == (10, 20)
    assert calls.count("(") == calls.count(")")  # No call hung and was then tried again.


def test_a_build_may_bring_its_own_numpy(compared):
    assert compared[0]["b.track_own_numpy"] == (1, 2)


def test_subclasses_get_their_own_value_from_an_inherited_setup_cache(compared):
    assert [compared[0][f"b.{name}.track_size"] for name in ("Small", "Large")] == [(1, 1), (3, 3)]


def test_an_isolated_build_does_not_see_the_environment_below(tmp_path):
    """Otherwise an old setuptools there would take the place of the one that the project requires."""
    venv = Venv(tmp_path / "env")
    venv.create(Interpreter(Path(sys.executable)))
    backend = "import importlib.util as u; raise SystemExit(f'sees json5: {bool(u.find_spec(\"json5\"))}')"
    (tmp_path / "backend.py").write_text(backend)
    (tmp_path / "pyproject.toml").write_text(
        "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
    )
    command = [venv.python, "-m", "pip", "wheel", "--no-index", tmp_path]
    done = subprocess.run(command, cwd=tmp_path, env=clean_environ(), capture_output=True, text=True)
    assert "sees json5: False" in done.stderr
