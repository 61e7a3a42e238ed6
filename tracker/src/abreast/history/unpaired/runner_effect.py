"""Estimates what the runner adds to each of the log times of unpaired runs.

A type of runner moves each benchmark by its own fixed amount, so its effect is a few patterns across the
cases, each with one strength for each run. The code's steps are what those patterns leave over.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from abreast.history.model import Floats
from abreast.history.results.files import Indices
from abreast.history.series.cuts import SHORTEST
from abreast.history.series.robust import column_medians, shift, spread
from abreast.history.series.steps import Step, find_steps, fit

FEWEST_BENCHMARKS = 4
_MOST_PATTERNS = 5
_WIDE = 8
"""A pattern that involves this many benchmarks counts as the runner's."""
_ROUNDS = 3
_MOST_CASES = 100
"""The strengths of the patterns are fitted on this many cases. More would cost time and add little."""


def runner_effect(logs: Floats, benchmarks: Sequence[str], smallest: float) -> Floats:
    """Takes a runs x cases table with NaN gaps, and each case's benchmark. Returns a table of the same shape."""
    if len(set(benchmarks)) < FEWEST_BENCHMARKS or len(logs) < 2 * SHORTEST:
        return np.zeros_like(logs)
    chosen = _representatives(logs, benchmarks)
    sizes = Counter(benchmarks[column] for column in chosen)
    votes = np.array(
        [1 / sizes[benchmarks[column]] for column in chosen]
    )  # A benchmark's cases share one vote.
    strengths, patterns = _fit(logs[:, chosen], votes, smallest)
    shares = np.ones((logs.shape[1], patterns.shape[1]))
    if len(chosen) < len(shares) and not (patterns == 1).all():
        shares = _shares(logs, strengths, np.median(patterns, axis=0))
    shares[chosen] = patterns
    return strengths @ shares.T


def _representatives(logs: Floats, benchmarks: Sequence[str]) -> Indices:
    """One case of each benchmark, then a second of each and so on, with those that have most runs first."""
    shuffled = np.random.default_rng(0).permutation(
        len(benchmarks)
    )  # Neighbours by name resemble each other.
    taken: Counter[str] = Counter()
    turns = {}
    for column in shuffled[np.argsort(np.isnan(logs).sum(axis=0)[shuffled], kind="stable")].tolist():
        turns[column] = taken[benchmarks[column]]
        taken[benchmarks[column]] += 1
    return np.sort(sorted(turns, key=turns.__getitem__)[:_MOST_CASES])


def _shares(logs: Floats, strengths: Floats, typical: Floats) -> Floats:
    """How much of each pattern each case takes, from a robust fit to its run-to-run differences."""
    jumps, design = np.diff(logs, axis=0).T, np.diff(strengths, axis=0)
    known = ~np.isnan(jumps)
    jumps[~known] = 0
    shares = np.tile(typical, (len(jumps), 1))
    enough = known.sum(axis=1) >= 5 * len(typical)
    for _ in range(3):
        misses = np.where(known, np.abs(jumps - shares @ design.T), np.nan)
        noise = 1.5 * column_medians(misses.T)[:, None] + 1e-4
        weights = np.nan_to_num(1 / (1 + (misses / noise / 3) ** 2))
        shares[enough] = _regress(design, jumps, weights)[enough]
    return shares


def _fit(logs: Floats, votes: Floats, smallest: float) -> tuple[Floats, Floats]:
    """Each run's strengths and each case's patterns. It alternates between fitting those and the code's steps."""
    effect, code = np.zeros_like(logs), np.zeros_like(logs)
    count = min(_MOST_PATTERNS, round(float(votes.sum())) // 8, len(logs) // 25)
    for _ in range(_ROUNDS):
        strengths, patterns = _project(logs - code, effect, votes, count)
        effect = strengths @ patterns.T
        steps = _all_steps(logs - effect, smallest / 2)
        if _correct_shared_steps(logs, effect, patterns, steps, votes, smallest):
            steps = _all_steps(logs - effect, smallest / 2)
        for column, found in enumerate(steps):
            rows = np.flatnonzero(~np.isnan(logs[:, column]))
            code[rows, column] = fit(found, len(rows))
    return _project(logs - code, effect, votes, count)


def _all_steps(table: Floats, smallest: float) -> list[list[Step]]:
    return [find_steps(column[~np.isnan(column)], smallest, ramps=False) for column in table.T]


def _project(logs: Floats, effect: Floats, votes: Floats, count: int) -> tuple[Floats, Floats]:
    """Improves on `effect`. Returns the runs x patterns strengths and the cases x patterns table."""
    known = ~np.isnan(logs)
    residuals = logs - effect
    centred = np.where(known, logs - np.nanmedian(residuals, axis=0), effect)
    noise = np.array([spread(column[~np.isnan(column)]) for column in residuals.T])
    noise = np.maximum(noise, np.median(noise))  # Otherwise one quiet case would decide the whole fit.
    patterns = _patterns(centred, known, noise, votes, count)
    weights = known * votes / noise**2
    trust = np.ones_like(logs)
    for _ in range(6):
        strengths = _regress(patterns, centred, weights * trust)
        misses = (centred - strengths @ patterns.T) / noise
        trust = 1 / (1 + (misses / 2) ** 2)
    # A run with hardly more cases than there are patterns would explain its own steps away.
    strengths[(known * votes).sum(axis=1) < max(FEWEST_BENCHMARKS - 1.5, 2 * count)] = 0
    return strengths, patterns


def _patterns(centred: Floats, known: Floats, noise: Floats, votes: Floats, count: int) -> Floats:
    """Principal components of run-to-run differences, in which a real step is only one point."""
    if count == 0:
        return np.ones((centred.shape[1], 1))
    jumps = np.diff(centred, axis=0)
    limit = 2 * np.quantile(np.abs(jumps), 0.95, axis=0)
    # A jump far larger than those of the other cases is not the runner's, so it is left out.
    usual = np.abs(jumps) <= 2 * np.maximum(np.median(limit), np.median(np.abs(jumps), axis=1, keepdims=True))
    scale = noise / np.sqrt(votes)
    jumps = np.clip(jumps, -limit, limit) * usual
    _, sizes, directions = np.linalg.svd(jumps / scale, full_matrices=False)
    # A pattern must stand out from the noise and involve many benchmarks: what only a few share can be code.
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


def _correct_shared_steps(
    logs: Floats, effect: Floats, patterns: Floats, steps: list[list[Step]], votes: Floats, smallest: float
) -> bool:
    """Where many cases step at once, the fit takes part of that for the runner, which shifts the other cases.

    This corrects `effect` in place, so that most cases and the runner stay level across such a commit.
    Returns whether there was one.
    """
    stepping = np.zeros(len(logs))
    for column, found in enumerate(steps):
        rows = np.flatnonzero(~np.isnan(logs[:, column]))
        for step in found:
            stepping[rows[step.window[0]] : rows[step.window[1]] + 1] += votes[column]
    places = []
    while stepping.max() >= max(1.5, 0.2 * votes.sum()):
        peak = int(stepping.argmax())
        places.append(peak)
        stepping[max(peak - 2 * SHORTEST, 0) : peak + 2 * SHORTEST] = 0
    bounds = [0, *sorted(places), len(logs)]
    for start, place, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        near = slice(max(start, place - 50), place), slice(place, min(end, place + 50))
        old, new = (column_medians(logs[side] - effect[side]) for side in near)
        moved = new - old
        common = np.median(effect, axis=1)
        drift, error = shift(common[start:place], common[place:end])
        effect[place:] += _leaked_change(moved, patterns, votes, drift, max(error, smallest / 4), smallest)
    return bool(places)


def _leaked_change(
    moved: Floats, patterns: Floats, votes: Floats, drift: float, error: float, smallest: float
) -> Floats:
    """The part of each case's move that came from the fit. Several guesses are refined, and the best is kept."""
    known = ~np.isnan(moved)
    if not known.any():
        return np.zeros_like(moved)
    votes, moved = votes * known, np.nan_to_num(moved)
    guesses = np.append(np.quantile(moved[known], np.linspace(0.05, 0.95, 10)), -drift)
    leaks = np.outer(guesses, np.ones_like(moved))
    for limit in (smallest, smallest / 2, smallest / 3, smallest / 3):
        unmoved = np.exp(-(((moved - leaks) / limit) ** 2)) * votes
        leaks = _regress(patterns, np.broadcast_to(moved, leaks.shape), unmoved + 1e-9 * votes) @ patterns.T
    share = np.exp(-(((moved - leaks) / (smallest / 2)) ** 2)) @ votes / votes.sum()
    unlikely = np.minimum(1, ((drift + np.median(leaks, axis=1)) / (4 * error)) ** 2)
    return np.asarray(leaks[(share - unlikely / 2).argmax()])
