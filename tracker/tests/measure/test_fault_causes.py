"""Each way in which a fault can do lasting harm, made to happen on purpose."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import QUICK_BUILD, Sandbox, small_disk

from abreast import store
from abreast.measure.processes import Supervisor, Worker
from abreast.measure.venvs import Seal
from abreast.model import Report
from abreast.project.project import Project
from abreast.render.site import folder


@pytest.fixture
def as_user():
    """What to put before a command so that file modes bind it, as they do not bind root."""
    if os.geteuid():
        return []
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs setpriv, or a user other than root")
    return prefix


def put(site, text):
    with folder.replacing(site) as new:
        (new / "index.html").write_text(text)


def test_what_a_killed_writer_left_is_deleted_and_a_live_writers_file_is_not(tmp_path):
    code = (
        "import os, pathlib, sys; from abreast import store\n"
        "os.fsync = lambda _: (print(flush=True), input())\n"
        "store.write_text(pathlib.Path(sys.argv[1]), 'new')"
    )
    (tmp_path / "kept").write_text("old")
    (tmp_path / ".mine.partial").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "kept"], **pipes) as writer:
        writer.stdout.readline()
        store.write_text(tmp_path / "other", "")
        assert len(list(tmp_path.iterdir())) == 4
        writer.kill()
    store.write_text(tmp_path / "other", "")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "kept": "old",
        "other": "",
        ".mine.partial": "",
    }


def test_a_build_that_fails_on_a_full_disk_is_not_recorded_as_broken(tmp_path):
    fill = 'sh -c "cat /dev/zero >filler 2>&-"'
    with small_disk(tmp_path / "disk") as disk:
        box = Sandbox(tmp_path / "project", env_dir=str(disk), build_command=[fill])
        box.commit()
        done = box.abreast("record", "--python", "same")
    assert (done.returncode, f"the disk is full, under {disk}" in done.stderr) == (2, True)
    assert not store.run_files(box.root / ".asv/results")


def test_a_benchmark_that_meets_a_full_disk_is_not_recorded_as_failed(costed):
    costed.write({"benchmarks/c.py": "import os\ndef track_it(): raise OSError(28, os.strerror(28))"})
    done = costed.abreast("record", "--python", "same")
    assert (done.returncode, "disk is full" in done.stderr) == (2, True)
    assert not store.run_files(costed.root / ".asv/results")


def test_ctrl_c_in_a_build_says_how_to_go_on_and_leaves_none_of_its_temporary_files(tmp_path):
    build = 'sh -c "mktemp; kill -INT $PPID; sleep 600"'
    box = Sandbox(tmp_path / "project", build_command=[build, *QUICK_BUILD["build_command"]])
    box.commit()
    (tmp_path / "tmp").mkdir()
    done = box.abreast(
        *("record", "--python", "same"),
        env={"TMPDIR": str(tmp_path / "tmp")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, "same command again" in done.stderr) == (130, True)
    assert not list((tmp_path / "tmp").iterdir())


def test_a_parent_that_is_interrupted_in_a_request_is_closed_without_asking_it_more(tmp_path):
    supervisor = Supervisor(tmp_path)
    parent = Worker.start(supervisor, Path(sys.executable), os.environ)
    parent.fork().close()
    parent.send("imports.watch_environ")
    parent.retire()
    supervisor.close()
    assert not parent.alive


@pytest.mark.parametrize("name", ["source/benchmarks/b.py", "wheels/a.whl", "env/pyvenv.cfg"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_text("")])
def test_damage_anywhere_in_a_build_breaks_its_seal(tmp_path, name, harm):
    store.write_text(tmp_path / name, "content")
    Seal(tmp_path).write()
    assert Seal(tmp_path).verify()
    harm(tmp_path / name)
    assert not Seal(tmp_path).verify()


def test_bytecode_that_is_cut_short_or_unknown_is_deleted_without_a_new_build(tmp_path):
    whole, cut, later = (tmp_path / "__pycache__" / f"{name}.pyc" for name in "abc")
    for file in (whole, cut):
        store.write_text(file, "content")
    Seal(tmp_path).write()
    for file in (cut, later):
        file.write_text("con")
    assert Seal(tmp_path).verify()
    assert list(whole.parent.iterdir()) == [whole]


@pytest.mark.parametrize(
    ("locked", "command"),
    [
        ("results", ["record", "--python", "same"]),
        ("env", ["compare", "--python", "same"]),
        ("out", ["compare", "--python", "same", "--json", ".asv/out/.gitkeep"]),
        ("html", ["publish"]),
    ],
)
def test_a_read_only_folder_is_named_before_any_work(costed, as_user, locked, command):
    costed.write({f".asv/{locked}/.gitkeep": "old"})
    place = costed.root / ".asv" / locked
    place.chmod(0o555)
    done = costed.abreast(*command, prefix=as_user)
    assert (done.returncode, f".asv/{locked}" in done.stderr, "Building" in done.stderr) == (2, True, False)
    assert [file.read_text() for file in place.iterdir()] == ["old"]


def test_someones_read_only_folder_in_the_site_is_carried_over_each_time(tmp_path, as_user):
    site = tmp_path / "site"
    put(site, "old")
    store.write_text(site / "papers/one.txt", "theirs")
    (site / "papers").chmod(0o555)
    code = (
        "import pathlib, sys; from abreast.render.site.folder import replacing\n"
        "for _ in range(2):\n"
        "    with replacing(pathlib.Path(sys.argv[1])) as new: (new / 'index.html').write_text('new')"
    )
    subprocess.run([*as_user, sys.executable, "-c", code, site], check=True)
    assert [(site / name).read_text() for name in ("index.html", "papers/one.txt")] == ["new", "theirs"]
    assert (site / "papers").stat().st_mode & 0o777 == 0o555


def test_ctrl_c_between_two_renames_puts_the_old_site_back_at_once(tmp_path, monkeypatch):
    def half_a_swap(_, site, old):
        site.rename(old)
        raise KeyboardInterrupt

    put(tmp_path / "site", "old")
    monkeypatch.setattr(folder, "_swap", half_a_swap)
    with pytest.raises(KeyboardInterrupt):
        put(tmp_path / "site", "new")
    assert (tmp_path / "site/index.html").read_text() == "old"


@pytest.mark.parametrize("harm", ["rm HEAD", "rm -r objects/pack", ": >config", ": >refs/heads/main.lock"])
def test_a_damaged_mirror_is_mended_and_not_mistaken_for_the_repository_around_it(costed, tmp_path, harm):
    file = Sandbox(tmp_path / "suite", repo=costed.root.as_uri()).root / "asv.conf.json"
    subprocess.run(harm, shell=True, cwd=Project.load(file).repository.root, check=True)
    newest = costed.commit()
    assert Project.load(file).repository.revision("main").commit == newest


def test_the_report_of_an_earlier_run_is_no_edit_to_the_working_tree(costed):
    costed.write({"out.json": "{}"})
    costed.abreast("compare", "--if-affected", "--python", "same", "--json", "out.json")
    assert not store.load(Report, costed.root / "out.json").head.dirty


def test_ctrl_c_during_the_imports_gives_no_traceback():
    code = (
        "import importlib; from abreast.cli.main import main\n"
        "def interrupt(*_): raise KeyboardInterrupt\n"
        "importlib.import_module = interrupt; main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "compare"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
