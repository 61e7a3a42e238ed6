"""What `abreast run` and `abreast check` share with a comparison: second tries, and results that are kept."""

import json

import pytest
from sandbox import Sandbox

SUITE = """
    import os
    IMPORTER = os.getpid()

    def track_unforked():
        assert os.getpid() == IMPORTER, "forked"
        return 7

    def track_broken():
        raise ValueError(__file__)
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The JSON file of each command, whose output was cut off as `| head` does."""
    box = Sandbox(tmp_path_factory.mktemp("single"))
    box.commit({"benchmarks/b.py": SUITE})
    files = {command: box.root / ".asv" / f"{command}.json" for command in ("run", "check")}
    for command, file in files.items():
        with box.start(command, "--python", "same", "--json", file) as process:
            process.stdout.close()
            process.stderr.read()
    return files


def cases(file):
    return {case["benchmark"]: case for case in json.loads(file.read_text())["cases"]}


@pytest.mark.parametrize("command", ["run", "check"])
def test_the_json_is_written_though_nobody_reads_the_output(files, command):
    assert files[command].is_file()


def test_run_measures_a_case_that_does_not_survive_a_fork(files):
    assert cases(files["run"])["b.track_unforked"]["value"] == 7


def test_run_names_files_as_the_repository_does(files):
    assert cases(files["run"])["b.track_broken"]["reason"] == "ValueError: benchmarks/b.py"


def test_check_tells_a_case_that_does_not_survive_a_fork_from_a_broken_one(files):
    found = cases(files["check"])
    assert found["b.track_unforked"]["findings"] == []
    assert [finding["kind"] for finding in found["b.track_broken"]["findings"]] == ["error"]
