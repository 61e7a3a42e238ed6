"""Where the runner or a workload changed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from abreast.history.model import Marker, MarkerKind
from abreast.history.results.files import ResultFile
from abreast.history.series.steps import SHORTEST
from abreast.model import Benchmark


def runner_changes(samples: Sequence[ResultFile]) -> Iterator[tuple[ResultFile, ResultFile]]:
    """The samples on the two sides of each replacement. Draws from a mixed pool are not replacements."""
    runners = [sample.runner for sample in samples]
    names = Counter(sample.pool for sample in samples)
    for index in range(1, len(samples)):
        old, new = runners[index - 1], runners[index]
        earlier, later = runners[max(index - 10, 0) : index], runners[index : index + 10]
        # Some services give each job a machine name of its own.
        throwaway = old[1:] == new[1:] and names[samples[index - 1].pool] < min(SHORTEST, index)
        throwaway |= old[1:] == new[1:] and len(names) > max(SHORTEST, len(samples) / SHORTEST)
        if new not in earlier and old not in later and not throwaway:
            yield samples[index - 1], samples[index]


def runner_marker(old: ResultFile, new: ResultFile, ratio: float | None) -> Marker:
    a, b = old.machine, new.machine
    parts = [
        (a.cpu, b.cpu),
        (f"{a.cores} cores", f"{b.cores} cores"),
        (f"Python {a.python}", f"Python {b.python}"),
    ]
    parts += [(f"{name} {a.libraries[name]}", b.libraries[name]) for name in a.libraries
              if b.libraries.get(name, a.libraries[name]) != a.libraries[name]]  # fmt: skip
    parts.append((a.label, b.label))
    unknown = ("", "0 cores", "Python ")
    words = [f"{x} -> {y}" for x, y in parts if x != y and x not in unknown and y not in unknown]
    if old.paired != new.paired:
        words.append("paired runs begin" if new.paired else "paired runs end")
    what = ", ".join(words) or ("another machine" if old.pool != new.pool else "another environment")
    moved = "" if ratio is None else f": everything {ratio - 1:+.0%}"
    return Marker(MarkerKind.RUNNER, new.commit, f"{what}{moved}; not the code", ratio)


def workload_changes(samples: Sequence[ResultFile]) -> Iterator[tuple[ResultFile, str]]:
    """Each sample in which a benchmark is not what it last was, with that benchmark's name."""
    last: dict[str, Benchmark] = {}
    for sample in samples:
        for name, new in sample.benchmarks.items():
            old = last.get(name, new)
            if old is not new:
                pair = (
                    (old.workload, new.workload)
                    if old.workload and new.workload
                    else (old.version, new.version)
                )
                if all(pair) and pair[0] != pair[1]:
                    yield sample, name
            if new.workload or new.version:
                last[name] = new
