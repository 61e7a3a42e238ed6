"""Estimates what the runner adds to each of the log times of unpaired runs.

A type of runner moves each benchmark by its own fixed amount, so its effect is a few patterns across the
cases, each with one strength for each run. The code's steps are what those patterns leave over.
"""

import numpy as np

from abreast.history.model import Floats
from abreast.history.series.robust import column_medians, shift, spread
from abreast.history.series.steps import SHORTEST, Step, find_steps, fit

FEWEST_BENCHMARKS = 4
_MOST_PATTERNS = 5
_WIDE = 8
"""A pattern that involves this many benchmarks counts as the runner's."""
_ROUNDS = 3


def runner_effect(logs: Floats, votes: Floats, smallest: float) -> Floats:
    """For a runs x cases table with NaN gaps. Each benchmark has one vote, which its cases share."""
    benchmarks = round(float(votes.sum()))
    effect, code = np.zeros_like(logs), np.zeros_like(logs)
    if benchmarks < FEWEST_BENCHMARKS or len(logs) < 2 * SHORTEST:
        return effect
    count = min(_MOST_PATTERNS, benchmarks // 8, len(logs) // 25)
    for _ in range(_ROUNDS):
        effect, patterns = _project(logs - code, effect, votes, count)
        steps = _all_steps(logs - effect, smallest / 2)
        if _settle_crowds(logs, effect, patterns, steps, votes, smallest):
            steps = _all_steps(logs - effect, smallest / 2)
        for column, found in enumerate(steps):
            rows = np.flatnonzero(~np.isnan(logs[:, column]))
            code[rows, column] = fit(found, len(rows))
    return _project(logs - code, effect, votes, count)[0]


def _all_steps(table: Floats, smallest: float) -> list[list[Step]]:
    return [find_steps(column[~np.isnan(column)], smallest, ramps=False) for column in table.T]


def _project(logs: Floats, effect: Floats, votes: Floats, count: int) -> tuple[Floats, Floats]:
    """A better effect, and its patterns as a cases x patterns table."""
    known = ~np.isnan(logs)
    rest = logs - effect
    centred = np.where(known, logs - np.nanmedian(rest, axis=0), effect)
    noise = np.array([spread(column[~np.isnan(column)]) for column in rest.T])
    noise = np.maximum(noise, np.median(noise))  # Or one quiet case would pass for the runner.
    patterns = _patterns(centred, known, noise, votes, count)
    weights = known * votes / noise**2
    trust = np.ones_like(logs)
    for _ in range(6):
        strengths = _regress(patterns, centred, weights * trust)
        misses = (centred - strengths @ patterns.T) / noise
        trust = 1 / (1 + (misses / 2) ** 2)
    # A run with hardly more cases than there are patterns would explain its own steps away.
    strengths[(known * votes).sum(axis=1) < max(FEWEST_BENCHMARKS - 1.5, 2 * count)] = 0
    return strengths @ patterns.T, patterns


def _patterns(centred: Floats, known: Floats, noise: Floats, votes: Floats, count: int) -> Floats:
    """Principal components of run-to-run differences, in which a real step is only one point."""
    if count == 0:
        return np.ones((centred.shape[1], 1))
    jumps = np.diff(centred, axis=0)
    reach = 2 * np.quantile(np.abs(jumps), 0.95, axis=0)
    # A jump far beyond those of the rest of the suite is that case's own affair.
    usual = np.abs(jumps) <= 2 * np.maximum(np.median(reach), np.median(np.abs(jumps), axis=1, keepdims=True))
    scale = noise / np.sqrt(votes)
    jumps = np.clip(jumps, -reach, reach) * usual
    _, sizes, directions = np.linalg.svd(jumps / scale, full_matrices=False)
    # Keep those that stand out from the noise and are spread wide. What a few benchmarks share can be code.
    real = sizes[:count] > 2 * np.median(sizes)
    real &= 1 / (directions[:count] ** 4 / votes).sum(axis=1) > min(_WIDE, votes.sum() / 3)
    if not real.any():
        return np.ones((centred.shape[1], 1))
    patterns: Floats = directions[:count][real].T * scale[:, None]
    seen = known[1:] * known[:-1] * usual
    # A case with gaps gets its share of each pattern from the runs that it has.
    strengths = _regress(patterns, jumps, seen / scale**2)
    enough = seen.sum(axis=0) >= 5 * count
    patterns[enough] = _regress(strengths, jumps.T, seen.T.astype(float))[enough]
    patterns[~enough] = np.median(patterns[enough], axis=0) if enough.any() else patterns[~enough]
    return np.asarray(patterns / np.abs(patterns).mean(axis=0))


def _regress(design: Floats, table: Floats, weights: Floats) -> Floats:
    """One weighted least-squares fit for each row of the table."""
    count = design.shape[1]
    normal = (weights @ (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)).reshape(
        -1, count, count
    )
    return np.asarray((np.linalg.pinv(normal) @ ((weights * table) @ design)[:, :, None])[:, :, 0])


def _settle_crowds(
    logs: Floats, effect: Floats, patterns: Floats, steps: list[list[Step]], votes: Floats, smallest: float
) -> bool:
    """Where many cases step at once, part of that leaks into the effect, and from there into the rest.

    Corrects the effect in place, to the reading that leaves most cases still and the runner as it was.
    """
    crowd = np.zeros(len(logs))
    for column, found in enumerate(steps):
        rows = np.flatnonzero(~np.isnan(logs[:, column]))
        for step in found:
            crowd[rows[step.window[0]] : rows[step.window[1]] + 1] += votes[column]
    places = []
    while crowd.max() >= max(1.5, 0.2 * votes.sum()):
        peak = int(crowd.argmax())
        places.append(peak)
        crowd[max(peak - 2 * SHORTEST, 0) : peak + 2 * SHORTEST] = 0
    bounds = [0, *sorted(places), len(logs)]
    for start, place, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        near = slice(max(start, place - 50), place), slice(place, min(end, place + 50))
        old, new = (column_medians(logs[side] - effect[side]) for side in near)
        moved = new - old
        common = np.median(effect, axis=1)
        drift, error = shift(common[start:place], common[place:end])
        effect[place:] += _leak(moved, patterns, votes, drift, max(error, smallest / 4), smallest)
    return bool(places)


def _leak(
    moved: Floats, patterns: Floats, votes: Floats, drift: float, error: float, smallest: float
) -> Floats:
    known = ~np.isnan(moved)
    if not known.any():
        return np.zeros_like(moved)
    votes, moved = votes * known, np.nan_to_num(moved)
    guesses = np.append(np.quantile(moved[known], np.linspace(0.05, 0.95, 10)), -drift)
    leaks = np.outer(guesses, np.ones_like(moved))
    for reach in (smallest, smallest / 2, smallest / 3, smallest / 3):
        still = np.exp(-(((moved - leaks) / reach) ** 2)) * votes
        leaks = _regress(patterns, np.broadcast_to(moved, leaks.shape), still + 1e-9 * votes) @ patterns.T
    share = np.exp(-(((moved - leaks) / (smallest / 2)) ** 2)) @ votes / votes.sum()
    unlikely = np.minimum(1, ((drift + np.median(leaks, axis=1)) / (4 * error)) ** 2)
    return np.asarray(leaks[(share - unlikely / 2).argmax()])
