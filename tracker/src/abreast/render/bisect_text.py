"""The result of a search, for the terminal."""

from collections.abc import Iterator, Sequence

from abreast.commands.bisect.model import Bisection, Culprit
from abreast.render.terminal import say
from abreast.summary import words

_MOST_LISTED = 12


def show(found: Bisection, options: Sequence[str]) -> None:
    """`options` are those that a follow-up command needs, to measure as the search did."""
    assert found.case and found.machine
    name, ends = found.case.name, found.comparisons[0]
    say(_headline(found), "bold red")
    say(f"{name}  {words.before_after(ends, found.unit)}  {words.change(ends, found.unit)} from GOOD to BAD")
    for step in found.steps:
        say()
        for line in _step(found, step, name, options):
            say(line)
    say()
    if found.matched > 1:
        say(
            f"The search followed the worst of the {found.matched} cases that match. The others may have "
            "other causes."
        )
    skipped = {probe.unusable: probe.reason for probe in found.comparisons if probe.unusable}
    for commit, reason in list(skipped.items())[:_MOST_LISTED]:
        say(f"Skipped {commit[:7]}: {reason}")
    made = words.plural(sum(not probe.unusable for probe in found.comparisons), "comparison")
    over = f", {words.plural(len(skipped), 'commit')} skipped" if skipped else ""
    say(f"{made}{over}, paired, {found.machine.cpu}")


def _headline(found: Bisection) -> str:
    if found.result == "found":
        return f"First bad commit: {_commit(found, found.steps[0].newer)}"
    count = sum(len(step.suspects) for step in found.steps)
    if found.result == "hidden":
        return f"The first bad commit is one of {count}: all but the last of them cannot be measured"
    if all(len(step.suspects) == 1 for step in found.steps):
        return f"The slowdown is spread over {count} commits"
    return f"The slowdown is spread over several of {count} commits: no single one is confirmed to explain it"


def _step(found: Bisection, step: Culprit, case: str, options: Sequence[str]) -> Iterator[str]:
    figures = f"{words.before_after(step, found.unit)}  {words.change(step, found.unit)}"
    if len(step.suspects) == 1:
        if found.result != "found":  # Where one commit is to blame, the headline has named it already.
            yield _commit(found, step.newer)
        yield f"  {figures} against its parent"
    else:
        yield f"{step.older[:7]}..{step.newer[:7]}  {figures} over {len(step.suspects)} commits"
        yield from (f"  {_commit(found, commit)}" for commit in step.suspects[:_MOST_LISTED])
        if len(step.suspects) > _MOST_LISTED:
            yield f"  and {len(step.suspects) - _MOST_LISTED:,} more: --json lists them"
    if step.merged_by:
        yield f"  Merged by  {_commit(found, step.merged_by)}"
    sides = [step.older[:10], step.newer[:10], *options]
    yield f"  Reproduce  {words.command('compare', sides, [case])}"
    if found.unit == "seconds":
        yield f"  Explain    {words.command('explain', sides, [case])}"


def _commit(found: Bisection, commit: str) -> str:
    return f"{commit[:10]} {found.subjects[commit]}"
