"""A comparison as a pull-request comment or a job summary."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from abreast.model import Comparison, Report, Verdict, plain
from abreast.render.markdown_text import block, code, folded, header, prose, row
from abreast.summary import causes, words
from abreast.summary.causes import Cause

# GitHub takes 65,536 characters. Counting bytes is safe however it counts, and leaves room for a footer.
LIMIT = 60_000
_MOST_CAUSES = 12
_MOST_NOTES = 10
_LONGEST_COMMAND = 1_500
_LARGEST_GRID = 10
_MEASURED = (Verdict.SLOWER, Verdict.FASTER, Verdict.INCONCLUSIVE)
_BROKEN = (Verdict.WRONG, Verdict.FAILED)


def render(report: Report) -> str:
    """The verdict, then one entry for each cause, in at most `LIMIT` bytes."""
    top = [f"**{words.headline(report)}**"]
    if report.error is not None:
        top.append(block(_shorten(report.error, 2_000)))
    bottom = [*_notes(report.notes), *_footer(report)]
    room = LIMIT - _size(*top, *bottom) - 1_000  # For saying what was cut.

    found = [
        cause
        for verdict in Verdict
        if verdict is not Verdict.UNCHANGED
        for cause in causes.group(report.cases, verdict)
    ]
    found.sort(key=lambda cause: (not _blocks(cause), cause.typical.accepted is not None))
    entries: list[tuple[Cause, str]] = []
    shown: Counter[Verdict] = Counter()
    cut: list[Cause] = []
    for cause in found:
        shown[cause.verdict] += 1
        entry = _entry(cause, report) if shown[cause.verdict] <= _MOST_CAUSES else None
        if entry is not None and (needed := _size(entry) + 200) <= room:
            entries.append((cause, entry))
            room -= needed
        else:
            cut.append(cause)

    middle = []
    for index, (cause, entry) in enumerate(entries):
        listing = _listing(
            words.plural(len(cause.cases), "case"), cause.cases, room // (len(entries) - index)
        )
        room -= max(0, _size(listing) - 200)
        middle += [entry, listing]
    if cut:
        counts = Counter(case.verdict for cause in cut for case in cause.cases)
        kinds = ", ".join(f"{n:,} {verdict}" for verdict, n in counts.items())
        middle.append(
            f"**Cut to fit:** {words.plural(len(cut), 'more cause')} ({kinds}). The JSON report has them all."
        )
    if found and (unchanged := report.having(Verdict.UNCHANGED)):
        bottom.append(_listing(words.plural(len(unchanged), "unchanged case"), unchanged, room))
    return "\n\n".join([*top, *middle, *bottom]) + "\n"


def _size(*parts: str) -> int:
    return sum(len(part.encode()) + 2 for part in parts)


def _blocks(cause: Cause) -> bool:
    return cause.verdict in _BROKEN or (cause.verdict is Verdict.SLOWER and cause.typical.accepted is None)


def _shorten(text: str, longest: int) -> str:
    """Keeps both ends: a message starts with what happened, and a log ends with why."""
    if len(text) <= longest:
        return text
    return f"{text[: longest // 4]}\n[{len(text) - longest:,} characters cut]\n{text[-longest * 3 // 4 :]}"


def _notes(notes: Sequence[str]) -> list[str]:
    lines = [f"- Note: {prose(note, 400)}" for note in notes[:_MOST_NOTES]]
    if len(notes) > _MOST_NOTES:
        lines.append(f"- {words.plural(len(notes) - _MOST_NOTES, 'more note')} in the JSON report.")
    return ["\n".join(lines)] if lines else []


def _footer(report: Report) -> list[str]:
    line = ". ".join(filter(None, [words.tally(report), prose(words.provenance(report))]))
    return [line] if line else []


def _entry(cause: Cause, report: Report) -> str:
    typical, worst = cause.typical, cause.cases[0]
    title = [f"**{words.label(typical).capitalize()}:**", code(cause.scope.title, 300)]
    if cause.verdict in _MEASURED:
        title.append(f"**{prose(words.change(typical, typical.unit))}**" if _change(typical) else "")
    if cause.scope.where:
        title.append(f"for {code(cause.scope.where, 200)}")
    title.append(f"- {len(cause.cases):,} of {words.plural(len(report.cases), 'case')}")

    facts = []
    if cause.verdict in _MEASURED and _change(worst):
        which = "Case" if len(cause.cases) == 1 else "Best" if cause.verdict is Verdict.FASTER else "Worst"
        values = prose(words.before_after(worst, worst.unit), 100)
        facts.append(f"{which}: {code(worst.name)}: {values}, {_change(worst)}")
    if worst.reason:
        facts.append(f"Why: {prose(worst.reason)}")
    if worst.accepted is not None:
        facts.append(f"Accepted: {prose(worst.accepted)}")
    spots = next((case.hotspots for case in cause.cases if case.hotspots), [])
    facts += [f"Where the time went: {code(words.hotspot(spot), 200)}" for spot in spots[:3]]

    parts = [" ".join(filter(None, title)), "\n".join(f"- {fact}" for fact in facts)]
    if cause.verdict in (Verdict.SLOWER, Verdict.FASTER):
        parts.append(_grid(cause, report))
    if worst.detail:
        parts.append(folded("Output", block(_shorten(worst.detail, 2_000))))
    if cause.verdict in (*_MEASURED, *_BROKEN) or worst.detail:
        parts.append(_commands(cause, report))
    return "\n\n".join(filter(None, parts))


def _change(case: Comparison) -> str:
    return prose(words.change(case, case.unit), 100)


def _grid(cause: Cause, report: Report) -> str:
    """The change over the two parameters that say most about which cases are hit."""
    first = cause.cases[0]
    hit = {case.name for case in cause.cases}
    family = [case for case in report.cases if case.benchmark == first.benchmark]
    if len(hit) < 2 or any(case.benchmark != first.benchmark for case in cause.cases):
        return ""
    values = {key: list(dict.fromkeys(case.params.get(key, "") for case in family)) for key in first.params}
    keys = sorted(
        (key for key in values if 1 < len(values[key]) <= _LARGEST_GRID),
        key=lambda key: len({case.params.get(key) for case in cause.cases}) / len(values[key]),
    )
    if len(keys) < 2:
        return ""
    down, across = sorted(keys[:2], key=lambda key: len(values[key]))
    cells = defaultdict(list)
    for case in family:
        cells[case.params.get(down, ""), case.params.get(across, "")].append(case)

    def cell(cases: Sequence[Comparison]) -> str:
        moved = [case for case in cases if case.name in hit]
        if not moved:
            others = [case.verdict for case in cases if case.verdict is not Verdict.UNCHANGED]
            return min(others, key=list(Verdict).index) if others else "·" if cases else ""
        ratio = max(moved, key=lambda case: abs(math.log(case.ratio or 1))).ratio
        share = f" ({len(moved)} of {len(cases)})" if len(moved) < len(cases) else ""
        return f"**{words.percent(ratio) if ratio else cause.verdict}**{share}"

    def name(key: str, value: str) -> str:
        return code(f"{key}={plain(value)}", 60)

    rows = [row([name(down, d), *(cell(cells[d, a]) for a in values[across])]) for d in values[down]]
    return "\n".join([header(["", *(name(across, a) for a in values[across])]), *rows])


def _commands(cause: Cause, report: Report) -> str:
    patterns, what = cause.scope.patterns, "Reproduce"
    whole = [rf"^{re.escape(name)}(\(|$)" for name in dict.fromkeys(case.benchmark for case in cause.cases)]
    if not _fits(patterns):
        patterns, what = [cause.cases[0].name], "Reproduce the first case"
    if not _fits(patterns):
        return "The case's name is too long to print. The JSON report has it."
    lines = [f"# {what}", words.reproduce(report, patterns)]
    if cause.verdict is Verdict.SLOWER and _blocks(cause):
        covering = next(filter(_fits, [cause.scope.patterns, whole]), ["."])
        lines += ["# Intended? Say why, and commit the file", words.accept_command(covering, cause.cases)]
    return block("\n".join(lines), "sh")


def _fits(patterns: Sequence[str]) -> bool:
    return sum(len(pattern) + 6 for pattern in patterns) <= _LONGEST_COMMAND


def _listing(summary: str, cases: Sequence[Comparison], room: int) -> str:
    """As many of the cases as fit in `room` bytes, folded away."""
    rows = [header(["Case", "Before", "After", "Change"])]
    room -= 300
    for case in cases:
        sides = [prose(words.quantity(value, case.unit), 60) for value in (case.base, case.head)]
        line = row([code(case.name), *sides, _change(case) or case.verdict])
        if (room := room - _size(line)) < 0:
            break
        rows.append(line)
    if left := len(cases) - len(rows) + 1:
        rows = rows if len(rows) > 1 else []
        rows.append(f"\nCut to fit: {words.plural(left, 'case')}. The JSON report has them all.")
    return folded(summary, "\n".join(rows))
