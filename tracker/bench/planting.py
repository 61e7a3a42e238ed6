"""Projects in which the true change is known: `HEAD` is `main` with slowdowns, and with an edit that no case runs."""

import json
import random
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

import tools

from abreast import store
from abreast.model import Report
from abreast.project.git import Repository


def unrelated_edit(seed: int) -> str:
    """Module-level code of the kinds that real commits add. Each moves whatever is allocated after it."""
    draw = random.Random(seed)
    count, module = draw.randrange(1, 2000), draw.choice(["asyncio", "decimal", "argparse", "logging", "csv"])
    edits = [
        f"_TABLE = [i * 1000 for i in range({count})]",
        f"import {module}",
        f"_NAMES = {{str(i): i / 2 for i in range({count})}}",
        f"_TEXTS = [str(i) * {draw.randrange(1, 300)} for i in range({count})]",
        f"_BUFFER = bytearray({count * 50})",
        "\n".join(f"def _unused_{i}(x):\n    return x + {i}.5" for i in range(count % 30 + 1)),
        f"class _Unused:\n    rows = [(i, [i]) for i in range({count})]",
        f"_KEPT = [i * 1000.0 for i in range({count})][::2]",
    ]
    return f"\n{edits[seed % len(edits)]}\n"


class Planted(ABC):
    """A git repository with an asv config. A subclass says what its library's source is, given the slowdowns."""

    library: str
    """The file that is edited."""
    targets: Mapping[str, str]
    """Each function that can be slowed, with a regex for the cases that call it, as both tools spell them."""

    def __init__(self, folder: Path, options: Sequence[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.root, self.options = folder.resolve(), options
        self._git = Repository(self.root)
        self._git.run("init", "--quiet", "--initial-branch=main")
        self.fill()
        self._commit(self.source({}, ""))
        self.plant({}, 0)
        # This makes the environment and builds main, so that no tool is charged for that.
        tools.judge("abreast", self.root, [*options, "--budget", "0.001"], None)
        self.cases = [
            case.name for case in store.load(Report, self.root / ".asv/env/abreast/last.json").cases
        ]

    @abstractmethod
    def fill(self) -> None:
        """Check out `main` with all files but the library."""

    @abstractmethod
    def source(self, sizes: Mapping[str, float], edit: str) -> str: ...

    def plant(self, sizes: Mapping[str, float], seed: int) -> None:
        """Put one commit on top of main. `sizes` are percentages."""
        self._git.run("checkout", "--quiet", "--force", "-B", "planted", "main")
        self._commit(
            self.source(sizes, unrelated_edit(seed)) + f"# {random.random()}\n"
        )  # No build is reused.

    def _commit(self, source: str) -> None:
        (self.root / self.library).write_text(source, encoding="utf-8")
        self._git.run("add", "--all")
        identity = ["-c", "user.name=calibrate", "-c", "user.email=none"]
        self._git.run(*identity, "commit", "--quiet", "--allow-empty", "--message=Plant")


class Opkernels(Planted):
    """A clone of this repository. A slowed operator spins for a share of the time that its call has just taken."""

    library = "src/opkernels/__init__.py"
    targets = {  # noqa: RUF012
        "conv2d": r"MemoryModes.time_conv.*simple|LargeKernel.time_conv.*regular",
        "batch_norm": r"BatchNorm",
        "avg_pool2d": r"Pooling.*avg",
        "max_pool2d": r"Pooling.*max",
        "sin": r"Elementwise.*\bsin\b",
        "relu": r"Elementwise.*\brelu\b|NumpyInput",
        "depthwise_conv2d": r"LargeKernel.time_conv.*depthwise",
        "cross_entropy": r"CrossEntropy",
        "logsumexp": r"Reduction.*logsumexp",
        "argmax": r"Reduction.*argmax",
    }
    bystanders = r"Grid.time_conv\((channels=)?64.*float32|Elementwise.*\b(exp|floor)\b|Reduction.*\bsum\b|Pooling.*min"
    _WRAPPER = """
def {name}(*args, _operator={name}, **options):
    start = _time.perf_counter()
    result = _operator(*args, **options)
    end = start + (_time.perf_counter() - start) * {factor}
    while _time.perf_counter() < end:
        pass
    return result
"""

    def fill(self) -> None:
        self._git.run("fetch", "--quiet", str(Repository.around(Path.cwd()).root), "HEAD")
        self._git.run("checkout", "--quiet", "--force", "-B", "main", "FETCH_HEAD")
        self._original = (self.root / self.library).read_text(encoding="utf-8")

    def source(self, sizes: Mapping[str, float], edit: str) -> str:
        wrappers = [
            self._WRAPPER.format(name=name, factor=1 + sizes.get(name, 0) / 100) for name in self.targets
        ]
        return "".join([self._original, "import time as _time\n", edit, *wrappers])


class MadeUp(Planted):
    """A library of one module. Each function repeats its work 100 times, and a slowed one repeats it more."""

    library = "demo.py"

    def __init__(
        self,
        folder: Path,
        work: Mapping[str, str],
        suite: str,
        needs: Mapping[str, str],
        options: Sequence[str] = (),
    ) -> None:
        """`work` has one statement for each function, which can use its argument `x`."""
        self._work, self._suite, self._needs = work, textwrap.dedent(suite), needs
        self.targets = {name: rf"time_{re.escape(name)}\b" for name in work}
        super().__init__(folder, options)

    def fill(self) -> None:
        self._git.attempt("checkout", "--quiet", "--force", "main")
        copy = "python -c \"import shutil, sysconfig; shutil.copy('demo.py', sysconfig.get_path('purelib'))\""
        config = {
            "version": 1,
            "project": "demo",
            "repo": ".",
            "branches": ["main"],
            "environment_type": "virtualenv",
            "matrix": {"req": dict(self._needs), "env_nobuild": {"OMP_NUM_THREADS": "1"}},
            "build_command": [],
            "install_command": [copy],
            "uninstall_command": [],
            "plugins": [".abreast.asv_plugin"],
            "env_dir": ".asv/env",
            "results_dir": ".asv/results",
        }
        files = {"asv.conf.json": json.dumps(config), ".gitignore": ".asv\n__pycache__\n"}
        for name, text in (files | {"benchmarks/__init__.py": "", "benchmarks/b.py": self._suite}).items():
            store.write_text(self.root / name, text)

    def source(self, sizes: Mapping[str, float], edit: str) -> str:
        functions = [
            f"def run_{name}(x):\n    for _ in range({100 + round(sizes.get(name, 0))}):\n"
            + textwrap.indent(statement, " " * 8)
            for name, statement in self._work.items()
        ]
        return "\n\n".join([*(f"import {name}" for name in ("re", *self._needs)), *functions, edit])
