"""How a pytest project is found and configured, and what is said when it cannot be measured."""

from pathlib import Path

import pytest
from pytest_sandbox import PYPROJECT, PytestSandbox

from abreast.errors import AbreastError
from abreast.project.project import Project
from abreast.suites.pytest import listing, requirements

LISTS = """
[project.optional-dependencies]
Fast_IO = ["orjson>=3"]
test = ["demo[fast-io,test]", "hypothesis"]
[dependency-groups]
shared = ["faker"]
benchmarks = [{include-group = "shared"}, "pytest-codspeed"]
dev = ["tox"]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    box = PytestSandbox(tmp_path / "demo")
    monkeypatch.chdir(box.root)

    def load(more, *paths):
        box.write({"pyproject.toml": PYPROJECT + more})
        return Project.load(None, [Path(path) for path in paths])

    return load


def test_settings_read_the_same_however_the_file_was_saved(load):
    clean = load(
        '[tool.abreast]\npytest = ["tests/bench"]\nthreshold = 5\nbranches = ["trunk"]\ntest_dependencies = ["a"]'
    )
    text = (
        PYPROJECT
        + '[tool.Abreast]\nPytest = "./tests/bench/"\nthreshold = "5 %"\nbranches = "trunk"\ntest-dependencies = "a"'
    )
    clean.file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    saved = Project.load()
    assert (saved.config, saved.tests) == (clean.config, clean.tests)
    assert (saved.tests.paths, saved.settings.threshold, saved.branch) == (["tests/bench"], 0.05, "trunk")


def test_the_option_replaces_the_setting_and_is_relative_to_the_current_folder(load, monkeypatch):
    root = load('[tool.abreast]\npytest = ["tests"]').file.parent
    monkeypatch.chdir(root / "demo")
    assert Project.load(None, [Path("../bench")]).tests.paths == ["bench"]


def test_an_asv_config_is_used_unless_pytest_is_asked_for(load):
    Path("asv.conf.json").write_text('{"version": 1, "repo": "."}')
    assert load('[tool.abreast]\npytest = ["tests"]').tests is None
    assert Project.load(Path("pyproject.toml")).tests.paths == ["tests"]
    with pytest.raises(AbreastError, match="--pytest cannot be used with the asv config"):
        Project.load(Path("asv.conf.json"), [Path("tests")])


def test_the_history_is_found_after_a_command_that_was_given_the_option(load):
    assert load("", "tests").results == Project.load().results == Path.cwd() / ".abreast/results"


@pytest.mark.parametrize(
    ("more", "paths", "message"),
    [
        (LISTS, [], "it uses pytest-codspeed.\nName its benchmarks with `--pytest PATH`"),
        ("", [], "no asv.conf.json"),
        ("[tool.abreast]\npytests = []", [], "no setting 'pytests'; did you mean 'pytest'"),
        ("[tool.abreast]\npytest = 3", [], "pytest: Input should be a valid list"),
        ("[tool.abreast]\nthreshold = 'much'", [], "threshold: 'much' is not a percentage"),
        ("[tool]\nabreast = 3", ["tests"], "must be a table"),
        ("[tool.abreast]\npytest = tests", [], "is not valid TOML: .* line 11"),
        ("[tool.abreast]\npytest = '../other'", [], "is outside the project"),
        ("", ["tests/b.py::test_x"], "choose the test with -b"),
    ],
)
def test_a_mistake_is_named(load, more, paths, message):
    with pytest.raises(AbreastError, match=message):
        load(more, *paths)


@pytest.mark.parametrize(
    ("lists", "names", "wanted"),
    [
        (LISTS, None, ["faker", "hypothesis", "orjson>=3", "pytest", "pytest-codspeed"]),
        (LISTS, ["dev", "needs.txt"], ["pytest", "tox", "-r", "needs.txt"]),
        ('[dependency-groups]\ndev = ["tox"]\ndocs = ["sphinx"]', None, ["pytest", "tox"]),
        (
            '[tool.poetry.group.test.dependencies]\na = "^1"\nb = {extras = ["c"]}',
            None,
            ["a", "b[c]", "pytest"],
        ),
    ],
)
def test_the_test_dependencies_leave_out_the_project_itself(load, lists, names, wanted):
    assert requirements.for_tests(load(lists, "tests"), names) == wanted


def test_an_unknown_group_is_refused_with_those_that_there_are(load):
    with pytest.raises(
        AbreastError, match=r"no dependency group or extra 'tests'\. It has: shared, benchmarks"
    ):
        requirements.for_tests(load(LISTS, "tests"), ["tests"])


@pytest.mark.parametrize(
    "rows", [[{"n": "1"}, {"n": "1"}], [{"a": str(i), "b": str(i), "c": str(i)} for i in range(30)]]
)
def test_the_id_names_cases_whose_parameters_repeat_or_make_too_large_a_grid(rows):
    common = {"benchmark": "b.py::test", "source": "", "has_teardown": False}
    tests = [
        {**common, "nodeid": f"b.py::test[x{i}]", "id": f"x{i}", "params": row} for i, row in enumerate(rows)
    ]
    found = listing.list_cases(["b.py"], lambda *_: {"tests": tests, "broken": {}}, 60, "")
    assert list(found.specs) == [f"b.py::test(id=x{i})" for i in range(len(rows))]


def test_what_cannot_be_measured_ends_with_status_2_and_the_cause(tmp_path):
    box = PytestSandbox(tmp_path / "demo", '[dependency-groups]\ntest = ["absent-library"]')
    box.commit(
        {
            "plain/test_a.py": "def test_a(): pass",
            "typo/test_a.py": "def test_a(benchmark:",
            "needs/conftest.py": "import absent_library",
            "needs/test_a.py": "def test_a(benchmark): benchmark(int)",
        }
    )
    for path, python, message in [
        ("nowhere", "same", "nowhere does not exist"),
        ("plain", "same", "a benchmark is a test that has the `benchmark` fixture or marker"),
        ("typo", "same", "SyntaxError"),
        ("needs", "same", "No module named 'absent_library'. If it is a test dependency, install it"),
        ("plain", None, "No matching distribution found for absent-library"),
    ]:
        done, _ = box.compare("--pytest", path, python=python, env={"PIP_NO_INDEX": "1"})
        assert done.returncode == 2 and message in done.stdout + done.stderr
        assert "_pytest" not in done.stdout
