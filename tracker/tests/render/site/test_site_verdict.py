"""The badge, the first page and `abreast history` say that all is well only where the newest run checked."""

from datetime import UTC, datetime, timedelta

import histories
import numpy as np
import pytest
from histories import Recorder, outcome, write_table
from site_history import text

from abreast.history.build import build_history
from abreast.model import FirstCall, Outcome, Verdict
from abreast.render.health import health
from abreast.render.history_text import history_text
from abreast.render.site.pages import write_site

NAMES = [f"a.time_{index}" for index in range(3)]
NEVER = Outcome(verdict=Verdict.INCONCLUSIVE)
UNDECIDED = Outcome(verdict=Verdict.INCONCLUSIVE, ratio=1.01, low=0.9, high=1.1, base=1, head=1.01, pairs=6)
SUSPECT = Outcome(verdict=Verdict.INCONCLUSIVE, ratio=2.2, base=1, head=2.2, pairs=3, probably_slower=True)


def published(folder, *newest):
    recorder = Recorder(folder / "results", dict.fromkeys(NAMES, np.ones(3)))
    recorder.record([0, 1])
    recorder.run(2, anchor=None, outcomes=dict(zip(NAMES, newest, strict=False)))
    history = build_history(folder / "results")
    write_site(history, folder / "site")
    return history


@pytest.mark.parametrize(
    ("newest", "said"),
    [
        ([NEVER, UNDECIDED], "could not tell: 1 case never measured, 1 case undecided"),
        ([UNDECIDED] * 3, "could not tell: 3 cases undecided"),
        ([SUSPECT, NEVER], "probably slower: +120% in 1 case, 1 case never measured"),
        ([Outcome(verdict=Verdict.NEW, head=1)] * 3, "could not tell: the newest run compared nothing"),
        ([UNDECIDED], "no open regression, 1 case undecided"),
    ],
)
def test_a_run_that_did_not_check_says_so_everywhere(tmp_path, newest, said):
    history = published(tmp_path, *newest)
    assert health(history).tone == "warn"
    assert history_text(history).startswith(f"History: {said}\n")
    assert said in text(tmp_path / "site/badge.svg")
    assert f"? {said.capitalize()}" in text(tmp_path / "site/index.html")


def test_too_few_plain_results_are_no_clean_verdict(tmp_path):
    write_table(tmp_path, [[1.0], [1.0], [5.0], [5.0]])
    assert health(build_history(tmp_path)).headline == "could not tell: too few results so far"


def test_first_calls_and_changed_functions_are_shown(tmp_path):
    first = FirstCall(base=1, head=3, slower=True)
    slower = outcome(1, 1.5, first_call=first, changed_functions=["plan.choose"])
    history = published(tmp_path, slower, SUSPECT.model_copy(update={"changed_functions": ["plan.pad"]}))
    [page] = (tmp_path / "site/events").iterdir()
    for report in (text(page), history_text(history)):
        assert "The first call is slower: 1.00 s -> 3.00 s" in report
        assert "Changed code that it runs: plan.choose" in report
    for report in (text(tmp_path / "site/index.html"), history_text(history)):
        assert "Changed code that it runs: plan.pad" in report


def test_skipped_cases_are_one_line_below_the_regressions(tmp_path):
    skipped = Outcome(verdict=Verdict.SKIPPED, reason="no GPU")
    published(tmp_path, skipped, skipped, outcome(1, 1.5))
    page = text(tmp_path / "site/index.html")
    assert page.index("Open regression") < page.index("2 cases skipped at the newest commit: no GPU")
    assert page.count("no GPU") == 1


@pytest.mark.parametrize(("days", "old"), [(59, False), (61, True)])
def test_an_old_verdict_says_so(tmp_path, monkeypatch, days, old):
    monkeypatch.setattr(histories, "START", datetime.now(UTC) - timedelta(days))
    history = published(tmp_path)
    assert ("This verdict is old" in history_text(history)) == old
    assert ("as of" in text(tmp_path / "site/badge.svg")) == old
