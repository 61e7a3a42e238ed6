"""Puts commits in order, and result files into lines."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from abreast.history.model import Commit
from abreast.history.results.files import ResultFile

_EARLIEST = 1e8
"""A date before this one, in seconds since 1970, is not that of a real commit."""


def by_date(files: Sequence[ResultFile]) -> list[Commit]:
    """The order without a repository. A commit follows the one it was paired with, whatever their dates."""
    commits: dict[str, Commit] = {}
    dates: dict[str, tuple[float, float]] = {}
    earlier = defaultdict(set)
    for file in sorted(files, key=lambda file: file.paired):
        commits[file.commit] = Commit(file.commit, file.date, file.subject)
        dates[file.commit] = file.age_order
        if file.previous:
            earlier[file.commit].add(file.previous)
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


def odd_dates(files: Sequence[ResultFile]) -> list[str]:
    """Notes that name the commits whose dates could put them in the wrong place."""
    in_seconds = {file.commit[:7] for file in files if file.date_in_seconds}
    too_early = {file.commit[:7] for file in files if file.age_order[0] < _EARLIEST}
    if all(file.age_order[0] < _EARLIEST for file in files):
        too_early = set()  # Made-up dates still give an order, if all of them are made up.
    return [
        f"{note}: {', '.join(sorted(commits)[:5])}{f' and {len(commits) - 5:,} more' * (len(commits) > 5)}."
        for note, commits in [
            (
                "These results give their date in seconds instead of asv's milliseconds, so it was "
                "read as seconds",
                in_seconds,
            ),
            ("These results have no usable date, so they come first, which may be wrong", too_early),
        ]
        if commits
    ]


@dataclass
class _Pool:
    files: list[ResultFile] = field(default_factory=list)
    commits: set[str] = field(default_factory=set)


def into_lines(files: Sequence[ResultFile], position: dict[str, int]) -> list[list[ResultFile]]:
    """A runner that takes over from another continues its line. One that measures beside it has its own."""

    def order(file: ResultFile) -> tuple[int, bool, float]:
        return position[file.commit], file.paired, file.age_order[1]

    groups = defaultdict(list)
    for file in sorted(files, key=order):
        groups[file.paired, file.pool, file.environment].append(file)
    pools: list[_Pool] = []
    for group in sorted(groups.values(), key=lambda group: (position[group[0].commit], -len(group))):
        commits = {file.commit for file in group}
        free = [p for p in pools if 2 * len(commits & p.commits) < min(len(commits), len(p.commits))]
        pool = max(free, key=lambda pool: _likeness(pool.files[-1], group[0]), default=_Pool())
        if not pool.files:
            pools.append(pool)
        pool.files += group
        pool.commits |= commits
    return sorted((sorted(pool.files, key=order) for pool in pools), key=lambda line: -order(line[-1])[0])


def _likeness(old: ResultFile, new: ResultFile) -> tuple[object, ...]:
    cases = len(set(old.columns.tolist()).intersection(new.columns.tolist()))
    return old.pool == new.pool, old.environment == new.environment, cases, old.machine.cpu == new.machine.cpu


def labels(lines: Sequence[Sequence[ResultFile]]) -> list[str]:
    """Each line's name: its label or hardware, with the Python and libraries added where names would clash."""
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
