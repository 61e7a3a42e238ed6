"""The history on real repositories: merges, branches, and asv's settings for regressions."""

import contextlib
import json

import pytest
from histories import Recorder, step, write_asv
from sandbox import Sandbox
from site_history import commits, publish, text
from typer.testing import CliRunner

from abreast.cli.application import application
from abreast.cli.history import load_history
from abreast.errors import AbreastError
from abreast.model import Benchmark, Case
from abreast.render import event_words
from abreast.render.site import links

LEVELS = [
    (Case(benchmark="a.time_x", params={"kind": "'small'"}), step(6, 2, 1.2)),
    (Case(benchmark="a.time_x", params={"kind": "'large'"}), step(6, 4, 1.5)),
]


def project(root, **config):
    box = Sandbox(root, **config)
    box.hashes = [revision.commit for revision in commits(box, [f"Change {index}" for index in range(6)])]
    box.results, box.config = root / ".asv/results", root / "asv.conf.json"
    box.git("tag", "v1", box.hashes[2])
    Recorder(box.results, LEVELS, box.hashes).record(about=Benchmark(pretty_name="Solving <it>"))
    return box


def abreast(box, *args):
    with contextlib.chdir(box.root):
        return CliRunner().invoke(application(args[:1]), args, catch_exceptions=False)


def kinds(history):
    return {event.worst.params["kind"].strip("'") for event in history.events}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"regressions_thresholds": {r"a\.time_x\('small'\)@main": 0.3}}, {"large"}),
        ({"regressions_thresholds": {".*": 0.1, "a": 0.6}}, set()),
        ({"regressions_thresholds": {"time_x": 0.6, ".*@other": 0.6}}, {"small", "large"}),
        ({"regressions_first_commits": {"a": "v1"}}, {"large"}),
        ({"regressions_first_commits": {"a": "v1~1", ".*large": None}}, {"small"}),
        ({"regressions_first_commits": {"a": "no-such-tag"}}, {"small", "large"}),
    ],
)
def test_asvs_settings_for_regressions_keep_their_meaning(tmp_path, config, expected):
    assert kinds(load_history(None, project(tmp_path, **config).config)) == expected


def test_a_threshold_below_the_default_finds_a_smaller_step(tmp_path):
    box = project(tmp_path, regressions_thresholds={"b": 0.01})
    for index, commit in enumerate(box.hashes):
        value = 1.02 if index >= 3 else 1.0
        write_asv(tmp_path / "plain", index, {"b.time_x": value, "c.time_x": value}, commit=commit)
    assert [
        case.name for event in load_history(tmp_path / "plain", box.config).events for case in event.cases
    ] == ["b.time_x"]


@pytest.mark.parametrize("setting", [{"(": 0.1}, {"a": "large"}, ["a"]])
def test_a_bad_setting_is_named(tmp_path, setting):
    with pytest.raises(AbreastError, match=r"asv\.conf\.json: regressions_thresholds"):
        load_history(None, project(tmp_path, regressions_thresholds=setting).config)


def test_b_selects_by_name_or_pretty_name_and_says_so(tmp_path):
    box = project(tmp_path)
    assert kinds(load_history(None, box.config, ["a.time_x(kind=small)"])) == {"small"}
    printed = abreast(box, "history", "-b", "^Solving.*large").output
    assert printed.startswith("main: 1 open regression, among the 1 case selected\nWorst: Solving <it> +")
    with pytest.raises(AbreastError, match="no case in the results matches 'nothing'"):
        load_history(None, box.config, ["nothing"])


def test_every_configured_branch_has_its_verdict_and_its_site(tmp_path):
    box = project(tmp_path, branches=["release/1", "main", "gone"])
    box.git("branch", "release/1", box.hashes[3])
    printed = abreast(box, "history", "--json", "out.json").output
    assert printed.index("release/1: 1 open regression") < printed.index("main: 2 open regressions")
    assert "The branch gone was not found" in printed
    content = json.loads((tmp_path / "out.json").read_text())
    assert (content["off_branch"], [other["branch"] for other in content["other_branches"]]) == (0, ["main"])
    publish(box)
    site = tmp_path / ".asv/html"
    assert "main: 2 open regressions" in text(site / "index.html")
    assert f'href="{links.branch("main")}index.html"' in (site / "index.html").read_text(encoding="utf-8")
    assert "main: 2 open regressions Worst:" in text(site / links.branch("main") / "index.html")
    assert "Solving <it>" in text(site / links.benchmark("a.time_x"))


def test_merged_commits_come_before_their_merge_and_can_be_accepted(tmp_path):
    box = Sandbox(tmp_path)
    before = [box.commit(message=f"Main {index}") for index in range(2)]
    box.git("switch", "--create", "feature")
    merged = [box.commit(message=f"Feature {index}") for index in range(4)]
    box.git("switch", "main")
    before += [box.commit(message=f"Main {index}") for index in range(2, 4)]
    box.git("merge", "--no-ff", "--no-edit", "feature")
    merge = box.git("rev-parse", "HEAD").strip()
    for index, commit in enumerate([*merged, *before]):  # By date, the merged commits would come first.
        write_asv(
            tmp_path / ".asv/results", index, {"a.time_x": 2.7 if commit in merged else 1.0}, commit=commit
        )
    history = load_history(None, tmp_path / "asv.conf.json")
    [event] = history.events
    assert ([commit.hash for commit in history.commits], history.off_branch) == ([*before, *merged], 0)
    assert (event.commit, event.first_parent_bounds) == (merged[0], (before[-1], merge))
    [command] = event_words.accept(event)
    assert abreast(box, *command.text.split()[1:-1], "Intended").exit_code == 0
    assert [event.status for event in load_history(None, tmp_path / "asv.conf.json").events] == ["accepted"]
