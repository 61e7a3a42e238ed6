"""Which environment an asv config gets. conda is a stand-in here, so nothing is downloaded."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from sandbox import QUICK_BUILD, Sandbox

from abreast.errors import AbreastError, BuildError
from abreast.measure.venvs import Interpreter
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.suites.asv import environment_tools, environments
from abreast.suites.asv.suite import AsvSuite

THIS_PYTHON = "{}.{}".format(*sys.version_info)
# It keeps the environment file, and the pip that it installs only notes what it is asked for.
CONDA = f"""#!{sys.executable}
import pathlib, shutil, sys, venv
if sys.argv[1] == "--version":
    print("conda 25.1.0")
elif sys.argv[2] == "create":
    prefix = pathlib.Path(sys.argv[6])
    venv.create(prefix, symlinks=True)
    shutil.copy(sys.argv[4], prefix / "include/made-from")
    shutil.copy(prefix / "bin/activate", prefix / "bin/pip")
    (prefix / "bin/pip").chmod(0o755)
    packages = next(prefix.glob("lib/*/site-packages"))
    (packages / "outer.pth").write_text({sysconfig.get_path("purelib")!r})
    (packages / "pip.py").write_text("import sys; print(*sys.argv[1:], file=open(sys.prefix + '/include/pip-log', 'a'))")
"""
SUITE = """
    import os, pathlib, re
    def number(file, name):
        text = pathlib.Path(os.environ["ASV_ENV_DIR"], file).read_text()
        return int(re.search(name + r"\\D*(\\d+)", text)[1])
    def track_conda_file(): return number("include/made-from", "fastlib")
    def track_build_requires(): return number("include/pip-log", "compiler")
    def track_written_to_env_dir(): return number("include/own", "fastlib")
    def track_no_user_site(): return int(bool(os.environ.get("PYTHONNOUSERSITE")))
"""


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def environment_of(box):
    project = Project.load(box.root / "asv.conf.json")
    return AsvSuite(project, None, Progress()).recipe(project.working_tree, project.working_tree).environment


def test_each_side_gets_an_environment_made_from_its_own_files(tmp_path, monkeypatch):
    def files(library, compiler):
        return {
            "environment.yml": f"dependencies:\n  - fastlib={library}\n",
            "pyproject.toml": f"[build-system]\nrequires = ['compiler=={compiler}']\n",
        }

    monkeypatch.setenv("CONDA_EXE", script(tmp_path / "conda", CONDA))
    install = [*QUICK_BUILD["install_command"], "cp {env_dir}/include/made-from {env_dir}/include/own"]
    box = Sandbox(tmp_path / "project", environment_type="conda", install_command=install)
    box.commit({"benchmarks/b.py": SUITE, **files(1, 10)})
    box.write(files(2, 20))
    _, cases = box.compare(python=None)
    assert {name: (case.base, case.head) for name, case in cases.items()} == {
        "b.track_conda_file": (1, 2),
        "b.track_build_requires": (10, 20),
        "b.track_written_to_env_dir": (1, 2),
        "b.track_no_user_site": (1, 1),
    }

    made = environment_of(box).python
    assert not (made.parents[1] / "include/own").exists()
    box.write({"environment.yml": "# Only a comment is new.\n" + files(2, 20)["environment.yml"]})
    assert environment_of(box).python == made
    box.write(files(3, 20))
    assert "fastlib=3" in (environment_of(box).python.parents[1] / "include/made-from").read_text()


def test_a_commit_whose_own_environment_cannot_be_made_does_not_build(tmp_path):
    """`bisect` and `record` go on past a BuildError, and stop at any other."""
    box = Sandbox(tmp_path / "project")
    box.commit({"pyproject.toml": "[["})
    project = Project.load(box.root / "asv.conf.json")
    broken = project.repository.revision("HEAD")
    with pytest.raises(AbreastError, match=r"^pyproject\.toml is not valid TOML"):
        environment_of(box)

    box.commit({"pyproject.toml": "[build-system]\nrequires = ['setuptools']\n"})
    with pytest.raises(BuildError, match=rf"^{broken.short} does not build: pyproject\.toml"):
        AsvSuite(project, None, Progress()).recipe(broken, project.repository.revision("HEAD"))


def test_pythons_that_cannot_be_used_are_passed_over_and_named(tmp_path, monkeypatch):
    def create(env):
        (Path(env._path) / "bin").mkdir(parents=True)
        (Path(env._path) / "bin/python").symlink_to(sys.executable)

    monkeypatch.setattr(environments, "_create", create)
    script(tmp_path / "shims/python3.98", "#!/bin/sh\necho 'shim: not active' >&2; exit 127")
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{Path(sys.executable).parent}:{os.environ['PATH']}")
    unusable = {"3.8": "3.9 or later", "pypy3": "PyPy", "3.99": "not on the PATH", "3.98": "shim: not active"}
    box = Sandbox(tmp_path / "project", pythons=[*unusable, THIS_PYTHON])
    box.commit()
    found = environment_of(box)
    assert found.name == f"virtualenv-py{THIS_PYTHON}"
    for note, (version, reason) in zip(found.notes, unusable.items(), strict=True):
        assert f"in place of {version}" in note and reason in note

    box.write({"asv.conf.json": json.dumps(box.config | {"pythons": ["3.99", "3.98"]})})
    with pytest.raises(
        AbreastError, match=rf"(?s)3\.99 is not on the PATH.*does not start.*--python {THIS_PYTHON}"
    ):
        environment_of(box)

    # With no `pythons`, the project's own requirement counts.
    script(tmp_path / "shims/python3.9", "#!/bin/sh\nexit 127")
    script(tmp_path / "shims/python3.10", "#!/bin/sh\n")
    del box.config["pythons"]
    box.write(
        {"asv.conf.json": json.dumps(box.config), "pyproject.toml": "project.requires-python = '<3.11'"}
    )
    assert environment_of(box).name == "virtualenv-py3.10"


@pytest.mark.parametrize(
    ("tool", "remedy"),
    [
        ("uv", "pip install uv"),
        ("rattler", "`envs` extra"),
        ("mamba", "neither conda nor"),
        ("pixi", "does not know"),
    ],
)
def test_a_missing_tool_is_named_with_its_remedy(tmp_path, monkeypatch, tool, remedy):
    monkeypatch.setattr(environment_tools, "_is_available", lambda tool: False)
    box = Sandbox(tmp_path, environment_type=tool)
    box.commit()
    with pytest.raises(AbreastError, match=f"(?s)'{tool}'.*{remedy}"):
        environment_of(box)


def test_conda_stands_in_for_mamba(tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_EXE", script(tmp_path / "conda", CONDA))
    monkeypatch.setitem(
        environment_tools._SUBSTITUTES, "mamba", ["conda"]
    )  # Even where rattler is installed.
    rule = {"environment_type": "mamba", "python": "3.9"}
    box = Sandbox(tmp_path / "project", environment_type="mamba", pythons=["3.9", "3.10"], exclude=[rule])
    box.commit()
    found = environment_of(box)
    assert (found.name, "mamba is not available" in found.notes[0]) == ("conda-py3.10", True)


def test_python_same_says_which_value_of_the_matrix_it_measures(tmp_path):
    box = Sandbox(tmp_path, matrix={"env_nobuild": {"BACKEND": ["1", "2"]}})
    box.commit({"benchmarks/b.py": "import os\ndef track_it(): return int(os.environ['BACKEND'])"})
    project = Project.load(box.root / "asv.conf.json")
    recipe = AsvSuite(project, "same", Progress()).recipe(project.working_tree, project.working_tree)
    assert recipe.environment.run_vars == {"BACKEND": "1"}
    done, cases = box.compare(env={"BACKEND": "2"})
    assert cases["b.track_it"].head == 2
    assert any("BACKEND=2 only" in note and "BACKEND=1" in note for note in done.report.notes)


def installed_python(version):
    """One that starts, on the PATH or among pyenv's."""
    found = [shutil.which(f"python{version}"), *Path.home().glob(f".pyenv/versions/{version}.*/bin/python")]
    for python in filter(None, found):
        if not subprocess.run([python, "-c", ""], capture_output=True).returncode:
            return python
    return pytest.skip(f"needs Python {version}")


def test_an_old_python_is_refused_by_name():
    with pytest.raises(AbreastError, match=r"is Python 3\.8.*3\.9 or later"):
        _ = Interpreter(Path(installed_python("3.8"))).version


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_workers_run_on_the_oldest_and_the_newest_python(costed, tmp_path, version):
    subprocess.run([installed_python(version), "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    for name in ("asv_runner*", "importlib_metadata*", "zipp*", "pip-*-info"):
        for path in Path(sysconfig.get_path("purelib")).glob(name):
            (packages / path.name).symlink_to(path)
    suite = "import sys\ndef track_minor(): return sys.version_info[1]\ndef time_it(): sum(range(99))"
    costed.commit({"benchmarks/c.py": suite})
    costed.write({"demo.py": "COST = 20"})
    _, cases = costed.compare("--threshold", "50", python=tmp_path / "env/bin/python")
    assert (cases["b.track_cost"].verdict, cases["c.track_minor"].head) == ("slower", int(version[2:]))
    assert cases["c.time_it"].head > 0
