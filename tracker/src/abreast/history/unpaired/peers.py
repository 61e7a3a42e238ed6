"""Finds each case's steps with the help of the cases whose noise it shares."""

import numpy as np
from numpy.typing import NDArray

from abreast.history.model import Floats
from abreast.history.results.files import Indices
from abreast.history.series.robust import spread
from abreast.history.series.steps import Step, find_steps, fit

_REACH = 100
"""How many cases on each side are tried as peers. Trying all would cost the square of their number."""
_MOST_PEERS = 8
_RUNS_FOR_A_PEER = 15
_SWEEPS = 2


def steps_by_case(levels: Floats, smallest: float) -> list[list[Step]]:
    """For a runs x cases table with NaN gaps, kin side by side. Indices count a case's own values."""
    known = ~np.isnan(levels.T)
    series = [case[rows] for case, rows in zip(levels.T, known, strict=True)]
    steps = [find_steps(case, smallest) for case in series]
    rest = np.zeros(known.shape)
    for index, case in enumerate(series):
        rest[index, known[index]] = _rest(case, steps[index])
    helped = [(index, *_peers(rest, index, known[index])) for index in range(len(series))]
    # A step that one sweep finds no longer passes for its case's noise in the next.
    for index, peers, weights in helped * _SWEEPS:
        if len(peers):
            case = series[index]
            quiet = case - weights @ rest[peers][:, known[index]]
            if spread(quiet) < 0.9 * spread(case):
                steps[index] = find_steps(case, smallest, quiet=quiet)
                rest[index, known[index]] = _rest(case, steps[index])
    return steps


def _rest(series: Floats, steps: list[Step]) -> Floats:
    rest = series - fit(steps, len(series))
    return rest - np.median(rest) if len(rest) else rest


def _peers(rest: Floats, index: int, rows: NDArray[np.bool_]) -> tuple[Indices, Floats]:
    """The cases that best foretell this one's run-to-run differences, and their weights."""
    count = min(_MOST_PEERS, int(rows.sum()) // _RUNS_FOR_A_PEER)
    first = max(index - _REACH, 0)
    jumps = np.diff(rest[first : index + _REACH + 1].compress(rows, axis=1))
    own = jumps[index - first].copy()
    jumps[index - first] = 0
    likeness = np.abs(jumps @ own) / np.sqrt(np.einsum("ij,ij->i", jumps, jumps) * (own @ own) + 1e-300)
    best = np.argsort(-likeness)[:count]
    best = best[likeness[best] * np.sqrt(len(own)) > 4]  # Chance hardly reaches that.
    return first + best, np.linalg.lstsq(jumps[best].T, own, rcond=1e-6)[0]
