"""Files and options as people save and type them give the clean result, or a message that names the cause."""

import itertools
import json
import re
from pathlib import Path

import asv
import json5
import pytest
import tomli_w
import typer
from hypothesis import example, given, settings
from hypothesis import strategies as st
from report_samples import case, report
from sandbox import Sandbox

from abreast import case_names
from abreast.cli import options
from abreast.commands import shards
from abreast.errors import AbreastError
from abreast.history.results.files import HEAD, CaseColumns
from abreast.history.results.read_asv import read_asv
from abreast.model import Case, Shard
from abreast.project import accepted
from abreast.project.config import parse_config
from abreast.project.project import Project
from abreast.project.settings import parse_percent, parse_seconds
from abreast.suites.asv import environments

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
ENTRY = "[mine]\ncases = ['conv']\nup_to = '40%'\nreason = 'Why'\n"
RESULT = {
    "commit_hash": "abcdef12",
    "date": 1_700_000_000_000,
    "params": {"machine": "m"},
    "requirements": {},
    "env_vars": {},
    "result_columns": ["result", "params", "version", "started_at"],
    "results": {"b.time_x": [[1.5, 2.5], [["1", "2"]], "v", 1_700_000_000_000]},
    "version": 2,
}


def config(rest):
    warnings = []
    found, _ = parse_config(f'{{"version": 1, "repo": ".", {rest}}}', "conf", warnings.append)
    return found, warnings


def read(folder, content):
    (folder / "one.json").write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    catalog, passed_over = CaseColumns(), []
    return read_asv(folder, catalog, passed_over, ()), catalog, [file.reason for file in passed_over]


@seeded
@given(st.integers(100, 99_999), st.sampled_from(".,"), st.sampled_from(["", "%", " %", "\u00a0% "]))
def test_a_percentage_is_the_same_with_a_comma_or_a_sign(hundredths, point, sign):
    text = f"{hundredths // 100}{point}{hundredths % 100:02}{sign}"
    assert parse_percent(text) == pytest.approx(hundredths / 10_000)


@pytest.mark.parametrize("text", ["90", "90s", " 90 Seconds", "90,0", "1.5m", "1,5 min", "0,025h", "9e1"])
def test_a_time_is_the_same_in_any_unit(text):
    assert options.seconds(text) == config(f'"abreast": {{"budget": "{text}"}}')[0].abreast.budget == 90


@pytest.mark.parametrize(
    ("text", "why"),
    [("1,500", "write 1500 or 1.500"), ("80ms", "such as 80"), ("nan", "such as 80"), ("0s", "too short")],
)
def test_a_time_that_is_unclear_is_refused(text, why):
    with pytest.raises(typer.BadParameter, match=why):
        options.seconds(text)


@seeded
@given(st.text("0123456789.,%smh e-", max_size=8) | ANYTHING)
def test_whatever_is_typed_gives_a_usable_number_or_is_quoted_back(value):
    for parse in (parse_percent, parse_seconds):
        try:
            number = parse(value)
        except ValueError as error:
            number = 0 if re.search("ambiguous|such as", str(error)) else None
        assert number >= 0


def test_a_config_as_typed_means_the_same_as_a_clean_one():
    clean = '"branches": ["main"], "install_timeout": 600, "abreast": {"unmeasured": ["*.md"], "budget": 80}'
    typed = """"version": 1, /* [[[ */ branches: 'main', "install_timeout": "600",\r
        "//": "a", "//": "b", "_matrix": 1, "for_a_plugin": 1, // "\r
        "Abreast": {"Unmeasured": "*.md", "BUDGET": "80s",},"""
    assert config(typed) == (config(clean)[0], [])


@pytest.mark.parametrize(
    ("rest", "warning"),
    [
        ('"abrest": {"threshold": 5}', "'abrest' is ignored. Did you mean 'abreast'?"),
        ('"Threshold": 5', "Put 'threshold' inside \"abreast\""),
        ('"benchmarks_dir": "b"', "Did you mean 'benchmark_dir'?"),
        ('"Matrix": {}', "Did you mean 'matrix'?"),
        ('"abreast": {"budget": 1, "budget": 2}', "'budget' is given twice"),
        ('"abreast": {"budget": 1}, "Abreast": {}', "'abreast' is given twice"),
    ],
)
def test_a_key_that_would_be_lost_is_named(tmp_path, capsys, rest, warning):
    (tmp_path / "asv.conf.json").write_text(f'{{"version": 1, "repo": ".", {rest}}}')
    Project.load(tmp_path / "asv.conf.json")
    assert warning in capsys.readouterr().err


def test_no_key_of_asv_draws_a_warning():
    template = (Path(asv.__file__).parent / "template" / "asv.conf.json").read_text()
    keys = {*vars(asv.config.Config()), *re.findall(r'^    (?:// )?"(\w+)":', template, re.M)}
    for key in keys - {"version", "repo"}:
        warnings = []
        value = json.dumps(vars(asv.config.Config()).get(key))
        parse_config(f'{{"version": 1, "repo": ".", "{key}": {value}}}', "conf", warnings.append)
        assert not warnings


def test_a_syntax_error_shows_its_line():
    with pytest.raises(AbreastError, match=r'line 2: .*\n  "abreast": {"threshold": 5%}'):
        config('\n"abreast": {"threshold": 5%}')


@pytest.mark.parametrize(
    ("rest", "why"),
    [('"a": ' + "[" * 20 + "]" * 20, "20 levels"), (" " * 200_000, "0.2 MB")],
    ids=["deep", "big"],
)
def test_a_config_past_a_limit_never_reaches_the_slow_parser(monkeypatch, rest, why):
    monkeypatch.delattr(json5, "loads")
    with pytest.raises(AbreastError, match=why):
        config(rest)


@seeded
@given(st.text("[{\"'\\/*\n", max_size=6))
def test_brackets_in_text_and_comments_are_not_nesting(text):
    text += "[" * 30
    assert (
        config(f'"project": {json.dumps(text)}, // {text!r}\n "a": {"[" * 19}{"]" * 19}')[0].project == text
    )


@seeded
@given(st.sampled_from(["threshold", "budget", "label", "anchor", "unmeasured"]), ANYTHING)
def test_any_value_of_a_setting_is_taken_or_the_setting_is_named(key, value):
    try:
        named = config(f'"abreast": {json.dumps({key: value})}')[0].abreast.model_fields_set
    except AbreastError as error:
        named = re.findall(r"abreast\.(\w+)", str(error))
    assert key in named


@pytest.mark.parametrize(
    ("keys", "python", "why"),
    [
        ({"pythons": [3.10]}, None, "pythons has the value 3.1, which must be text"),
        ({"pythons": "3.11"}, None, "must be a list"),
        ({"matrix": {"numpy": [2.1]}}, None, "req.numpy has the value 2.1"),
        ({"matrix": {"env": {"THREADS": 0}}}, "same", "THREADS has the value 0"),
        ({"matrix": {f"p{n}": ["1", "2"] for n in range(60)}}, None, "limit of 10,000 environments"),
    ],
)
def test_a_matrix_that_asv_would_choke_on_is_named(tmp_path, keys, python, why):
    (tmp_path / "asv.conf.json").write_text(json.dumps({"version": 1, "repo": ".", **keys}))
    project = Project.load(tmp_path / "asv.conf.json")
    with pytest.raises(AbreastError, match=why):
        environments.prepare(project, project.raw, python)


def test_an_entry_as_typed_means_the_same_as_a_clean_one():
    typed = "\ufeff[mine] # Ours\r\nCases = 'conv'\r\nup-to = '40,0 %'\r\nREASON = ' Why'"
    assert accepted._parse(typed, "file") == accepted._parse(ENTRY, "file")


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("up_to", "upto", "at 'mine': there is no key 'upto'; did you mean 'up_to'"),
        ("'40%'", "40%", "go in quotes: up_to = 40%"),
        ("'conv'", r'"conv\.x"', "single quotes"),
        ("[mine]", "", "starts with a name"),
        ("[mine]", "[[mine]]", "single brackets"),
        ("[mine]", "[v1.2]", "needs quotes"),
        ("[mine]", "[mine]\nUp_To = 5", "'up_to' is given twice"),
        ("[mine]", "[mine]\nup_to = 5", "line 4.*up_to"),
        ("[mine]", "<<<<<<< HEAD", "merge conflict"),
        ("'40%'", "9" * 5000, "not valid TOML"),
        ("cases", "a." * 500_000 + "a", "nested too deeply"),
        ("['conv']", "[" * 5000, "nested too deeply"),
    ],
    ids=range(12),
)
def test_a_bad_entry_names_its_fault(old, new, why):
    with pytest.raises(AbreastError, match=why):
        accepted._parse(ENTRY.replace(old, new), "file")


@seeded
@given(
    st.text(min_size=1), st.lists(st.text(min_size=1), min_size=1, max_size=3), st.text().filter(str.strip)
)
@example("a = {b", ["c"], "d")
def test_any_entry_reads_back_and_is_known_by_its_first_line(key, cases, reason):
    text = tomli_w.dumps({key: {"cases": cases, "up_to": "40%", "reason": reason}})
    assert accepted._parse(text, "file")[key].cases == cases
    assert accepted._key(text.split("\n")[0]) == key


def test_a_result_as_saved_means_the_same_as_a_clean_one(tmp_path):
    typed = {**RESULT, "commit_hash": "ABCDEF12", "version": "2", "date": str(RESULT["date"])}
    [clean], [other] = (
        read(tmp_path, content)[0]
        for content in (RESULT, "\ufeff" + json.dumps(typed, indent=1).replace("\n", "\r\n"))
    )
    assert (other.commit, other.date, list(other.outcomes[:, HEAD])) == (clean.commit, clean.date, [1.5, 2.5])


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (json.dumps(RESULT)[:-1] + ",}", "trailing comma at line 1"),
        ("[" * 5000, "nested too deeply"),
        ({**RESULT, "date": "Monday"}, "date: "),
        ({**RESULT, "results": {"b.time_x": [["1.5"], []]}}, "text among the values of b.time_x"),
        ({**RESULT, "results": {"b.time_x": [None, [["1", "2"]] * 90]}}, "limit of 200,000 cases"),
        ({**RESULT, "results": {f"time_{n}": [None, [["1", "2"]] * 16] for n in range(4)}}, "time_3 takes"),
        ({**RESULT, "results": {"b.time_x": [None, [["1"]] * 101]}}, "101 parameters"),
    ],
    ids=range(7),
)
def test_a_bad_result_is_named_and_one_past_a_limit_is_never_expanded(tmp_path, content, why):
    samples, catalog, [reason] = read(tmp_path, content)
    assert why in reason
    assert not samples
    assert len(catalog.cases) <= 1


@seeded
@given(st.sampled_from([*sorted(RESULT.keys() - {"version"}), 0, 1, 2, 3]), ANYTHING)
def test_a_result_with_any_part_replaced_is_read_or_passed_over(tmp_path_factory, part, value):
    content = json.loads(json.dumps(RESULT))
    (content if isinstance(part, str) else content["results"]["b.time_x"])[part] = value
    samples, _, reasons = read(tmp_path_factory.mktemp("results"), content)
    assert len(samples) + len(reasons) == 1


@seeded
@given(st.lists(st.lists(st.integers(), min_size=1, max_size=3, unique=True), max_size=3))
def test_each_value_of_a_result_lands_on_its_own_parameters(tmp_path_factory, params):
    combinations = list(itertools.product(*(map(str, row) for row in params)))
    row = [list(range(len(combinations))), [list(map(str, row)) for row in params]]
    [sample], catalog, _ = read(tmp_path_factory.mktemp("results"), {**RESULT, "results": {"time_x": row}})
    for column, value in zip(sample.columns, sample.outcomes[:, HEAD], strict=True):
        assert tuple(catalog.cases[column].params.values()) == combinations[int(value)]


@seeded
@given(
    st.lists(st.sampled_from(["a", "'a'", "a (1)", "'a' (1)", "<x at 0x1>", "<x>"]) | st.text(), max_size=6)
)
@example(["a", "a", "a (1)"])
@example(["'a'", "a"])
def test_any_values_give_cases_that_their_names_pick_alone(reprs):
    cases = [Case(benchmark="time_x", params={"v": value}) for value in case_names.stable_values(reprs)]
    assert all(case_names.select(cases, [case.name]) == [case] for case in cases)


@pytest.mark.parametrize("pattern", ["a{99999999999999999999}", "(" * 2000], ids=["count", "depth"])
def test_a_regex_that_python_cannot_hold_is_named(pattern):
    with pytest.raises(AbreastError, match="nor a valid regex"):
        case_names.require([Case(benchmark="a")], [pattern])


def test_a_shard_past_the_count_is_not_merged():
    parts = {str(n): report(case(), shard=Shard(index=n, count=1, suite="")) for n in (1, 2)}
    merged = shards.merge(parts)
    assert (len(merged.cases), merged.error) == (
        1,
        "2 is damaged: it says that it is shard 2 of 1. Run that shard again.",
    )


def suite(tmp_path, params, edit=None):
    """Each case reports its parameter's length. The first call edits the file, as its author might."""
    source = f"""
        import os, pathlib
        def track_x(value):
            if {edit!r}:
                file, new = pathlib.Path(__file__), pathlib.Path(__file__ + str(os.getpid()))
                new.write_text(file.read_text().rpartition("= ")[0] + "= " + {edit!r})
                new.replace(file)
            return len(value)
        track_x.params = {params}"""
    box = Sandbox(tmp_path, launch_method="spawn")
    box.commit({"benchmarks/b.py": source})
    return box


@pytest.mark.parametrize(
    ("params", "edit"),
    [
        ("['a', 'bb']", "['new', 'bb', 'a']"),
        ("sorted(['a', 'bb'], key=lambda v: hash((os.getpid(), v)))", None),
    ],
    ids=["edited", "unordered"],
)
def test_cases_keep_their_values_when_params_move_during_a_run(tmp_path, params, edit):
    _, cases = suite(tmp_path, params, edit).compare("HEAD")
    found = {case.params["param1"]: (case.base, case.head, case.verdict) for case in cases.values()}
    assert found == {"'a'": (1, 1, "unchanged"), "'bb'": (2, 2, "unchanged")}


def test_a_value_that_is_edited_away_during_a_run_is_not_measured_under_its_old_name(tmp_path):
    done, cases = suite(tmp_path, "['a', 'bb']", "['cccc', 'ddddd']").compare("HEAD")
    assert done.returncode != 0
    assert all("params changed" in case.reason for case in cases.values())


def test_a_suite_of_astronomical_size_is_refused(tmp_path):
    done, _ = suite(tmp_path, "[list(range(10))] * 30").compare("HEAD")
    assert done.returncode == 2
    assert "b.track_x takes the suite past the limit of 200,000 cases" in done.stderr
