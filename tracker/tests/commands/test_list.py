"""`abreast list`, and finding a config that is not in the repository's root."""

import json

import pytest
from sandbox import Sandbox

from abreast.errors import NoProjectError
from abreast.project.project import Project

SUITE = """
    def time_sum(n, kind): pass
    time_sum.params = [[1, 20], ["a+b"]]
    time_sum.param_names = ["n", "kind"]
    def track_one(): return 1
"""


def test_list_prints_names_that_select_their_case_from_the_root_of_the_repository(tmp_path):
    box = Sandbox(tmp_path / "project")
    (box.root / "asv.conf.json").unlink()
    config = json.dumps(box.config | {"repo": "..", "benchmark_dir": "suite"})
    box.commit(
        {"asv_bench/asv.conf.json": config, "asv_bench/suite/__init__.py": "", "asv_bench/suite/b.py": SUITE}
    )
    names = ["b.time_sum(n=1, kind=a+b)", "b.time_sum(n=20, kind=a+b)", "b.track_one"]

    done = box.abreast("list", "--python", "same")
    assert (done.returncode, done.stdout.splitlines()) == (0, names)

    box.write({"asv_bench/suite/c.py": "import missing_library"})
    done = box.abreast("list", "--python", "same", "-b", names[1])
    assert (done.returncode, done.stdout.splitlines()) == (2, [names[1]])
    assert "c fails on import: ModuleNotFoundError: No module named 'missing_library'" in done.stderr


def test_a_config_in_a_subfolder_is_taken_only_if_it_is_the_one_least_nested(tmp_path, monkeypatch):
    box = Sandbox(tmp_path / "project")
    config = (box.root / "asv.conf.json").read_text()
    (box.root / "asv.conf.json").unlink()
    box.commit(
        dict.fromkeys(["benchmarks/asv.conf.json", "tests/data/asv.conf.json", ".asv/asv.conf.json"], config)
    )
    monkeypatch.chdir(box.root)
    assert Project.load().file == box.root / "benchmarks/asv.conf.json"

    box.write({"asv_bench/asv.conf.json": config})
    with pytest.raises(
        NoProjectError, match=r"--config:\n  asv_bench/asv.conf.json\n  benchmarks/asv.conf.json$"
    ):
        Project.load()
