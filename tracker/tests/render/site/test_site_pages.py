"""What the pages, the feed, the badge and the CSV files say."""

import csv
import dataclasses
import html
import json
import re
import shlex
import tarfile
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
import site_history as made
from histories import Recorder
from sandbox import Sandbox
from site_history import CONV, POOL, RELU, SLOWED, contents, publish, small, text
from typer.testing import CliRunner

from abreast import case_names
from abreast.cli.application import application
from abreast.cli.history import load_history
from abreast.errors import AbreastError
from abreast.model import Benchmark, Case, Outcome, Verdict
from abreast.render.health import health
from abreast.render.history_text import history_text
from abreast.render.site import links
from abreast.render.site.pages import write_site

ATOM = {"": "http://www.w3.org/2005/Atom"}
DATA = Path(__file__).parents[5] / "shared/data/asv"


def commands(page):
    found = re.findall(r'<code tabindex="0">(abreast .*?)</code>', page.read_text(encoding="utf-8"))
    return [shlex.split(html.unescape(command)) for command in found]


def rows(site, benchmark):
    with (site / links.csv(benchmark)).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def broken_links(site):
    return [
        (page.name, address)
        for page in site.rglob("*.html")
        for address in re.findall(r'(?:href|src|action)="([^"]*)"', page.read_text(encoding="utf-8"))
        if not address.startswith(made.COMMIT_URL) and not (page.parent / urlsplit(address).path).is_file()
    ]


def test_the_verdict_comes_first_and_one_cause_is_one_entry(box):
    page = text(box.site / "index.html")
    assert (
        page.index("main: 1 open regression") < page.index(f"% in {CONV}") < page.index("39 of 39 cases ran")
    )
    assert page.count("Open regression") == 1
    assert f"float16, channels >= 64 At {box.hashes[SLOWED][:7]} Accumulate float16 in float32" in page
    assert re.search(r"\+3[456]% \+3\d% to \+3\d% \S+ [mu]s → \S+ [mu]s", page)
    assert "+900 us aten::_to_copy conv/plan.py:41" in page


def test_the_table_shows_the_one_slow_dtype_since_the_last_tag(box):
    page = text(box.site / "benchmarks.html")
    assert "Since v1.0" in page
    assert re.search(r"36 cases; shown: dtype=float16, channels=(64|128), size=\d+", page)


def test_a_fixed_slowdown_is_recovered_with_both_commits(box):
    slowed, fixed = box.hashes[made.POOL_SLOWED][:7], box.hashes[made.POOL_FIXED][:7]
    told = f"{POOL} At {slowed} Check indices Recovered after 6 commits, at {fixed} Check once"
    assert told in text(box.site / "index.html")


def test_a_new_runner_is_a_marker_and_no_event(box):
    commit = box.hashes[made.NEW_RUNNER][:7]
    assert f"Runner {commit} EPYC 7763 -> Xeon 8370C" in text(box.site / "index.html")
    assert commit not in text(box.site / "events.html")


def test_the_reproduce_command_selects_exactly_the_cases_that_moved(box):
    command = commands(box.site / "index.html")[0]
    assert command[:4] == ["abreast", "compare", box.hashes[SLOWED - 1][:10], box.hashes[SLOWED][:10]]
    cases = [series.case for series in load_history(None, box.root / "asv.conf.json").lines[0].series]
    picked = case_names.select(cases, command[5::2])
    assert len(picked) == 6
    assert {(c.params["dtype"], c.params["channels"]) for c in picked} == {
        ("'float16'", "64"),
        ("'float16'", "128"),
    }


def test_the_accept_commands_accept_their_cases_and_the_reason_reaches_the_feed(tmp_path, monkeypatch):
    def truth(name, params, index):
        return 1.0 if index < 2 else 3.0 if params["n"] == "3" else 1.2

    def feed():
        entry = ElementTree.parse(box.site / "feed.xml").find("entry", ATOM)
        return [entry.findtext(tag, None, ATOM) for tag in ("id", "title", "summary")]

    box = made.project(tmp_path, 3, benchmarks={POOL: Benchmark(params={"n": ["1", "2", "3"]})}, truth=truth)
    publish(box)
    first_id, title, _ = feed()
    assert re.match(rf"Open regression: {POOL} \+(19|20)\d%", title)
    [page] = (box.site / "events").iterdir()
    worst, rest = (command for command in commands(page) if command[1] == "accept")
    assert (worst[2:-6], rest[-4:]) == ([f"{POOL}(n=3)"], ["--up-to", "25%", "--reason", "..."])
    monkeypatch.chdir(box.root)
    for command, expected in [(worst, rf"Open regression: {POOL} \+[12]\d%"), (rest, "Accepted regression")]:
        assert (
            CliRunner().invoke(application(["accept"]), [*command[1:-1], "Accuracy <matters>"]).exit_code == 0
        )
        assert box.abreast("publish").returncode == 0  # A new process, since each reads the acceptances once.
        assert re.match(expected, feed()[1])
    assert feed()[0] != first_id
    assert "Accepted: Accuracy <matters>" in feed()[2]
    assert "main: no open regression" in text(box.site / "index.html")
    assert "Accepted: Accuracy <matters>" in text(box.site / "index.html")


def test_the_reproduce_command_of_a_page_runs(tmp_path):
    box = Sandbox(tmp_path)
    suite = "def track_size(kind):\n    return demo.SIZE\n\ntrack_size.params = [\"it's\", 'other']\n"
    hashes = [
        box.commit({"demo.py": f"SIZE = {size}\n", "benchmarks/b.py": f"import demo\n{suite}"})
        for size in (1, 2)
    ]
    case = Case(benchmark="b.track_size", params={"param1": '"it\'s"'})
    Recorder(tmp_path / ".asv/results", [(case, [1, 2])], hashes).record()
    publish(box)
    done = box.abreast(
        *commands(tmp_path / ".asv/html/index.html")[0][1:], "--python", "same", "--json", "out.json"
    )
    assert done.returncode == 1, done.stderr
    assert [(c["params"], c["ratio"]) for c in json.loads((tmp_path / "out.json").read_text())["cases"]] == [
        (case.params, 2)
    ]


def test_creep_is_one_entry(tmp_path):
    box = small(tmp_path, 41, truth=lambda name, params, index: 1.01**index)
    publish(box)
    page = text(box.site / "index.html")
    assert "main: 1 open regression" in page
    assert re.search(r"Open creep .* Over \d\d commits", page)


@pytest.mark.parametrize(
    ("verdict", "said"), [(Verdict.FAILED, "1 case failed"), (Verdict.SKIPPED, "nothing was measured")]
)
def test_a_case_that_did_not_run_is_never_a_clean_verdict(tmp_path, verdict, said):
    missing = Outcome(verdict=verdict, reason="out of memory")
    box = small(tmp_path, truth=lambda name, params, index: missing if index == 2 else 1.0)
    publish(box)
    assert f"main: {said}" in text(box.site / "index.html")
    assert "out of memory" in text(box.site / "index.html")
    assert said in text(box.site / "badge.svg")


def test_commits_that_left_the_branch_are_counted_and_not_drawn(tmp_path):
    box = small(tmp_path, 5)
    box.git("update-ref", "refs/heads/main", box.hashes[2])
    publish(box)
    assert "not on the branch: 2 measured commits" in text(box.site / "index.html")
    assert [row["commit"] for row in rows(box.site, RELU)] == box.hashes[:3]


def test_the_feed_is_atom_and_its_entries_keep_their_ids(box, tmp_path):
    publish(box, "--output", tmp_path / "again")
    first, second = (
        ElementTree.parse(site / "feed.xml").findall("entry", ATOM) for site in (box.site, tmp_path / "again")
    )
    ids = [entry.findtext("id", None, ATOM) for entry in first]
    assert len(set(ids)) == 3
    assert ids == [entry.findtext("id", None, ATOM) for entry in second]
    assert first[0].findtext("title", None, ATOM).startswith(f"Open regression: {CONV} +3")
    assert "Accumulate float16" in text(box.site / first[0].find("link", ATOM).get("href"))


def test_each_project_has_its_own_feed_and_a_url_makes_its_links_absolute(box, tmp_path):
    other = small(tmp_path / "other", subjects={0: "Another project of the same name"})
    publish(other)
    publish(
        box, "--output", tmp_path / "hosted", "--url", "https://example.com/bench", "--title", "Fast & Co"
    )
    feeds = [ElementTree.parse(site / "feed.xml") for site in (box.site, other.site, tmp_path / "hosted")]
    assert feeds[0].findtext("id", None, ATOM) != feeds[1].findtext("id", None, ATOM)
    assert feeds[2].findtext("title", None, ATOM).startswith("Fast & Co")
    hrefs = [link.get("href") for link in feeds[2].iterfind(".//link", ATOM) if link.get("rel") != "related"]
    assert len(hrefs) == 5
    assert all(
        (tmp_path / "hosted" / href.removeprefix("https://example.com/bench/")).is_file() for href in hrefs
    )
    assert all(href.startswith("https://") for href in hrefs)
    with pytest.raises(AbreastError, match="--url must be the site's web address"):
        publish(box, "--url", "example.com")


def test_the_badge_agrees_with_the_verdict(box):
    assert ElementTree.parse(box.site / "badge.svg").getroot().get("aria-label").endswith("1 open regression")


def test_csv_holds_every_measurement_beside_its_level(box):
    assert len(rows(box.site, CONV)) == 36 * made.LENGTH
    before, after = rows(box.site, RELU)[made.NEW_RUNNER - 1 : made.NEW_RUNNER + 1]
    assert float(after["measured"]) / float(before["measured"]) == pytest.approx(1.18, rel=0.02)
    assert float(after["level"]) / float(before["level"]) == pytest.approx(1, rel=0.02)


def test_every_link_is_relative_and_leads_to_a_file(box):
    assert broken_links(box.site) == []
    assert "MIT" in (box.site / "static/uplot/LICENSE").read_text()


def test_users_text_stays_text(tmp_path):
    box = made.hostile(tmp_path / "project")
    publish(box)
    for page in box.site.rglob("*.html"):
        assert not re.search(r'<img src=x|href="javascript:|<b>', page.read_text(encoding="utf-8")), page
    assert made.HOSTILE[:-2] in text(box.site / "index.html")
    assert made.HOSTILE[:-2] in ElementTree.parse(box.site / "feed.xml").findtext("entry/summary", None, ATOM)
    assert {row["<b>"] for row in rows(box.site, f"../{made.HOSTILE}")} >= {"'=1+1", "-1"}
    assert broken_links(box.site) == []


def test_host_names_in_asv_results_are_not_published(tmp_path):
    box, host = small(tmp_path), "ada-laptop.corp"
    folder = tmp_path / "plain" / host
    folder.mkdir(parents=True)
    machine = {"machine": host, "cpu": "Apple M3", "num_cpu": "8"}
    (folder / "machine.json").write_text(json.dumps({**machine, "version": 1}))
    for index, commit in enumerate(box.hashes):
        result = {"version": 2, "commit_hash": commit, "date": index, "env_name": "py", "params": machine}
        result |= {"result_columns": ["result", "params"], "results": {RELU: [[1.0], []]}}
        (folder / f"{commit[:8]}-py.json").write_text(json.dumps(result))
    publish(box, "--results", folder.parent)
    assert "Apple M3" in text(box.site / "index.html")
    assert not [path for path, data in contents(box.site).items() if "ada-laptop" in f"{path} {data}"]


def test_the_first_page_stays_small_with_many_events_and_long_texts(tmp_path):
    benchmarks = {f"m{i}.time_{'x' * 300}": Benchmark(params={"n": ["1", "2"]}) for i in range(120)}
    box = made.project(
        tmp_path / "project",
        4,
        dict.fromkeys(range(4), "<" * 5000),
        benchmarks=benchmarks,
        truth=lambda name, params, index: 2.0 if index >= 2 and int(name[1:].split(".")[0]) < 50 else 1.0,
    )
    history = load_history(None, box.root / "asv.conf.json")
    events = [*history.events]
    events += [dataclasses.replace(events[0], cases=events[0].cases[:1])] * 160
    write_site(dataclasses.replace(history, events=events), tmp_path / "site")
    page = (tmp_path / "site/index.html").read_text(encoding="utf-8")
    loaded = [tmp_path / "site" / name for name in re.findall(r'(?:src|href)="([^"?]*)\?', page)]
    assert len(page.encode()) + sum(path.stat().st_size for path in loaded) < 250_000
    assert f"{len(events) - 8} more" in page
    listed = text(tmp_path / "site/events.html").count("Open regression")
    assert listed == len(events) > 150


@pytest.mark.skipif(not DATA.exists(), reason="the public asv results are not beside the repository")
def test_real_results_with_nulls_and_several_environments(tmp_path):
    with tarfile.open(DATA / "hats.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    history = load_history(tmp_path / "hats/results", None)
    write_site(history, tmp_path / "site")
    assert "438 commits" in text(tmp_path / "site/index.html")
    assert len(list((tmp_path / "site/events").iterdir())) == len(history.events) > 0
    assert broken_links(tmp_path / "site") == []


@pytest.mark.skipif(not DATA.exists(), reason="the public asv results are not beside the repository")
def test_djangos_worst_regression_leads(tmp_path):
    with tarfile.open(DATA / "django.tar.xz") as archive:
        members = [member for member in archive if "py3.13" not in member.name]
        archive.extractall(tmp_path, members, filter="data")
    history = load_history(tmp_path / "django/results", None)
    assert re.search(r"\nWorst: \S+time_form_invalid 1[34]\dx", history_text(history))


@pytest.mark.parametrize(("days", "counted"), [(29, True), (31, False)])
def test_the_verdict_leaves_out_the_failures_of_a_runner_that_has_long_been_idle(box, days, counted):
    history = load_history(None, box.root / "asv.conf.json")
    line = history.lines[0]
    latest = dataclasses.replace(
        line.latest, commit=line.commits[0].hash, measured=line.latest.measured - timedelta(days), error="No"
    )
    idle = dataclasses.replace(line, label="old", events=[], latest=latest)
    assert ("does not build" in health(dataclasses.replace(history, lines=[line, idle])).headline) == counted
