"""An explanation, in words and for the terminal. The flame graph's page shows the same tables."""

from dataclasses import dataclass

from abreast.commands.explain.model import Explanation, ProfileRow, leading, most_recounted
from abreast.model import Verdict
from abreast.render import terminal
from abreast.summary import words

_LONGEST_LINE = 90


@dataclass(frozen=True)
class TextTable:
    title: str
    counted: str
    rows: list[ProfileRow]


def headline(found: Explanation) -> str:
    case = found.case
    verdict = (
        "No difference to explain" if case.verdict is Verdict.UNCHANGED else words.label(case).capitalize()
    )
    return f"{verdict}: {case.name} {words.change(case, case.unit)}, {words.before_after(case, case.unit)}"


def notes(found: Explanation) -> list[str]:
    advice = {
        Verdict.UNCHANGED: "The base and the head differ by less than the threshold. "
        "To examine a smaller change, lower --threshold.",
        Verdict.INCONCLUSIVE: "It is not certain that the base and the head differ, so the rows may be noise. "
        "Raise --budget to find out.",
        Verdict.WRONG: f"The base and the head give different answers: {found.case.reason}",
    }
    sides = words.sides(found.base, found.head)
    return [*filter(None, [advice.get(found.case.verdict), _shortfall(found)]), sides, *found.notes]


def _shortfall(found: Explanation) -> str | None:
    case = found.case
    profiled = sum(frame.head - frame.base for frame in found.frames if frame.parent is None)
    if case.verdict is not Verdict.SLOWER or 2 * profiled > (case.head or 0) - (case.base or 0):
        return None
    return (
        "The profile shows less than half of the slowdown. "
        "The rest may be page faults, or a cost that only some calls pay."
    )


def tables(found: Explanation, most: int) -> list[TextTable]:
    """Each has the rows that explain the change, a few that went the other way, then other changed counts."""
    kinds = [
        ("By line", "runs", found.lines),
        ("By function", "calls", found.functions),
        ("By torch operator", "calls", found.operators),
    ]
    return [TextTable(title, counted, _shown(rows, found, most)) for title, counted, rows in kinds if rows]


def _shown(rows: list[ProfileRow], found: Explanation, most: int) -> list[ProfileRow]:
    ranked = leading(rows, found.case)[:most] + leading(rows, found.case, True)[: most // 3]
    return ranked + [row for row in most_recounted(rows) if row not in ranked][: most // 2]


def change(row: ProfileRow) -> str:
    return words.difference(row.seconds, "seconds") if row.stands_out and row.seconds else "unclear"


def times(row: ProfileRow) -> str:
    return " -> ".join(words.quantity(time, "seconds") if time else "0" for time in (row.base, row.head))


def counts(row: ProfileRow) -> str:
    both = (f"{n:,.0f}" if n >= 100 else f"{n:.3g}" for n in (row.base_count, row.head_count))
    return " -> ".join(dict.fromkeys(both))


def place(row: ProfileRow) -> str:
    parts = [row.where, row.function and f"in {row.function}"]
    remarks = ["(removed)" * row.removed, "(including what it calls)" * row.with_calls]
    return " ".join(filter(None, parts + remarks))


def show(found: Explanation) -> None:
    terminal.say(headline(found), "bold red" if found.case.verdict is Verdict.SLOWER else "bold")
    shown = tables(found, 8)
    for table in shown:
        terminal.say()
        terminal.say(table.title, "bold")
        if not table.rows:
            terminal.say("  Nothing here changed by more than its noise.")
            continue
        cells = [
            ("change", "base -> head", table.counted),
            *((change(r), times(r), counts(r)) for r in table.rows),
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        header, *figures = ("  ".join(map(str.rjust, row, widths)) for row in cells)
        terminal.say(f"  {header}", "dim")
        for row, text in zip(table.rows, figures, strict=True):
            what = row.what[:_LONGEST_LINE] + "..." * (len(row.what) > _LONGEST_LINE)
            line = f"  {text}  {'*' if row.touched else ' '} {what}   {place(row)}"
            terminal.say(line.rstrip(), "yellow" if row.touched else "")
    terminal.say()
    if shown:
        terminal.say("* marks code that the diff changes. Figures are for one call of the benchmark.")
    for note in notes(found):
        terminal.say(note)
