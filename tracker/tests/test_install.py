"""Both distributions as a stranger gets them: built, and installed outside the checkout. It needs pip's index."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from sandbox import IDENTITY, Sandbox

ROOT = Path(__file__).parents[2]
FOLDERS = {"opkernels": ".", "abreast": "tracker"}
PIP = [sys.executable, "-m", "pip"]


def run(*command, cwd="/", status=0, **variables):
    # Packages are installed uncompiled, which is quicker only if those that are used get compiled once.
    env = os.environ | {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""} | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, without the ignored leftovers that could hide a missing file."""
    box = Sandbox.at(tmp_path_factory.mktemp("source"))
    for name in (
        Sandbox.at(ROOT).git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    ):
        if (ROOT / name).is_file():
            (box.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, box.root / name)
    box.git("init", "--quiet")
    box.commit()
    return box.root


@pytest.fixture(scope="module")
def wheels(source, tmp_path_factory):
    """`build` makes an sdist, and then the wheel from that."""
    dist = tmp_path_factory.mktemp("dist")
    for folder in FOLDERS.values():
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, source / folder)
    return {name: next(dist.glob(f"{name}-*-py3-none-any.whl")) for name in FOLDERS}


@pytest.fixture(scope="module")
def installed(wheels, tmp_path_factory):
    """The `bin` folder of an environment that holds only the tracker's wheel and what that asks for."""
    folder = tmp_path_factory.mktemp("empty")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(*PIP, "--python", folder / "bin/python", "install", "--no-compile", wheels["abreast"])
    return folder / "bin"


@pytest.mark.parametrize("name", FOLDERS)
def test_a_wheel_holds_every_source_file_and_the_licence(name, source, wheels, tmp_path):
    with zipfile.ZipFile(wheels[name]) as wheel:
        wheel.extractall(tmp_path)
    [info] = tmp_path.glob("*.dist-info")
    assert {path.name for path in tmp_path.iterdir()} == {name, info.name}
    assert contents(tmp_path / name) == contents(source / FOLDERS[name] / "src" / name)
    assert (info / "licenses/LICENSE").read_bytes() == (source / "LICENSE").read_bytes()


@pytest.mark.parametrize(("name", "fragment"), [("opkernels", ""), ("abreast", "#subdirectory=tracker")])
def test_a_git_url_installs_every_source_file(name, fragment, source, tmp_path):
    url = f"git+{source.as_uri()}{fragment}"
    run(*PIP, "install", "--no-deps", "--no-build-isolation", "--no-compile", "--target", tmp_path, url)
    assert contents(tmp_path / name) == contents(source / FOLDERS[name] / "src" / name)


def test_the_operators_run_from_their_wheel(wheels, tmp_path):
    run(*PIP, "install", "--no-deps", "--no-compile", "--target", tmp_path, wheels["opkernels"])
    code = "import numpy, opkernels as ok; x = numpy.ones((1, 2, 3, 3)); print(ok.conv2d(x, x).item(), ok.__file__)"
    printed = run(sys.executable, "-c", code, PYTHONPATH=str(tmp_path)).stdout
    assert printed == f"18.0 {tmp_path}/opkernels/__init__.py\n"


def test_the_tracker_brings_no_torch_and_knows_its_version(installed):
    code = "import importlib.metadata as m; print(*(each.name for each in m.distributions()))"
    names = set(run(installed / "python", "-c", code).stdout.split())
    assert names & {"abreast", "asv", "torch", "opkernels"} == {"abreast", "asv"}
    version = tomllib.loads((ROOT / "tracker/pyproject.toml").read_text())["project"]["version"]
    assert run(installed / "abreast", "--version").stdout == f"abreast {version}\n"


def test_the_quick_start_runs_as_written(installed, source, tmp_path):
    """Its first block installs the tracker, which `installed` has done from the wheel."""
    _, *blocks = re.findall(r"(?s)```sh\n(.*?)```", (source / "docs/quick-start.md").read_text("utf-8"))
    script = re.sub(r"(?m)^(.*?) +# exits with (\d)$", r"\1 && exit 9 || test $? = \2", "".join(blocks))
    variables = {"HOME": str(tmp_path), "PATH": f"{installed}:{os.environ['PATH']}", **IDENTITY}
    for name, folder in [("XDG_CONFIG_HOME", ".config"), ("XDG_CACHE_HOME", ".cache")]:  # pip's own.
        variables[name] = os.environ.get(name, str(Path.home() / folder))
    printed = run("bash", "-ec", script, cwd=source, **variables).stdout
    assert re.search(r"(?m)^\| \+ .*time_count_words\(1000\)", printed)
    assert re.search(r"\* words = .*wordcount.py:7", printed)
    assert "got worse as intended" in printed
    site = tmp_path / "wordcount/.asv/html"
    assert "Words no longer include punctuation" in next(site.glob("events/*.html")).read_text("utf-8")
    links = re.findall(r'(?:src|href)="([^":#?]+)["#?]', (site / "index.html").read_text())
    assert {".css", ".js", ".html"} <= {Path(link).suffix for link in links}
    assert [link for link in links if not (site / link).exists()] == []
    assert "MIT" in next(site.rglob("uplot/LICENSE")).read_text()


def test_a_missing_git_gets_one_line(installed, costed):
    done = run(installed / "abreast", "compare", cwd=costed.root, status=2, PATH=str(installed))
    assert done.stderr == "abreast: git was not found on the PATH. Install git, then try again.\n"


@pytest.mark.parametrize("name", FOLDERS)
def test_pip_refuses_an_old_python(name, wheels, tmp_path):
    done = run(*PIP, "download", "--no-deps", "--python-version=3.10", wheels[name], cwd=tmp_path, status=1)
    assert f"Package '{name}' requires a different Python" in done.stderr


def test_an_old_python_gets_one_line_from_a_checkout():
    code = (
        "import runpy, sys; sys.version_info, sys.version = (3, 10, 4), '3.10.4'; runpy.run_module('abreast')"
    )
    done = run(sys.executable, "-S", "-c", code, cwd=ROOT / "tracker/src", status=2)
    assert done.stderr == "abreast: Python 3.11 or later is needed, and this is 3.10.4.\n"
