"""A setup is reused only where the call can be shown to leave nothing behind."""

import collections
import dataclasses
import functools

import numpy as np
import pytest

from abreast.worker import imports, reuse
from abreast.worker.subject import Subject


@dataclasses.dataclass
class Rows:
    rows: list

    @functools.cached_property
    def total(self):
        return sum(self.rows)


def appender():
    rows = []
    return lambda: rows.append(1)


@pytest.mark.parametrize(
    ("make", "use", "safe"),
    [
        (lambda: np.arange(9.0), np.sum, True),
        (lambda: Rows([2, 1]), lambda x: sorted(x.rows), True),
        (lambda: collections.Counter("abc"), lambda x: x["a"], True),
        (lambda: -np.arange(9.0), np.ndarray.sort, False),
        (lambda: Rows([2, 1]), lambda x: x.rows.sort(), False),
        (lambda: Rows([2, 1]), lambda x: x.total, False),
        (lambda: collections.defaultdict(int), lambda x: x["a"], False),
        (lambda: np.random.default_rng(0), lambda x: x.random() and None, False),
        (lambda: iter([1] * 9), next, False),
        (appender, lambda x: x(), False),
    ],
)
def test_a_call_that_changes_its_data_is_not_safe(monkeypatch, make, use, safe):
    class Case(Subject):
        def set_up(self):
            self.arguments = (make(),)

    monkeypatch.setitem(imports._own, "folder", "/nowhere")
    subject = Case()
    subject.function = lambda x: use(x)
    assert reuse.is_safe(subject) == safe
