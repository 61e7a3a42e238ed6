"""However a command ends badly, it does not exit with 1, which means "slower", or leave an old result."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from abreast import store
from abreast.cli import application, main
from abreast.model import Report

RESULTS = Path(__file__).parents[1] / "stored/release-0.1.0/results"


def ending(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["abreast", *map(str, arguments)])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as end:
        main.main()
    return end.value.code


@pytest.mark.parametrize(("error", "status"), [(KeyError("bug"), 2), (KeyboardInterrupt(), 130)])
@pytest.mark.parametrize("joined", [False, True])
def test_a_crash_or_ctrl_c_at_the_start_leaves_no_earlier_result(
    monkeypatch, tmp_path, error, status, joined
):
    def fail(_):
        raise error

    old = tmp_path / "old.json"
    old.write_text("{}")
    monkeypatch.setattr(application, "run", fail)
    assert ending(monkeypatch, "compare", *([f"--json={old}"] if joined else ["--json", old])) == status
    assert not old.exists()


def test_a_file_that_is_also_an_input_is_kept(monkeypatch, tmp_path):
    file = tmp_path / "a.json"
    file.write_text((RESULTS.parent / "compare.json").read_text())
    ending(monkeypatch, "merge", file, "--json", file)
    assert store.load(Report, file).cases


def test_a_crash_during_a_comparison_is_in_its_report(monkeypatch, costed, tmp_path):
    monkeypatch.chdir(costed.root)
    monkeypatch.setattr("abreast.project.revisions.choose", lambda *_, **__: next(iter(())))
    assert ending(monkeypatch, "compare", "--json", tmp_path / "r.json") == 2
    assert "abreast itself failed, with StopIteration" in store.load(Report, tmp_path / "r.json").error


def test_deleting_the_cache_during_a_run_is_not_a_verdict_on_the_code(costed):
    suite = f"""
        import demo, shutil
        def track_a():
            shutil.rmtree({str(costed.root / ".asv")!r}, ignore_errors=True)
            return demo.COST
    """
    costed.commit({"benchmarks/b.py": suite})
    costed.write({"demo.py": "COST = 10.0"})
    done, _ = costed.compare()
    assert (done.returncode, "was deleted" in done.stderr) == (2, True)


def test_output_that_is_not_utf_8_is_no_crash(costed):
    costed.commit({"benchmarks/b.py": "def track_é(): return 1"}, message="日本語")
    done = costed.abreast("run", "--python", "same", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, r"track_\xe9" in done.stdout) == (0, True)


def test_a_reader_that_has_gone_is_not_a_slowdown(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "abreast", "history", "--results", RESULTS]
    assert subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.DEVNULL).returncode == 2
    os.close(writer)
