"""What users stored or scripted with a release keeps working. The files under stored/ never change."""

import json
from pathlib import Path

import pytest
import typer

from abreast import accepted, store
from abreast.cli.history import load_history
from abreast.cli.main import application
from abreast.model import Report, Run

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"

MEASURING = "--bench -b --python --config"
FLAGS = {
    "compare": f"{MEASURING} --threshold --budget --shard --strict --if-affected --explain --all --json --markdown",
    "merge": "--all --json --markdown",
    "run": f"{MEASURING} --ratio --over --json",
    "record": f"{MEASURING} --last --label --threshold --budget --explain --results",
    "history": "--results --config --all --json",
    "publish": "--results --config --output",
    "explain": f"{MEASURING} --budget --json --html",
    "bisect": f"{MEASURING} --threshold --budget --json",
    "check": f"{MEASURING} --budget --json",
    "accept": "--up-to --reason --commit",
    "comment": "",
    "deepen": "",
    "pull-results": "--branch",
    "push-results": "--branch",
}


def holds(whole, part):
    """Whether all that was stored is still there. A later version may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize(
    ("kind", "file"),
    [(Report, FORMAT_1 / "comparison.report"), *((Run, file) for file in store.run_files(FORMAT_1))],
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


@pytest.mark.parametrize("command", FLAGS)
def test_released_commands_keep_their_flags(command):
    parameters = typer.main.get_command(application([command])).commands[command].params
    assert set(FLAGS[command].split()) <= {flag for parameter in parameters for flag in parameter.opts}
