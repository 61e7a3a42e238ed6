"""Stable names for cases, and choosing cases by name."""

import difflib
import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import TypeVar

from abreast.errors import AbreastError
from abreast.model import Case, plain

C = TypeVar("C", bound=Case)

MOST_CASES = 200_000
_MOST_PARAMS = 100
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_LONGEST = 60
_LONGEST_KEPT = 2000
_RATE = re.compile(r"flops|/s(ec(ond)?)?$|per[ _]sec(ond)?|^[kmg]?(hz|bps|ops|iops|fps|qps|rps)$", re.I)


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def stable_values(reprs: Iterable[str]) -> list[str]:
    """One parameter's reprs as short, distinct, printable lines that are the same in every process."""
    seen: Counter[str] = Counter()
    values = []
    for text in reprs:
        text = _ADDRESS.sub("", text)
        if len(text) > _LONGEST or not text.isprintable():
            start = "".join(filter(str.isprintable, " ".join(text[:200].split())))[: _LONGEST - 12]
            text = f"{start}...{digest([text])[:8]}"
        # Told apart as they are printed, where a word has no quotes.
        value, word = text, plain(text)
        while seen[plain(value)]:
            value = f"{text} ({seen[word]})"
            seen[word] += 1
        seen[plain(value)] += 1
        values.append(value)
    return values


def full_values(reprs: Sequence[str]) -> dict[str, str]:
    """The whole text of each value that `stable_values` cuts short, so that a page can show the part that differs."""
    pairs = zip(stable_values(reprs), reprs, strict=True)
    return {value: _ADDRESS.sub("", text)[:_LONGEST_KEPT] for value, text in pairs if len(text) > _LONGEST}


def count_cases(benchmark: str, params: Sequence[Sized], before: int) -> int:
    """How many cases these parameters make, refused before any is listed if the suite has no room for them."""
    if len(params) > _MOST_PARAMS:
        raise AbreastError(
            f"{benchmark} has {len(params):,} parameters, past the limit of {_MOST_PARAMS}. Split it into "
            "several benchmarks."
        )
    count = math.prod(map(len, params))
    if before + count > MOST_CASES:
        raise AbreastError(
            f"{benchmark} takes the suite past the limit of {MOST_CASES:,} cases: each combination of "
            f"its params is one case, and there are {count:,}. Give it fewer values."
        )
    return count


def is_rate(benchmark: str, unit: str) -> bool:
    """Whether higher is better, going by the unit or, where a tracked value has none, by the name."""
    if unit != "unit":
        return bool(_RATE.search(unit))
    return bool(re.search(r"flops|throughput|per_sec", benchmark.rpartition(".")[2], re.I))


def select(cases: Sequence[C], patterns: Sequence[str], pretty_names: Mapping[str, str] = {}) -> list[C]:
    """The cases that any pattern picks, or all of them without one.

    A pattern is a case's exact name, or else a regex searched in that name and in asv's form of it.
    It also picks a case whose name it is without the module or the class, and all the cases of a benchmark
    whose `pretty_name` it equals or matches.
    """
    if not patterns:
        return list(cases)
    exact = {case.name for case in cases}.intersection(patterns)
    titles = set(pretty_names.values()).intersection(patterns)
    literal = exact | {title for title in titles if not is_regex(title)}
    regexes = [_compile(pattern) for pattern in patterns if pattern not in literal]
    # As a regex, `time_sum(n=1)` would have a group in place of its parentheses.
    endings = tuple(f".{regex.pattern}" for regex in regexes if regex.pattern.endswith(")"))

    def matches(*texts: str) -> bool:
        return any(text.endswith(endings) or any(regex.search(text) for regex in regexes) for text in texts)

    whole = {name for name, title in pretty_names.items() if title and (title in titles or matches(title))}
    return [
        case
        for case in cases
        if case.name in exact or case.benchmark in whole or (regexes and matches(case.name, _asv_name(case)))
    ]


def require(cases: Sequence[C], patterns: Sequence[str], pretty_names: Mapping[str, str] = {}) -> list[C]:
    """Like `select`, where a pattern that picks nothing is a mistake."""
    if not cases:
        raise AbreastError(
            "nothing was measured: no benchmarks were found.\nIn an asv project, check benchmark_dir. "
            "With pytest, a benchmark is a test that has the `benchmark` fixture or marker, in a file "
            "that pytest collects."
        )
    known = {case.name for case in cases}
    for pattern in patterns:
        if pattern not in known and not select(cases, [pattern], pretty_names):
            near = difflib.get_close_matches(pattern, sorted(known)[:5000], cutoff=0)
            raise AbreastError(
                f"nothing was measured: no case matches {pattern!r}. The closest names, out of "
                f"{len(known)}:\n  " + "\n  ".join(near)
            )
    return select(cases, patterns, pretty_names)


def is_regex(pattern: str) -> bool:
    try:
        _compile(pattern)
    except AbreastError:
        return False
    return True


def _asv_name(case: Case) -> str:
    return f"{case.benchmark}({', '.join(case.params.values())})"


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise AbreastError(f"{pattern!r} is neither the name of a case nor a valid regex: {error}.") from None
