"""The kinds of work that `make calibrate` can measure."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from planting import MadeUp, Opkernels, Planted

_PYTHON = {
    "sum": "total = 0\nfor i in range(x):\n    total += i",
    "floats": "[i * 0.5 + 1.0 for i in range(x)]",
    "dict": "{i: i for i in range(x)}",
    "join": "' '.join([str(i) for i in range(x)]).split()",
    "sort": "sorted(range(x), key=lambda i: -i % 7)",
    "regex": "re.findall(r'[a-z]+\\d', 'ab1 c' * x)",
    "tuples": "list(zip(range(x), range(1000, 1000 + x)))",
    "set": "set(range(x)) & set(range(0, 2 * x, 2))",
    "calls": "for i in range(x):\n    divmod(abs(i), 3)",
    "format": "[f'{i:05d}' for i in range(x)]",
}
_ARRAYS = {"add": "x + x", "sum": "x.sum()", "exp": "{library}.exp(x)", "dot": "x @ x", "copy": "x[::2] * 2"}


@dataclass(frozen=True)
class Scenario:
    about: str
    make: Callable[[Path], Planted]
    sizes: Sequence[float] = ()
    """The percentages to plant. With none, a commit has only an edit that no case runs."""
    every: int = 1
    """One function in this many is slowed, a different set in each run."""
    threshold: float | None = None
    budget: float | None = None


def _functions(work: Mapping[str, str], params: object) -> str:
    return "import demo\n" + "".join(
        f"def time_{name}(x): demo.run_{name}(x)\ntime_{name}.params = {params}\n" for name in work
    )


def _python(count: int, params: object) -> Callable[[Path], Planted]:
    work = dict(list(_PYTHON.items())[:count])
    return lambda folder: MadeUp(folder, work, _functions(work, params), {})


def _arrays(library: str) -> Callable[[Path], Planted]:
    def make(folder: Path) -> Planted:
        work = {name: statement.format(library=library) for name, statement in _ARRAYS.items()}
        suite = f"import demo, {library}\nclass Arrays:\n    def setup(self): self.x = {library}.linspace(0, 1, 4000)\n"
        suite += "".join(f"    def time_{name}(self): demo.run_{name}(self.x)\n" for name in work)
        return MadeUp(folder, work, suite, {name: _pinned(name) for name in {"numpy", library}})

    return make


def _pinned(library: str) -> str:
    return str(json.loads(Path("asv.conf.json").read_text(encoding="utf-8"))["matrix"]["req"][library])


def _many(folder: Path) -> Planted:
    work = {f"f{n}": "for i in range(x):\n    i * i" for n in range(500)}
    return MadeUp(folder, work, _functions(work, [5, 10, 15, 20]), {})


def _costly(folder: Path) -> Planted:
    """A third of the cases build a graph of 500,000 edges for a call that looks at a few of its nodes."""
    work = {f"f{n}": "len(x[7]) + len(x[70])" for n in range(18)}
    suite = """import demo
def graph(nodes): return {a: {(a * 31 + b) % nodes: {"weight": b} for b in range(10)} for a in range(nodes)}
"""
    for name, nodes in zip(work, [100, 100, 50_000] * 6, strict=True):
        suite += f"class On_{name}:\n    def setup(self): self.graph = graph({nodes})\n"
        suite += f"    def time_{name}(self): demo.run_{name}(self.graph)\n"
    return MadeUp(folder, work, suite, {})


def _opkernels(*patterns: str) -> Callable[[Path], Planted]:
    return lambda folder: Opkernels(
        folder.with_name("opkernels"), [word for p in patterns for word in ("-b", p)]
    )


_THIRD = _opkernels(*Opkernels.targets.values(), Opkernels.bystanders)
SCENARIOS = {
    "operators": Scenario(
        "a third of the quick tier, with slowdowns in ten operators", _THIRD, [2, 5, 10, 50]
    ),
    "operators-unrelated": Scenario("the same cases, after an edit that none of them runs", _THIRD),
    "operators-2%": Scenario(
        "the same cases, 2% slower, with a threshold of 1%", _THIRD, [2], threshold=0.01
    ),
    "quick-tier": Scenario(
        "the whole quick tier, with one operator 10% slower", _opkernels(), [10], every=10
    ),
    "one-case": Scenario("one operator's case, 10% slower", _opkernels(r"Pooling.*avg.*NCHW"), [10]),
    "python-unrelated": Scenario(
        "5 pure-Python cases, after an edit that none of them runs", _python(5, [50])
    ),
    "numpy-unrelated": Scenario("the same for 5 numpy cases", _arrays("numpy")),
    "torch-unrelated": Scenario("the same for 5 torch cases", _arrays("torch")),
    "python-2%": Scenario(
        "30 pure-Python cases, a third 2% slower, with a threshold of 1%",
        _python(10, [20, 50, 100]),
        [2],
        3,
        0.01,
    ),
    "2000-cases": Scenario(
        "2,000 quick cases, of which 4 are 10% slower", _many, [10], every=500, budget=120
    ),
    "costly-setup": Scenario("18 cases 60% slower, a third with a costly setup", _costly, [60], budget=45),
}
