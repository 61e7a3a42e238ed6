"""What users stored or scripted with a release keeps working. The files under stored/ never change."""

import json
from pathlib import Path

import pytest
import yaml
from public_surface import OUTPUTS, surface
from typer.testing import CliRunner

from abreast import store
from abreast.cli.application import COMMANDS, application
from abreast.cli.history import load_history
from abreast.model import Report, Run
from abreast.project import accepted

STORED = Path(__file__).parent / "stored"
FORMAT_1 = STORED / "format-1"
FIRST_RELEASE = STORED / "release-0.1.0"
each_release = pytest.mark.parametrize(
    "release", sorted(STORED.glob("release-*")), ids=lambda path: path.name
)
RUNS = [file for file in sorted(STORED.rglob("*.run")) if file.name != "torn.run"]


def holds(whole, part):
    """Whether all that was stored is still there. A later version may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == (pytest.approx(part, rel=1e-9, abs=0) if isinstance(part, float) else part)


def sample(command, release=FIRST_RELEASE):
    return json.loads((release / f"{command}.json").read_text())


def abreast(*words):
    return CliRunner().invoke(application(words[:1]), list(map(str, words)), catch_exceptions=False).exit_code


@pytest.mark.parametrize(
    ("kind", "file"),
    [(Report, FORMAT_1 / "comparison.report"), *((Run, file) for file in RUNS)],
)
def test_a_stored_file_opens_whole(kind, file):
    assert holds(store.load(kind, file).model_dump(mode="json"), json.loads(file.read_text()))


def test_a_stored_history_still_gives_its_event(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    history = load_history(FORMAT_1, None)
    [event] = history.events
    assert (len(history.commits), event.commit[:7], event.scope.where) == (4, "159c788", "float16")
    assert event.cases[0].ratio == pytest.approx(1.3)


def test_a_stored_acceptance_still_reads():
    [entry] = accepted._parse((FORMAT_1 / "accepted-slowdowns.toml").read_text(), "stored").values()
    assert (entry.cases, entry.up_to, entry.reason) == (["float16"], 0.4, "More accurate")


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "next.json").write_text('{"format": 2}')
    with pytest.raises(store.NewerFormatError, match=r"next\.json has format 2"):
        store.load(Report, tmp_path / "next.json")


@each_release
@pytest.mark.parametrize("command", OUTPUTS)
def test_released_json_keeps_its_fields_and_values(command, release):
    stored = sample(command, release)
    assert holds(OUTPUTS[command].model_validate(stored).model_dump(mode="json"), stored)


@each_release
def test_released_results_give_the_released_history_json(release, monkeypatch, tmp_path):
    """The results hold a regression, a broken commit, a failed case, a torn file, and the copies for asv."""
    monkeypatch.chdir(tmp_path)
    assert abreast("history", "--results", release / "results", "--json", "now.json") == 0
    now, released = json.loads(Path("now.json").read_text()), sample("history", release)
    for each in (now, released):  # Sentences for people may be reworded.
        [line] = each["lines"]
        assert line["markers"][0].pop("text")
        assert line["latest"]["problems"][0].pop("reason")
        assert each["passed_over"][0].pop("reason")
    assert holds(now, released)


def test_released_flags_arguments_settings_and_json_fields_are_all_still_there():
    released = {line for file in STORED.glob("*/surface.txt") for line in file.read_text().splitlines()}
    now = set(surface())
    assert sorted(released - now) == []
    commands = {line.split()[1] for line in released if line.startswith("abreast ")}
    assert [
        line for line in now - released if line.endswith(" required") and line.split()[1] in commands
    ] == []


def test_the_reusable_workflow_keeps_its_inputs():
    workflow = yaml.safe_load((Path(__file__).parents[2] / ".github/workflows/abreast.yml").read_text())
    inputs = workflow[True]["workflow_call"]["inputs"]  # YAML 1.1 reads `on` as true.
    released = (
        "directory env-dir python-version runs-on shards env compare-args record-args results-branch pages"
    )
    assert set(released.split()) <= inputs.keys()
    assert not any(about.get("required") for about in inputs.values())


@pytest.mark.parametrize(
    ("case", "report", "status"),
    [
        *(({"verdict": verdict}, {}, 0) for verdict in ("unchanged", "faster", "new")),
        ({"verdict": "inconclusive"}, {}, 2),  # The only case, so the run has settled nothing.
        ({"verdict": "slower", "accepted": "More accurate"}, {}, 0),
        ({"verdict": "slower"}, {}, 1),
        ({"verdict": "inconclusive"}, {"strict": True}, 1),
        ({"verdict": "skipped", "head": None}, {}, 2),
        ({"verdict": "unchanged"}, {"error": "the disk is full"}, 2),
        ({"verdict": "failed"}, {}, 3),
        ({"verdict": "wrong"}, {}, 3),
    ],
)
def test_a_comparison_keeps_its_exit_status(case, report, status, tmp_path):
    shard = sample("compare") | report
    shard["cases"][0] |= case
    (tmp_path / "shard.json").write_text(json.dumps(shard))
    assert abreast("merge", tmp_path / "shard.json") == status


@pytest.mark.parametrize(
    ("command", "change", "status"),
    [
        ("bisect", {"result": "found"}, 0),
        ("bisect", {"result": "spread"}, 1),
        ("bisect", {"result": "hidden"}, 1),
        ("bisect", {"result": "error"}, 2),
        ("check", {"cases": [{"benchmark": "b.time_it"}]}, 0),
        ("check", {}, 1),
        ("check", {"cases": [{"benchmark": "b.time_it", "skipped": "no GPU"}]}, 2),
    ],
)
def test_bisect_and_check_keep_their_exit_statuses(command, change, status):
    assert OUTPUTS[command].model_validate(sample(command) | change).exit_status == status


def test_run_exits_with_3_when_a_case_fails(costed):
    costed.write({"demo.py": ""})
    assert costed.abreast("run", "--python", "same").returncode == 3


@pytest.mark.parametrize("command", COMMANDS)
def test_wrong_usage_exits_with_2(command):
    assert abreast(command, "--no-such-flag") == 2
