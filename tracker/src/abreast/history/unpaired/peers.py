"""Finds each case's steps with the help of the cases whose noise it shares."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from abreast.history.model import Floats
from abreast.history.results.files import Indices
from abreast.history.series.robust import median, spread
from abreast.history.series.steps import Step, find_steps, fit, rough_fit

_REACH = 100
"""How many cases on each side are tried as peers. Trying all would cost the square of their number."""
_MOST_PEERS = 8
_RUNS_FOR_A_PEER = 15


def steps_by_case(levels: Floats, smallest: Sequence[float]) -> list[list[Step]]:
    """Takes a runs x cases table with NaN gaps, in which related cases are neighbours.

    The indices of a case's steps count only the runs in which it has a value.
    """
    known = np.ascontiguousarray(~np.isnan(levels.T))
    series = [case[rows] for case, rows in zip(levels.T, known, strict=True)]
    residuals = np.zeros(known.shape)

    def search(index: int, denoised: Floats | None) -> list[Step]:
        steps = find_steps(series[index], smallest[index], denoised=denoised)
        residuals[index, known[index]] = _centred(series[index] - fit(steps, len(series[index])))
        return steps

    def denoise(index: int) -> Floats | None:
        if index not in helpers:
            return None
        peers, weights = helpers[index]
        rest: Floats = series[index] - (weights @ residuals[peers])[known[index]]
        return rest if len(peers) and spread(rest) < 0.9 * spread(series[index]) else None

    cases = range(len(series))
    for index in cases:  # Clear steps are taken out first, so that they do not pass for noise.
        residuals[index, known[index]] = _centred(series[index] - rough_fit(series[index], smallest[index]))
    # A case whose noise is small beside its threshold shows its steps without help.
    helpers = {i: _peers(residuals, i, known[i]) for i in cases if spread(series[i]) > smallest[i] / 3}
    used, steps = [], []
    for index in cases:
        used.append(denoise(index))
        steps.append(search(index, denoised=used[index]))
    # A step that was found in a peer since then no longer passes for that peer's noise.
    for index, before in enumerate(used):
        now = denoise(index)
        if now is not None and (before is None or np.ptp(now - before) > smallest[index] / 2):
            steps[index] = search(index, denoised=now)
    return steps


def _centred(values: Floats) -> Floats:
    return values - median(values) if len(values) else values


def _peers(residuals: Floats, index: int, rows: NDArray[np.bool_]) -> tuple[Indices, Floats]:
    """The cases that best predict this one's run-to-run differences, and their weights."""
    count = min(_MOST_PEERS, int(rows.sum()) // _RUNS_FOR_A_PEER)
    first = max(index - _REACH, 0)
    near = residuals[first : index + _REACH + 1]
    jumps = np.diff(near if rows.all() else near.compress(rows, axis=1))
    own = jumps[index - first].copy()
    jumps[index - first] = 0
    likeness = np.abs(jumps @ own) / np.sqrt(np.einsum("ij,ij->i", jumps, jumps) * (own @ own) + 1e-300)
    best = np.argsort(-likeness)[:count]
    best = best[likeness[best] * np.sqrt(len(own)) > 4]  # Four standard errors, which chance hardly reaches.
    return first + best, np.linalg.lstsq(jumps[best].T, own, rcond=1e-6)[0]
