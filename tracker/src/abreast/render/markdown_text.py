"""Users' text as GitHub Markdown that stays text.

A backslash stops formatting, but GitHub still turns `\\@name` and `\\#12` into a ping and a link. Only code
is left alone, so anything that is not a plain word becomes code.
"""

import re
from collections.abc import Iterable, Sequence

_PLAIN_WORD = re.compile(r"[(\"']*[+-]?[^\W_]+([-.,'][^\W_]+)*%?[)\"'.,;:?!]*|-|->|[<>]?=")
_AUTOLINK = re.compile(r"gh-\d|www\.", re.IGNORECASE)
_QUOTED_OR_WORD = re.compile(r"(?<!\S)`([^`]+)`([.,;:]?)(?!\S)|\S+")


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _line(text: str, longest: int) -> str:
    return _printable(text[:longest]).strip() + ("..." if len(text) > longest else "")


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, longest: int = 600) -> str:
    text = _line(text, longest)
    if not text:
        return ""
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def prose(text: str, longest: int = 600) -> str:
    """One line, for the middle or the end of a line. What the writer put in backticks stays code."""

    def protect(word: re.Match[str]) -> str:
        if word[1] is not None:
            return code(word[1], longest) + word[2]
        plain = _PLAIN_WORD.fullmatch(word[0]) and not _AUTOLINK.search(word[0])
        return word[0] if plain else code(word[0], longest + 3)

    return _QUOTED_OR_WORD.sub(protect, _line(text, longest))


def block(text: str, language: str = "text") -> str:
    text = "\n".join(map(_printable, text.strip("\n").splitlines()))
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def row(cells: Iterable[str]) -> str:
    """A table's row, from cells that are Markdown already. A pipe ends a cell even inside code."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def header(cells: Sequence[str]) -> str:
    return f"{row(cells)}\n{row(['---'] * len(cells))}"


def folded(summary: str, body: str) -> str:
    """`summary` is HTML, so it must not hold users' text."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
