import html
import re
import shlex

import pytest
from cmarkgfm import Options, github_flavored_markdown_to_html
from hypothesis import example, given, settings
from hypothesis import strategies as st
from report_samples import case, report

from abreast import case_names
from abreast.model import Hotspot, Machine
from abreast.render.markdown import LIMIT, render


def as_html(markdown):
    return github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)


def grid():
    return [
        case(
            *(("slower", 1.35) if dtype == "'float16'" and channels >= 64 else ()),
            params={"channels": str(channels), "dtype": dtype},
        )
        for channels in (32, 64, 128)
        for dtype in ("'float16'", "'float32'")
    ]


def test_a_clean_result_is_two_lines():
    first, second = filter(None, render(report(case(), case(benchmark="b"))).splitlines())
    assert first == "**No regression found**"
    assert second.startswith("2 unchanged (within 3%)")


def test_one_cause_is_one_entry_with_its_interval_values_and_grid():
    text = render(report(*grid()))
    assert text.startswith("**2 cases got worse by up to 35%**")
    assert text.count("**Slower:**") == 1
    assert "**+35%** in `conv.time_conv` for `float16, channels >= 64` - 2 of 6 cases" in text
    assert "3.00 ms -> 4.05 ms, +35% (+32% to +38%)" in text
    assert "| `dtype=float16` | · | **+35%** | **+35%** |" in text


def test_the_commands_select_the_cause_and_the_bound_clears_its_interval():
    cases = grid()
    compare, accept = map(shlex.split, re.findall("^abreast .*", render(report(*cases)), re.M))
    slower = [c for c in cases if c.verdict == "slower"]
    assert case_names.select(cases, compare[5::2]) == case_names.select(cases, accept[2:-4]) == slower
    assert accept[-4:-2] == ["--up-to", "40%"]


def test_hotspots_tracebacks_errors_and_acceptances_are_shown():
    spot = Hotspot(what="aten::_to_copy", where="plan.py:41", seconds=9e-4)
    slow = case("slower", 1.3, hotspots=[spot], accepted="More exact")
    broken = case("failed", benchmark="b", reason="ValueError", detail="line 3, in f")
    text = render(report(slow, broken, error="shard 2/2 is missing."))
    for expected in (
        "+900 us aten::_to_copy, plan.py:41",
        "Accepted: More exact",
        "line 3, in f",
        "shard 2/2",
    ):
        assert expected in text
    assert "abreast accept" not in text


@pytest.mark.parametrize("modules", [1, 250])
def test_5000_changed_cases_fit_and_the_cut_is_said(modules):
    cases = [
        case("slower", 1.1 + n / 1e4, f"m{n % modules}.time_{'é' * 50}", params={"n": str(n)})
        for n in range(5_000)
    ]
    text = render(report(*cases, notes=["𝄞" * 9_000] * 99, error="𝄞" * 99_000))
    assert len(text.encode()) <= LIMIT
    assert text.startswith("**5,000 cases got worse")
    listed = len(re.findall(r"^\| `m", text, re.M))
    cut = re.findall(r"Cut to fit: ([\d,]+) case|causes \(([\d,]+) slower", text)
    assert listed + sum(int("".join(count).replace(",", "")) for count in cut) == 5_000
    assert "n=4999" in text


PIECES = ["|", "\\", "`", "```", "\n", "\r", " ", "<script>", "</details>", "@name", "#12", "GH-12", "*", "_"]
PIECES += ["[a](b)", "![a](b)", "www.example.com", "<!--", "$x$", ":x:", "&#64;", "a", "'", "~~", "\u202e"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
@example("".join(PIECES))
def test_users_text_stays_text(hostile):
    def page(text):
        fields = {"benchmark": text, "unit": text, "reason": text, "detail": text}
        spots = [Hotspot(what=text, where=text, seconds=1)]
        cases = [
            case("slower", 1.3, params={text: a, "k": b}, accepted=text, hotspots=spots, **fields)
            for a in (text, "1")
            for b in "12"
        ]
        return as_html(render(report(*cases, notes=[text], error=text, machines=[Machine(cpu=text)])))

    outside_code, harmless = (
        re.sub("<code.*?</code>", "", page(f"x{text}x"), flags=re.S) for text in (hostile, "y")
    )
    assert re.findall("<.*?>", outside_code) == re.findall("<.*?>", harmless)
    assert not re.search(r"[@#$`]|GH-\d|:x:", html.unescape(outside_code))


def test_a_name_in_a_table_can_be_pasted_back():
    odd = case("slower", 1.3, params={"p": r"'a\|b `c` <i>'"})
    (cell,) = re.findall("<td><code>(.*?)</code></td>", as_html(render(report(odd))))
    assert html.unescape(cell) == odd.name


def test_a_grid_has_a_legend_and_names_the_parameter_that_it_folds():
    assert "· means unchanged" in render(report(*grid()))
    deeper = [c.model_copy(update={"params": {**c.params, "size": s}}) for c in grid() for s in "12"]
    assert "A cell covers every value of `size`" in render(report(*deeper))


def test_the_footer_gives_the_cpu_as_one_piece_of_text():
    machine = Machine(cpu="Intel(R) Xeon(R) CPU @ 2.00GHz", cores=2)
    assert "`Intel(R) Xeon(R) CPU @ 2.00GHz, 2 cores`" in render(report(case(), machines=[machine]))


def test_the_comment_gives_rates_and_commands_with_the_options_of_the_run():
    text = render(report(case("slower", 2, flops=6e8), options=["--python", "same"]))
    assert "| 100 GFLOPS |" in text
    assert " --python same -b conv.time_conv" in text
