"""A pytest plugin that takes the place of those that time tests, or that would distort a timing.

They are never loaded, so a project's config and conftest.py work the same whether or not they are installed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import pytest

# By the name of the entry point, and by that of the module, which `-p` and `pytest_plugins` may give.
_REPLACED = (
    "benchmark pytest_benchmark pytest_benchmark.plugin codspeed pytest_codspeed pytest_codspeed.plugin "
    "pytest_cov pytest_cov.plugin xdist xdist.plugin xdist.looponfail randomly pytest_randomly "
    "random_order random_order.plugin timeout pytest_timeout rerunfailures pytest_rerunfailures pytest_forked"
)
BLOCKING_OPTIONS = [word for name in _REPLACED.split() for word in ("-p", f"no:{name}")]
_THEIR_OPTION = re.compile(
    r"-n.*|-[df]|--(benchmark|codspeed|cov|no-cov|randomly|random-order|timeout|session-timeout|reruns"
    r"|only-rerun|rerun-except|forked|numprocesses|maxprocesses|max-worker-restart|maxschedchunk|dist|tx"
    r"|loadscope-reorder|no-loadscope-reorder|looponfail)([-=].*)?"
)
# conftest.py files often ask for these, to skip the benchmarks in an ordinary run.
_SWITCHES = {
    "--benchmark-only": True,
    "--benchmark-enable": True,
    "--benchmark-skip": False,
    "--benchmark-disable": False,
    "--codspeed": True,
}
_SETTINGS = ("timeout", "timeout_method", "timeout_func_only", "session_timeout", "reruns", "reruns_delay")
_MARKERS = (
    "benchmark",
    "codspeed_benchmark",
    "no_cover",
    "xdist_group",
    "random_order",
    "timeout",
    "flaky",
    "forked",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    for option, value in _SWITCHES.items():
        parser.addoption(option, action="store_true", default=value)
    for name in _SETTINGS:
        parser.addini(name, "Ignored by abreast.")


@pytest.hookimpl(trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """This follows the conftest.py files, which may add options that look like the plugins'."""
    parser = early_config._parser
    options = [option for group in (*parser._groups, parser._anonymous) for option in group.options]
    args[:] = _without_their_options(args, {name for o in options for name in o.names()} - _SWITCHES.keys())


def _without_their_options(args: list[str], declared: set[str]) -> Iterator[str]:
    """A word that follows a dropped option is its value, or else a path, and we name the paths ourselves."""
    dropping = False
    for word in args:
        if word.startswith("-"):
            dropping = bool(_THEIR_OPTION.fullmatch(word)) and word.partition("=")[0] not in declared
        if not dropping:
            yield word


def pytest_configure(config: pytest.Config) -> None:
    for name in _MARKERS:
        config.addinivalue_line("markers", name)
    # It refuses a conftest.py that implements a hook of one of the plugins.
    config.pluginmanager.check_pending = lambda: None  # type: ignore[method-assign]


@pytest.fixture(scope="session")
def worker_id() -> str:
    """What xdist gives where there are no workers."""
    return "master"


@pytest.fixture
def no_cover() -> None:
    pass
