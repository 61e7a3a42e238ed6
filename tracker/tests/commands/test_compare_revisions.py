"""Which code each side runs."""

import importlib.metadata
import json
import sys

import pytest
from sandbox import QUICK_BUILD, Sandbox

from abreast.errors import AbreastError
from abreast.project import revisions
from abreast.project.project import Project

PACKAGE = """
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"
    [project]
    name = "demo"
    version = "1"
    dependencies = []
    [tool.setuptools]
    py-modules = ["demo"]
"""


def choose(box, base=None, head=None):
    return revisions.choose(Project.load(box.root / "asv.conf.json"), base, head)


def configure(box, drop=(), **keys):
    config = {key: value for key, value in {**box.config, **keys}.items() if key not in drop}
    return {"asv.conf.json": json.dumps(config)}


@pytest.mark.parametrize("arguments", [(), ("main", "HEAD")])
def test_a_branch_is_not_blamed_for_what_main_gained(costed, arguments):
    fork = costed.git("rev-parse", "HEAD")
    costed.commit({"demo.py": "COST = 5"})
    costed.git("checkout", "--quiet", "-b", "topic", fork)
    costed.commit({"other.py": ""})
    done, cases = costed.compare(*arguments)
    assert (done.returncode, cases["b.track_cost"].verdict, done.report.base.commit) == (0, "unchanged", fork)
    assert "merge-base" in done.stdout


def test_edits_and_untracked_files_are_measured_and_labelled(costed):
    costed.write({"demo.py": "COST = 20", "benchmarks/untracked.py": "def track_it(): return 1"})
    before = costed.git("status", "--porcelain")
    done, cases = costed.compare()
    assert (done.returncode, cases["b.track_cost"].ratio) == (1, pytest.approx(2))
    assert "untracked.track_it" in cases
    assert "+edits (working tree)" in done.stdout
    assert costed.git("status", "--porcelain") == before


def test_with_a_head_a_note_says_that_edits_are_left_out(costed):
    costed.write({"demo.py": "COST = 20", "benchmarks/b.py": "broken"})
    done, cases = costed.compare("main", "HEAD")
    assert (done.returncode, cases["b.track_cost"].head) == (0, 10)
    assert "not measured" in done.stdout
    assert "noise check" in done.stdout


def test_a_deleted_file_and_a_new_one_are_in_the_working_tree(costed):
    (costed.root / "demo.py").unlink()
    costed.write({"demo/__init__.py": "", ".asv/env/junk": ""})
    choice = choose(costed)
    repository = Project.load(costed.root / "asv.conf.json").repository
    assert repository.changed_files(choice.base, choice.head) == [
        "demo.py",
        "demo/__init__.py",
    ]


def test_a_copy_on_the_import_path_does_not_replace_the_builds(costed):
    hack = "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parents[1]))"
    costed.commit({"benchmarks/__init__.py": hack})
    costed.write({"demo.py": "COST = 20"})
    paths = dict.fromkeys(["PYTHONPATH", "ASV_PYTHONPATH"], str(costed.root))
    assert costed.compare(env=paths)[1]["b.track_cost"].verdict == "slower"


@pytest.mark.parametrize(
    ("install", "message"),
    [
        ([], "installed nothing"),
        (
            [
                QUICK_BUILD["install_command"][0].replace(
                    "get_path('purelib')", "get_path('purelib') + '/other.py'"
                )
            ],
            "not from the revision's own build",
        ),
    ],
)
def test_the_run_stops_when_a_side_cannot_run_its_own_build(costed, install, message):
    costed.commit(configure(costed, install_command=install))
    done, _ = costed.compare(env={"ASV_PYTHONPATH": str(costed.root)})
    assert done.returncode == 2
    assert message in done.stderr


def clone(box, *options):
    box.git("checkout", "--quiet", "-b", "topic")
    box.commit({"demo.py": "COST = 20"})
    box.git("clone", "--quiet", *options, box.root.as_uri(), "../clone")
    copy = Sandbox.at(box.root.parent / "clone")
    copy.git("checkout", "--quiet", "--detach")
    return copy


def test_a_detached_shallow_clone_uses_the_remote_branch(costed):
    copy = clone(costed, "--depth=2", "--no-single-branch")
    copy.write({"demo.py": "COST = 30"})
    assert copy.compare()[1]["b.track_cost"].ratio == pytest.approx(3)


@pytest.mark.parametrize("options", [["--depth=1"], ["--depth=1", "--no-single-branch"]])
def test_missing_history_names_the_command_that_fetches_it(costed, options):
    with pytest.raises(AbreastError, match=r"(?s)shallow.*git fetch --unshallow"):
        choose(clone(costed, *options))


def test_a_head_that_does_not_build_shows_the_end_of_the_log(costed):
    costed.write({"demo.py": "def broken("})
    done, _ = costed.compare()
    assert done.returncode == 2
    assert "SyntaxError" in done.stderr
    log = costed.root / done.report.error.rpartition("The whole log is in ")[2]
    assert "py_compile" in log.read_text()


def test_builds_are_cached_by_content_and_a_damaged_one_is_made_again(costed):
    assert "Building" in costed.compare()[0].stderr
    costed.commit(message="Empty")
    assert "Building" not in costed.compare()[0].stderr
    next(costed.root.glob(".asv/env/abreast/builds/*/env/lib/*/site-packages/demo.py")).write_text("")
    assert costed.compare()[1]["b.track_cost"].head == 10


def test_a_change_to_the_docs_alone_is_not_measured(costed):
    costed.write({"README.md": "Words"})
    done, _ = costed.compare("--if-affected")
    assert (done.returncode, done.report.unaffected) == (0, True)
    assert not (costed.root / ".asv/env/abreast/builds").exists()
    costed.write({"benchmarks/input.md": "Data"})
    assert not costed.compare("--if-affected")[0].report.unaffected


@pytest.mark.parametrize(
    "commands", [{}, {"build_command": [], "install_command": ["pip install --no-build-isolation -e ."]}]
)
def test_real_installs_leave_this_interpreter_as_it_was(costed, commands):
    costed.commit(
        {
            "pyproject.toml": PACKAGE,
            "asv.conf.json": json.dumps(
                {k: v for k, v in costed.config.items() if k not in QUICK_BUILD} | commands
            ),
        }
    )
    costed.write({"demo.py": "COST = 20"})
    assert costed.compare()[1]["b.track_cost"].verdict == "slower"
    assert not list(
        Project.load(costed.root / "asv.conf.json").path(sys.prefix).glob("lib/*/site-packages/*demo*")
    )


def test_each_side_gets_its_own_dependencies_and_variables_in_asvs_environment(costed):
    suite = """
        import os, six
        def track_six(): return int(six.__version__.split(".")[1])
        def track_var(): return int(os.environ["COST"])
    """

    def needing(six, cost):
        config = configure(costed, drop=QUICK_BUILD, matrix={"env_nobuild": {"COST": cost}})
        return {"pyproject.toml": PACKAGE.replace("[]", f'["six=={six}"]'), **config}

    costed.commit({"benchmarks/b.py": suite, **needing("1.16.0", "1")})
    costed.write(needing("1.17.0", "2"))
    done, cases = costed.compare(python=None)
    assert [(case.base, case.head) for case in cases.values()] == [(16, 17), (1, 2)]
    assert "six 1.16.0 -> 1.17.0" in done.stdout


def test_a_repository_given_by_url_is_measured_with_the_benchmarks_beside_the_config(costed, tmp_path):
    suite = Sandbox(tmp_path / "suite", repo=costed.root.as_uri())
    suite.write({"benchmarks/mine.py": "import demo\ndef track_it(): return demo.COST"})
    costed.commit({"demo.py": "COST = 20"})
    assert suite.compare("main~", "main")[1]["mine.track_it"].verdict == "slower"


def test_a_stale_local_branch_does_not_blame_the_head_for_its_remotes_change(costed):
    costed.git("checkout", "--quiet", "-b", "topic")
    upstream = costed.commit({"demo.py": "COST = 20"})
    costed.git("update-ref", "refs/remotes/origin/main", upstream)
    costed.commit({"other.py": ""})
    choice = choose(costed)
    assert choice.base.commit == upstream
    assert "behind its remote" in choice.notes[0]


def test_a_package_inside_a_namespace_comes_from_the_build_too(costed):
    copy = "import shutil, sysconfig; shutil.copytree('ns', sysconfig.get_path('purelib') + '/ns')"
    suite = f"import sys\nsys.path.insert(0, {str(costed.root)!r})\nimport ns.lib\ndef track_it(): return ns.lib.COST"
    config = configure(costed, install_command=[f'python -c "{copy}"'])
    costed.commit({"ns/lib/__init__.py": "COST = 1", "benchmarks/b.py": suite, **config})
    costed.write({"ns/lib/__init__.py": "COST = 10"})
    assert costed.compare()[1]["b.track_it"].verdict == "slower"


def test_a_version_that_the_environment_already_has_is_still_installed(costed):
    name, version = "json5", importlib.metadata.version("json5")  # Any package that is installed here.
    config = configure(
        costed, drop=["build_command"], install_command=["pip install --no-index {wheel_file}"]
    )
    costed.commit(
        {"pyproject.toml": PACKAGE.replace('"demo"', f'"{name}"', 1).replace('"1"', f'"{version}"'), **config}
    )
    assert costed.compare()[1]["b.track_cost"].head == 10
