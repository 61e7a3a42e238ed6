"""No report says that all is well unless the run checked."""

import pytest
from report_samples import case, report

from abreast.model import Comparison, FirstCall
from abreast.render import markdown
from abreast.summary import words
from abreast.summary.headline import advice, headline, tally

FINE, UNDECIDED = case(), case("inconclusive", 1.01, seconds=1, seconds_needed=2)
UNMEASURED = Comparison(benchmark="b.time_late", verdict="inconclusive", seconds_needed=4)
PROBABLE = case("inconclusive", 2.2, probably_slower=True, seconds_needed=1)


@pytest.mark.parametrize(
    ("cases", "status", "start"),
    [
        ([FINE], 0, "No regression found"),
        ([FINE] * 20 + [UNDECIDED] * 3, 0, "No regression found; 3 cases could not be decided"),
        ([UNDECIDED], 2, "Could not tell: of 1 case, 1 was measured but not decided"),
        ([FINE] + [UNDECIDED] * 17, 2, "Could not tell"),
        ([FINE] * 20 + [UNMEASURED], 2, "Could not tell: of 21 cases, 1 was never measured"),
        ([FINE] * 20 + [case("inconclusive", pairs=1, low=None, high=None)], 2, "Could not tell"),
        ([UNMEASURED] * 2, 2, "Could not tell: of 2 cases, 2 were never measured"),
        ([FINE] * 20 + [PROBABLE], 2, "Probably slower by 120%"),
        ([FINE, PROBABLE.model_copy(update={"accepted": "More exact"})], 0, "No regression found"),
        ([case("slower", 1.3), UNMEASURED], 1, "1 case got worse by 30% (comparison incomplete)"),
        (
            [case(first_call=FirstCall(base=0.001, head=0.3, slower=True))],
            0,
            "The first call got much slower",
        ),
    ],
)
def test_the_headline_the_comment_and_the_exit_status_agree(cases, status, start):
    found = report(*cases).checked()
    assert (found.exit_status, headline(found)[: len(start)]) == (status, start)
    assert markdown.render(found).startswith(f"**{start}")
    assert found.model_dump()["incomplete"] == (status != 0)


def test_never_measured_and_undecided_are_counted_apart():
    found = report(UNMEASURED, UNMEASURED, UNDECIDED)
    assert headline(found).endswith("2 were never measured and 1 was measured but not decided")
    assert tally(found) == "2 never measured, 1 inconclusive"


def test_the_advice_names_the_budget_that_would_do_and_the_benchmark_that_took_the_time():
    costly = case("inconclusive", benchmark="graphs.time_build", seconds=40, seconds_needed=60)
    text = advice(report(costly, UNDECIDED, UNMEASURED, budget=45))
    assert text.startswith("The budget of 45 s ran out. `graphs.time_build` used 98% of it.")
    assert "`--budget 140`" in text
    assert advice(report(FINE)) == ""


def test_a_huge_speed_up_is_not_rounded_to_nothing_left():
    assert [words.percent(ratio) for ratio in (0.02, 0.004, 0.0004)] == ["-98%", "-99.6%", "-99.96%"]
