"""Short labels for long parameter values, which keep the part that tells each value from its neighbours."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from abreast.model import Case, plain

_LONGEST = 40
_LAST_NAME = re.compile(r"<(?:class '|function |built-in function )?(?:[\w<>]+\.)*(\w+)(?:'| object)?>")


class ValueLabels:
    """Labels are for display only. Commands, links and JSON keep the values that identify the cases."""

    def __init__(self, cases: Iterable[Case] = (), full_values: Mapping[str, str] = {}) -> None:
        parameters = defaultdict(set)
        for case in cases:
            for key, value in case.params.items():
                if len(plain(value)) > _LONGEST:
                    parameters[case.benchmark, key].add(value)
        self._labels: dict[str, str] = {}
        for values in parameters.values():
            for value, label in _shorten({value: full_values.get(value, value) for value in values}).items():
                self._labels[plain(value)] = max(label, self._labels.get(plain(value), ""), key=len)
        longest_first = sorted(self._labels, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def apply(self, text: str) -> str:
        """The text with each long value in it replaced by its label."""
        return self._pattern.sub(lambda found: self._labels[found[0]], text) if self._labels else text


def _shorten(texts: Mapping[str, str]) -> dict[str, str]:
    """The first kind of label that differs for all the values of one parameter."""
    whole = {value: " ".join(text.split()) for value, text in texts.items()}
    last_names = {
        value: f"…{found[1]}" for value, text in whole.items() if (found := _LAST_NAME.fullmatch(text))
    }
    for labels in (
        last_names,
        {value: _around_difference(text, whole.values()) for value, text in whole.items()},
    ):
        if len(set(labels.values())) == len(texts):
            return labels
    return {value: plain(value) for value in texts}


def _common_start(one: str, other: str) -> int:
    return next(
        (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other))
    )


def _around_difference(text: str, texts: Iterable[str]) -> str:
    """The part of `text` from the word in which it departs from the most similar other text."""
    shared = max((_common_start(text, other) for other in texts if other != text), default=0)
    start = 0 if shared < _LONGEST - 8 else len(re.sub(r"\w{1,20}$", "", text[:shared]))
    return "…" * (start > 0) + text[start : start + _LONGEST] + "…" * (start + _LONGEST < len(text))
