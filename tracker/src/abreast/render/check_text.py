"""The result of a check, for the terminal."""

from collections import defaultdict
from collections.abc import Sequence

from abreast.commands.check.diagnose import PAIRS
from abreast.commands.check.model import Checked, CheckResult, Finding
from abreast.render.terminal import say
from abreast.summary import words

_MOST_LISTED = 6
_DETAIL_LINES = 15


def show(result: CheckResult, options: Sequence[str]) -> None:
    """`options` are those that a follow-up command needs, to run in the same environment."""
    ran = [case for case in result.cases if not case.skipped]
    if faulty := sum(bool(case.findings) for case in ran):
        say(f"Problems found in {faulty} of {words.plural(len(ran), 'case')}", "bold red")
    elif ran:
        say(f"No problems found in {words.plural(len(ran), 'case')}", "bold green")
    _faults(ran, options)
    _skips(result.cases)
    _sensitivity([case for case in ran if not case.findings], result.threshold)
    say()
    say(f"{result.revision.short}, {words.hardware(result.machine)}")


def _faults(cases: Sequence[Checked], options: Sequence[str]) -> None:
    groups: dict[tuple[str, str, str], list[tuple[str, Finding]]] = defaultdict(list)
    for case in cases:
        for finding in case.findings:
            groups[case.benchmark, finding.kind, finding.detail].append((case.name, finding))
    for (benchmark, kind, detail), hits in groups.items():
        say()
        say(f"{kind.capitalize()}: {benchmark} - {words.plural(len(hits), 'case')}", "bold red")
        for name, finding in hits[:_MOST_LISTED]:
            say(f"  {finding.message}" if name == benchmark else f"  {name}  {finding.message}")
        if len(hits) > _MOST_LISTED:
            say(f"  and {len(hits) - _MOST_LISTED:,} more: --json lists them")
        for line in detail.splitlines()[-_DETAIL_LINES:]:
            say(f"  | {line}")
        say(f"  Remedy     {hits[0][1].remedy}")
        say(f"  Reproduce  {words.command('check', options, [hits[0][0]])}")


def _skips(cases: Sequence[Checked]) -> None:
    reasons: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        if case.skipped:
            reasons[case.skipped].append(case.name)
    for reason, skipped in reasons.items():
        say()
        say(f"Skipped, so not checked: {words.plural(len(skipped), 'case')} - {reason}", "yellow")
        say(f"  {skipped[0]}" + (f" and {len(skipped) - 1:,} more" if skipped[1:] else ""))


def _sensitivity(cases: Sequence[Checked], threshold: float) -> None:
    sizes: dict[str, list[float]] = defaultdict(list)
    for case in cases:
        if case.detectable is not None:
            sizes[case.benchmark].append(case.detectable)
    if sizes:
        say()
        say(f"Smallest change that this machine could detect in {PAIRS} pairs of measurements (an estimate):")
    width = max(map(len, sizes), default=0)
    for benchmark, values in sizes.items():
        span = " to ".join(dict.fromkeys(f"{value:.1%}" for value in (min(values), max(values))))
        say(f"  {benchmark:{width}}  {span}" + ("  (noisy)" if max(values) > threshold else ""))
    if any(max(values) > threshold for values in sizes.values()):
        say(
            f'"noisy" means that this is above the threshold of {words.setting(threshold)}. It is not a '
            "mistake in the benchmark. To see smaller changes, use a quieter machine, or give `abreast "
            "compare` a larger --budget."
        )
    if missing := sum(case.detectable is None for case in cases):
        say()
        say(
            f"The smallest detectable change is not known for {words.plural(missing, 'case')}. It is "
            "never estimated for peak memory or for values of zero. For other cases, raise --budget or "
            "select fewer with -b."
        )
