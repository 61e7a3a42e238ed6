"""A comparison as a pull-request comment or a job summary."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from abreast.model import Comparison, Report, Verdict, plain
from abreast.render.markdown_text import block, code, folded, header, prose, row
from abreast.summary import causes, words
from abreast.summary.causes import Cause
from abreast.summary.headline import advice, headline, tally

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
    top = [f"**{headline(report)}**"]
    if remedy := advice(report):
        top.append(prose(remedy))
    if report.error is not None:
        top.append(block(_shorten(report.error, 2_000)))
    bottom = [*_first_calls(report), *_notes(report.notes), *_footer(report)]
    room = LIMIT - _size(*top, *bottom) - 1_000  # The rest is kept for the lines that say what was cut.

    found = [
        cause
        for verdict in Verdict
        if verdict is not Verdict.UNCHANGED
        for cause in causes.group(report.cases, verdict)
    ]
    found.sort(key=lambda cause: (not _blocks(cause), cause.worst.accepted is not None))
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
    return cause.verdict in _BROKEN or (cause.verdict is Verdict.SLOWER and cause.worst.accepted is None)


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
    measured = prose(words.sides(report.base, report.head))
    if machines := words.machines(report):
        measured += f", paired, {code(machines)}"
    line = ". ".join(filter(None, [tally(report), measured]))
    return [line] if line else []


def _first_calls(report: Report) -> list[str]:
    cases = sorted((c for c in report.cases if c.first_call), key=lambda c: c.verdict is Verdict.FASTER)
    lines = [f"- {code(case.name, 200)}: {prose(words.first_call(case))}" for case in cases[:_MOST_NOTES]]
    if len(cases) > _MOST_NOTES:
        lines.append(f"- {words.plural(len(cases) - _MOST_NOTES, 'more case')} in the JSON report.")
    return ["**First calls**\n\n" + "\n".join(lines)] if lines else []


def _entry(cause: Cause, report: Report) -> str:
    worst = cause.worst
    sized = cause.verdict in _MEASURED and _change(worst)
    title = [f"**{words.label(worst).capitalize()}:**"]
    if sized:
        title.append(f"**{prose(words.extent(cause.cases))}** in")
    title.append(code(cause.scope.title, 300))
    if cause.scope.where:
        title.append(f"for {code(cause.scope.where, 200)}")
    title.append(f"- {len(cause.cases):,} of {words.plural(len(report.cases), 'case')}")

    facts = []
    if sized:
        which = "Case" if len(cause.cases) == 1 else "Best" if cause.verdict is Verdict.FASTER else "Worst"
        values = prose(words.before_after(worst, worst.unit), 100)
        facts.append(f"{which}: {code(worst.name)}: {values}, {_change(worst)}")
    if worst.reason:
        facts.append(f"Why: {prose(worst.reason)}")
    slowdown = cause.verdict is Verdict.SLOWER or worst.probably_slower
    if slowdown and (reached := words.changed_code(*cause.cases)):
        start, _, functions = reached.partition(": ")
        facts.append(f"{start}: {code(functions)}" if functions else start)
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
    legend = "Each cell shows the change in one case, and · means unchanged."
    if hidden := [key for key in values if key not in (down, across) and len(values[key]) > 1]:
        legend = (
            f"A cell covers every value of {code(', '.join(hidden), 200)}. It shows the largest change "
            "among those cases, and how many changed if not all did. · means that none changed."
        )
    return "\n".join([header(["", *(name(across, a) for a in values[across])]), *rows, "", legend])


def _commands(cause: Cause, report: Report) -> str:
    patterns, what = cause.scope.patterns, "Reproduce"
    whole = [rf"^{re.escape(name)}(\(|$)" for name in dict.fromkeys(case.benchmark for case in cause.cases)]
    if not _fits(patterns):
        patterns, what = [cause.cases[0].name], "Reproduce the first case"
    if not _fits([*patterns, *report.options]):
        return "The case's name is too long to print. The JSON report has it."
    lines = [f"# {what}", words.command("compare", words.same_again(report), patterns)]
    if cause.verdict is Verdict.SLOWER and _blocks(cause):
        covering = next(filter(_fits, [cause.scope.patterns, whole]), ["."])
        lines += [
            "# If the slowdown is intended, fill in the reason, run this, and commit the file that it writes",
            words.accept_command(covering, cause.cases),
        ]
    return block("\n".join(lines), "sh")


def _fits(patterns: Sequence[str]) -> bool:
    return sum(len(pattern) + 6 for pattern in patterns) <= _LONGEST_COMMAND


def _listing(summary: str, cases: Sequence[Comparison], room: int) -> str:
    """As many of the cases as fit in `room` bytes, folded away."""
    with_rates = any(map(words.head_rates, cases))
    rows = [header(["Case", "Before", "After", "Change", *["Rate"] * with_rates])]
    room -= 300
    for case in cases:
        sides = [prose(words.quantity(value, case.unit), 60) for value in (case.base, case.head)]
        rates = [", ".join(words.head_rates(case))] * with_rates
        line = row([code(case.name), *sides, _change(case) or words.kind(case), *rates])
        if (room := room - _size(line)) < 0:
            break
        rows.append(line)
    if left := len(cases) - len(rows) + 1:
        rows = rows if len(rows) > 1 else []
        rows.append(f"\nCut to fit: {words.plural(left, 'case')}. The JSON report has them all.")
    return folded(summary, "\n".join(rows))
