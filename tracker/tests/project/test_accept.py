import pytest
from report_samples import case, report
from sandbox import Sandbox
from typer.testing import CliRunner

from abreast.cli.application import application
from abreast.errors import AbreastError
from abreast.model import Shard
from abreast.project import accepted
from abreast.project.project import Project

SLOW = case("slower", 1.35)


@pytest.fixture
def box(tmp_path):
    box = Sandbox(tmp_path)
    box.start_commit = box.commit(message="Start")
    box.git("switch", "--quiet", "--create", "topic")
    return box


def accept(box, *args, pattern="conv", reason="More exact", up_to="40%"):
    options = ["--up-to", up_to, "--reason", reason, "--config", str(box.root / "asv.conf.json")]
    assert (
        CliRunner()
        .invoke(application(), ["accept", pattern, *options, *args], catch_exceptions=False)
        .exit_code
        == 0
    )


def judged(box, base, *cases):
    project = Project.load(box.root / "asv.conf.json")
    sides = {"base": project.repository.revision(base), "head": project.working_tree}
    return accepted.apply(report(*cases, **sides), project)


def triage(box, commit, *cases):
    project, (commit, previous) = (
        Project.load(box.root / "asv.conf.json"),
        box.git("rev-parse", commit, f"{commit}^").split(),
    )
    return accepted.triage_reason(project, commit, previous, [(c, c.severity) for c in cases])


def test_it_covers_the_named_cases_up_to_the_bound(box):
    reason = 'Exact "now"\n[x] \\ é'
    accept(box, reason=reason)
    assert judged(box, "main", SLOW).exit_status == 0
    others = [case("slower", 1.5, "conv.big"), case("slower", 1.1, "pool"), case("failed", 1, "conv.broken")]
    result = judged(box, "main", SLOW, *others)
    assert [c.accepted for c in result.cases] == [reason, None, None, None]
    assert "conv.big got slower than was accepted" in result.notes[0]


def test_a_rate_is_bounded_by_how_much_worse_it_got(box):
    accept(box)
    rates = [case("slower", ratio, f"conv.{ratio}", higher_is_better=True) for ratio in (0.8, 0.5)]
    assert [c.accepted for c in judged(box, "main", *rates).cases] == ["More exact", None]


def test_a_later_slowdown_is_flagged_even_if_the_old_entry_is_reworded(box):
    accept(box)
    landed = box.commit()
    file = box.root / accepted.FILE
    file.write_text(file.read_text().replace("More", "Much more"))
    assert judged(box, landed, SLOW).exit_status == 1
    accept(box)
    assert judged(box, landed, SLOW).exit_status == 0


@pytest.mark.parametrize(
    "text",
    [
        """["Ada's [draft]"] # Mine\ncases = ['conv']\nup_to = 40\nreason = 'Why'\n""",
        "mine = {cases = ['conv'], up_to = 40, reason = 'Why'}\n",
        "mine = {cases = [\n'conv'], up_to = 40, reason = 'Why'}\n",
    ],
)
def test_an_entry_covers_one_change_however_it_is_spelled(box, text):
    box.git("switch", "--quiet", "main")
    landed = box.commit({accepted.FILE: text})
    assert judged(box, box.start_commit, SLOW).exit_status == 0
    assert judged(box, landed, SLOW).exit_status == 1
    assert triage(box, landed, SLOW) == "Why"


def test_a_change_that_is_reverted_and_lands_again_is_accepted_again(box):
    box.git("switch", "--quiet", "main")
    text = "[mine]\ncases = ['conv']\nup_to = 40\nreason = 'Why'\n"
    commits = [box.commit({accepted.FILE: t}) for t in (text, "", text, text.replace("[mine]", "['mine']"))]
    assert [triage(box, commit, SLOW) for commit in commits] == ["Why", None, "Why", None]


def test_an_entry_that_matches_nothing_is_named_when_the_only_shard_has_every_case(box):
    accept(box, pattern="typo")
    whole = judged(box, "main").model_copy(
        update={"cases": [SLOW], "shard": Shard(index=1, count=1, suite="")}
    )
    assert "matches no case" in accepted.apply(whole, Project.load(box.root / "asv.conf.json")).notes[0]


def test_a_file_saved_with_a_bom_and_crlf_means_the_same(box):
    text = "\ufeff[mine]\r\ncases = ['conv']\r\nup_to = 40\r\nreason = 'Why'\r\n"
    (box.root / accepted.FILE).write_bytes(text.encode())
    assert judged(box, "main", SLOW).exit_status == 0
    assert judged(box, box.commit(), SLOW).exit_status == 1


def test_a_new_entry_takes_the_line_ends_of_the_file(box):
    old = b"[mine]\r\ncases = ['pool']\r\nup_to = 40\r\nreason = 'Why'\r\n"
    (box.root / accepted.FILE).write_bytes(old)
    accept(box)
    new = (box.root / accepted.FILE).read_bytes()
    assert new.startswith(old)
    assert new.count(b"\n") == new.count(b"\r\n") > old.count(b"\n")


def test_a_broken_file_accepts_nothing_and_is_left_alone(box):
    box.write({accepted.FILE: "<<<<<<< HEAD"})
    result = judged(box, "main", SLOW)
    assert result.exit_status == 1
    assert "not valid TOML" in result.notes[0]
    assert "not valid TOML" in judged(box, "main", case()).notes[0]
    with pytest.raises(AbreastError, match="not valid TOML"):
        accept(box)
    assert (box.root / accepted.FILE).read_text() == "<<<<<<< HEAD"


@pytest.mark.parametrize(
    ("given", "why"), [({"reason": "..."}, "reason"), ({"pattern": "("}, "regex"), ({"pattern": ""}, "cases")]
)
def test_bad_arguments_write_nothing(box, given, why):
    with pytest.raises(AbreastError, match=why):
        accept(box, **given)
    assert not (box.root / accepted.FILE).exists()


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_an_acceptance_marks_its_own_event_however_it_lands(box, how):
    box.commit({"demo.py": "slow = 1"}, "Slow down")
    accept(box)
    box.commit(message="Accept")
    box.git("switch", "--quiet", "main")
    before = box.commit({"other.py": ""}, "Unrelated")
    if how == "rebase":
        box.git("cherry-pick", "main..topic")
    else:
        box.git("merge", "--no-commit", "--squash" if how == "squash" else "--no-ff", "topic")
        box.commit(message="Land")
    event = box.git("rev-parse", "HEAD^" if how == "rebase" else "HEAD")
    after = box.commit({"demo.py": "slow = 2"}, "Slow down again")
    assert triage(box, event, SLOW) == "More exact"
    assert triage(box, event, case("slower", 1.5)) is None
    assert triage(box, event, SLOW, case("slower", 1.1, "pool")) is None
    assert triage(box, before, SLOW) is None
    assert triage(box, after, SLOW) is None


def test_commit_triages_that_event_and_not_the_change_that_carries_the_entry(box):
    with pytest.raises(AbreastError, match="not on main"):
        accept(box, "--commit", box.commit(message="Unmerged"))
    box.git("switch", "--quiet", "main")
    event = box.commit(message="Slow down")
    accept(box, "--commit", event[:8])
    assert judged(box, event, SLOW).exit_status == 1
    carrier = box.commit(message="Triage")
    assert triage(box, event, SLOW) == "More exact"
    assert triage(box, carrier, SLOW) is None
