"""Where the runner or a workload changed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from abreast.history.model import Marker, MarkerKind
from abreast.history.results.files import ResultFile
from abreast.history.series.cuts import SHORTEST
from abreast.model import Benchmark


def runner_changes(files: Sequence[ResultFile]) -> Iterator[tuple[ResultFile, ResultFile]]:
    """The files on the two sides of each replacement. A runner that comes and goes in a pool is none."""
    runners = [file.runner for file in files]
    names = Counter(file.pool for file in files)
    for index in range(1, len(files)):
        old, new = runners[index - 1], runners[index]
        earlier, later = runners[max(index - 10, 0) : index], runners[index : index + 10]
        # Some CI services give each job a machine name of its own, which is no change of runner.
        throwaway = old[1:] == new[1:] and names[files[index - 1].pool] < min(SHORTEST, index)
        throwaway |= old[1:] == new[1:] and len(names) > max(SHORTEST, len(files) / SHORTEST)
        if new not in earlier and old not in later and not throwaway:
            yield files[index - 1], files[index]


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
    moved = "" if ratio is None else f": all benchmarks moved {ratio - 1:+.0%}"
    return Marker(MarkerKind.RUNNER, new.commit, f"{what}{moved}; not counted as a change in the code", ratio)


def workload_changes(files: Sequence[ResultFile]) -> Iterator[tuple[ResultFile, str]]:
    """Each file in which a benchmark's code differs from the last file's, with that benchmark's name."""
    last: dict[str, Benchmark] = {}
    for file in files:
        for name, new in file.benchmarks.items():
            old = last.setdefault(name, new)
            if old is new:
                continue
            hashes = (
                (old.workload, new.workload) if old.workload and new.workload else (old.version, new.version)
            )
            if (all(hashes) and hashes[0] != hashes[1]) or (
                not file.paired and len(old.params) != len(new.params)
            ):
                yield file, name
            if new.workload or new.version or not (old.workload or old.version):
                last[name] = new
