"""One pytest session: a host collects the tests, and each worker that is forked from it runs one of them.

`pytest.main` cannot pause between the two, so this takes the same steps itself. It needs pytest 7 or later.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from pathlib import Path
from types import TracebackType
from typing import Any

import pytest
from _pytest.config import ConftestImportFailure, _prepareconfig
from _pytest.skipping import evaluate_xfail_marks

from ....worker import server
from ....worker.subject import Skip, Subject
from . import stand_in
from .fixture import NAMES, BenchmarkFixture, Call
from .sources import ModuleSources

# These follow the project's `addopts`, so they win. Projects often deselect their benchmarks there.
_OVERRIDES = ["--capture=no", "--color=no", "--tb=short", "--maxfail=0", "-m", "", "-k", ""]
_OVERRIDES += ["-o", "required_plugins=", "-o", "faulthandler_timeout=0", "-o", "log_cli=false"]
# A plugin that both sides share was imported before pytest started.
_OVERRIDES += ["-W", "ignore::pytest.PytestAssertRewriteWarning"]


class Collection:
    """It is also the plugin that provides the fixtures."""

    def __init__(self, sources: ModuleSources) -> None:
        self._sources = sources
        self.items: dict[str, pytest.Item] = {}
        self.broken: dict[str, dict[str, Any]] = {}
        """Why a file or folder could not be collected."""
        self._failure: BaseException | None = None
        self._fixture: BenchmarkFixture

    def collect(self, paths: list[str], scratch: Path) -> None:
        if pytest.version_tuple[0] < 7:  # type: ignore[operator]
            raise RuntimeError(f"abreast needs pytest 7 or later, and this is {pytest.__version__}")
        options = [*stand_in.BLOCKING_OPTIONS, *_OVERRIDES, "-o", f"cache_dir={scratch / 'pytest-cache'}"]
        try:
            config = _prepareconfig([*options, f"--rootdir={self._sources.root}", *paths], [stand_in, self])
        except ConftestImportFailure as error:
            raise error.__cause__ or error from None
        config.args, config.option.basetemp, config.option.usepdb = paths, None, False
        session = pytest.Session.from_config(config)
        config._do_configure()
        config.hook.pytest_sessionstart(session=session)
        try:
            config.hook.pytest_collection(session=session)
        except pytest.UsageError:  # A path that was named could not be collected.
            if not self.broken:
                raise
        self.items = {item.nodeid: item for item in session.items if _is_benchmark(item)}

    def run(self, nodeid: str, serve: Callable[[Subject], None]) -> None:
        item = self.items.get(nodeid)
        if item is None:
            why = "".join(f": {fault['reason']}" for fault in self.broken.values())
            raise RuntimeError(f"pytest no longer collects {nodeid}, as it did when the run began{why}")
        self._fixture = BenchmarkFixture(item, serve)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        if self._failure:
            raise self._failure
        self._sources.verify()
        if not self._fixture.used:
            raise RuntimeError(
                "the test never called the benchmark fixture, or conftest.py replaces that fixture"
            )

    @pytest.fixture(name="benchmark")
    def benchmark_fixture(self) -> BenchmarkFixture:
        return self._fixture

    @pytest.fixture(name="codspeed_benchmark")
    def codspeed_fixture(self) -> BenchmarkFixture:
        return self._fixture

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        self._sources.install()
        if early_config.known_args_namespace.importmode == "importlib":
            self._sources.import_enclosing_packages()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
            fault = {"skips": report.skipped, "reason": reason.removeprefix("Skipped: "), "detail": ""}
            self.broken.setdefault(report.nodeid, fault)

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: pytest.CollectReport) -> None:
        """For a collection error, this comes before the report, which has only pytest's own text."""
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            while (
                isinstance(error, (pytest.Collector.CollectError, ConftestImportFailure)) and error.__cause__
            ):
                error = error.__cause__
            self.broken[report.nodeid] = {"skips": False, **server.describe_error(error)}

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if (expected := evaluate_xfail_marks(item)) and not item.config.option.runxfail:
            pytest.xfail(expected.reason)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """A test that has only the marker is timed as a whole, without its fixtures."""
        if not set(NAMES).isdisjoint(getattr(item, "fixturenames", ())):
            return
        measure = self._fixture.measure
        if type(item) is pytest.Function and not inspect.iscoroutinefunction(test := item.obj):

            @functools.wraps(test)
            def measured(**fixtures: Any) -> None:
                measure(Call(test, (), fixtures))

            item.obj = measured
        else:  # Only its own plugin knows how to run it.
            run_test = item.runtest
            item.runtest = lambda: measure(Call(run_test, (), {}))  # type: ignore[method-assign,assignment]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.passed or self._failure:
            return
        if hasattr(report, "wasxfail"):
            reason = report.wasxfail.removeprefix("reason: ")
            self._failure = Skip(f"it is expected to fail{': ' * bool(reason)}{reason}")
        elif report.skipped:
            self._failure = Skip(report.longrepr[2].removeprefix("Skipped: "))
        elif call.excinfo is None:
            self._failure = RuntimeError(report.longreprtext)
        elif isinstance(error := call.excinfo.value, pytest.FixtureLookupError):
            self._failure = LookupError(
                f"no fixture {error.argname!r}. Is its plugin among the test dependencies?"
            )
        else:
            self._failure = error.with_traceback(_from_the_test(error.__traceback__))


def _is_benchmark(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) or item.get_closest_marker(name) for name in NAMES)


def _from_the_test(frames: TracebackType | None) -> TracebackType | None:
    """Without the frames of pytest that lead up to it."""
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(("_pytest.", "pluggy.")):
        frames = frames.tb_next
    return frames
