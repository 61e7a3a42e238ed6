"""What the tracker needs from a kind of suite: how a revision is built, and how its cases are listed.

The third interface, how a worker sets up and calls a case, is in `abreast.worker.subject`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from abreast.errors import Fault, FaultKind
from abreast.model import Benchmark, Case, Revision

IMPORT_TIMEOUT = 300.0
WHOLE_SUITE = "__init__"
"""In `Listing.broken`, this stands for every module."""


@dataclass(frozen=True)
class Environment:
    """The interpreter and packages that builds are installed over."""

    name: str
    python: Path
    managed: bool
    """It was made for the benchmarks, so the project's dependencies may be added."""
    build_vars: Mapping[str, str]
    run_vars: Mapping[str, str]
    runner: str = ""
    """The distribution that workers need in it."""
    others: tuple[str, ...] = ()
    """The names of the other environments that the config describes."""
    notes: tuple[str, ...] = ()
    """What the user should know about how it was chosen."""


@dataclass(frozen=True)
class Recipe:
    """How one revision becomes importable. Where commands are None, a wheel is built and installed with pip."""

    environment: Environment
    build_commands: str | Sequence[str] | None = None
    install_commands: str | Sequence[str] | None = None
    subfolder: str = ""


class BuildCommand(NamedTuple):
    words: list[str]
    environ: dict[str, str]
    statuses: set[int] | None
    """The exit statuses that count as success; None for any."""
    cwd: str | None


class Builder(Protocol):
    def recipe(self, revision: Revision, other: Revision) -> Recipe:
        """For `revision`, when it is compared with `other`. This creates the environment if need be."""

    def variables(self, fields: Mapping[str, str]) -> dict[str, str]:
        """The environment variables that the suite promises to commands and benchmarks, given these fields."""

    def parse_command(self, command: str, fields: Mapping[str, str]) -> BuildCommand:
        """Fill in the `{fields}` of one of a recipe's commands, and split it into words."""


@dataclass(frozen=True, eq=False)
class CaseSpec:
    """All that is known of a case before it runs."""

    case: Case
    benchmark: Benchmark
    address: tuple[Any, ...]
    """With `index`, this tells the suite's adapter in the worker which case is meant."""
    index: int
    timeout: float
    profilable: bool = True
    holds_resources: bool = False
    """It has a teardown, so it may use a file or a port that other cases use too."""
    prepare_key: str | None = None
    """Cases with the same key share one run of the adapter's `prepare`, and run in its folder."""
    prepare_timeout: float = 0.0
    native: Mapping[str, Any] = field(default_factory=dict)
    """The benchmark as the suite's own tool describes it."""


@dataclass
class Listing:
    """The cases that one side has."""

    specs: dict[str, CaseSpec] = field(default_factory=dict)
    broken: dict[str, Fault] = field(default_factory=dict)
    """The modules that do not import, named as their benchmarks' names begin."""

    def find(self, case: Case) -> CaseSpec | Fault:
        """The case, or why this side does not have it."""
        if spec := self.specs.get(case.name):
            return spec
        faults = (fault for module, fault in self.broken.items() if is_in_module(case, module))
        return next(faults, Fault(FaultKind.ABSENT, "it has no such case"))


def is_in_module(case: Case, module: str) -> bool:
    return module in (WHOLE_SUITE, case.benchmark) or case.benchmark.startswith(
        (f"{module}.", f"{module}/", f"{module}::")
    )


class Lister(Protocol):
    adapter: str
    """The module, within this package's parent, that workers load as their `subject.Adapter`."""

    def list_cases(self, folder: Path, ask: Callable[..., Any]) -> Listing:
        """`ask(request, timeout, **arguments)` calls a function in a worker that runs the side's build.

        It raises `WorkerError` if that fails, and starts another worker if the last one died.
        """


@dataclass(frozen=True)
class Remedies:
    """Advice that depends on the kind of suite. Each is an imperative phrase that messages put in a sentence."""

    skip: str
    set_up_every_call: str
    set_up_once: str
    share_inputs: str
    ignore_result: str
    raise_timeout: str


class Suite(Builder, Lister, Protocol):
    remedies: Remedies
    folder: Path
    """The checkout's benchmark code."""

    def hardware(self) -> tuple[str, int, str]:
        """The CPU, the number of cores and the system, worded as in the suite's own results."""
