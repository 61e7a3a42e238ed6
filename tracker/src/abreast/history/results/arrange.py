"""Puts commits in order, and samples into lines."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from abreast.history.model import Commit
from abreast.history.results.files import ResultFile


def by_date(samples: Sequence[ResultFile]) -> list[Commit]:
    """The order without a repository. A commit follows the one it was paired with, whatever their dates."""
    commits: dict[str, Commit] = {}
    dates: dict[str, tuple[float, float]] = {}
    earlier = defaultdict(set)
    for sample in sorted(samples, key=lambda sample: sample.paired):
        commits[sample.commit] = Commit(sample.commit, sample.date, sample.subject)
        started = sample.started.timestamp() if sample.started else 0.0
        dates[sample.commit] = (sample.date.timestamp() if sample.date else started, started)
        if sample.previous:
            earlier[sample.commit].add(sample.previous)
    ordered: dict[str, Commit] = {}
    seen = set()
    stack = [(commit, False) for commit in sorted(dates, key=lambda c: (dates[c], c), reverse=True)]
    while stack:
        commit, ready = stack.pop()
        if ready:
            ordered[commit] = commits.get(commit, Commit(commit))
        elif commit not in seen:
            seen.add(commit)
            stack += [(commit, True), *((older, False) for older in sorted(earlier[commit]))]
    return list(ordered.values())


@dataclass
class _Pool:
    samples: list[ResultFile] = field(default_factory=list)
    commits: set[str] = field(default_factory=set)


def into_lines(samples: Sequence[ResultFile], position: dict[str, int]) -> list[list[ResultFile]]:
    """A runner that takes over from another continues its line. One that measures beside it has its own."""

    def order(sample: ResultFile) -> tuple[int, bool, float]:
        return position[sample.commit], sample.paired, sample.started.timestamp() if sample.started else 0.0

    groups = defaultdict(list)
    for sample in sorted(samples, key=order):
        groups[sample.paired, sample.pool, sample.environment].append(sample)
    pools: list[_Pool] = []
    for group in sorted(groups.values(), key=lambda group: (position[group[0].commit], -len(group))):
        commits = {sample.commit for sample in group}
        free = [p for p in pools if 2 * len(commits & p.commits) < min(len(commits), len(p.commits))]
        pool = max(free, key=lambda pool: _likeness(pool.samples[-1], group[0]), default=_Pool())
        if not pool.samples:
            pools.append(pool)
        pool.samples += group
        pool.commits |= commits
    return sorted((sorted(pool.samples, key=order) for pool in pools), key=lambda line: -order(line[-1])[0])


def _likeness(old: ResultFile, new: ResultFile) -> tuple[object, ...]:
    cases = len(set(old.columns.tolist()).intersection(new.columns.tolist()))
    return old.pool == new.pool, old.environment == new.environment, cases, old.machine.cpu == new.machine.cpu


def labels(lines: Sequence[Sequence[ResultFile]]) -> list[str]:
    """The chosen label or else the hardware, then as much more as it takes to tell the lines apart."""
    machines = [line[-1].machine for line in lines]
    names = [m.label or m.cpu or (f"Python {m.python}" if m.python else "asv") for m in machines]
    common = set.intersection(*(set(machine.libraries.items()) for machine in machines))
    extras = [
        [f"Python {machine.python}" for machine in machines],
        [
            " ".join(" ".join(item).strip() for item in m.libraries.items() if item not in common)
            for m in machines
        ],
    ]
    for extra in extras:
        kinds = defaultdict(set)
        for name, word in zip(names, extra, strict=True):
            kinds[name].add(word)
        names = [
            f"{n}, {word}" if len(kinds[n]) > 1 and word else n for n, word in zip(names, extra, strict=True)
        ]
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        names[index] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names
