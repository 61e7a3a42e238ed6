"""Takes over `asv continuous`. This is the one method of asv that the plugin replaces."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from asv import commands
from asv.commands.continuous import Continuous

_STOCK = Continuous.run_from_conf_args
_DEFAULT_FACTOR = 1.1
_OFF = ("0", "false", "no", "off")

# Every argument of `asv continuous`, by its name in argparse. One that asv adds later hands the run to stock asv.
HONOURED = {"base", "branch", "bench", "config", "env_spec", "factor", "func", "launch_method", "machine"}
HONOURED |= {"only_changed", "python", "record_samples", "show_stderr", "sort", "split", "verbose"}
CHECKED = {"append_samples", "attribute", "interleave_rounds", "quick", "use_stats"}
_ATTRIBUTES = {"timeout", "cpu_affinity"}


@dataclass(frozen=True)
class Invocation:
    """An `asv continuous` command that can be measured in pairs."""

    conf: Any
    args: argparse.Namespace
    threshold: float | None
    """From `--factor`, if that was given."""

    def attribute(self, name: str) -> Any:
        return (self.args.attribute or {}).get(name)


def take_over(paired: Callable[[Invocation], int]) -> None:
    def run_from_conf_args(cls: type, /, conf: Any, args: argparse.Namespace, **kwargs: Any) -> Any:
        if reason := why_stock(conf, args) or (kwargs and "another program passed it options"):
            print(
                f"abreast: running stock asv, without paired measurement, because {reason}.",
                file=sys.stderr,
                flush=True,
            )
            return _STOCK(conf, args, **kwargs)
        return paired(Invocation(conf, args, args.factor - 1 if _factor_was_given(args) else None))

    Continuous.run_from_conf_args = classmethod(run_from_conf_args)


def why_stock(conf: Any, args: argparse.Namespace) -> str | None:
    """The first thing that was asked for and that pairs cannot give."""
    sampling = sorted(set(args.attribute or ()) - _ATTRIBUTES)
    unknown = sorted(vars(args).keys() - HONOURED - CHECKED)
    reasons = {
        "ABREAST_PAIRED turns it off": os.environ.get("ABREAST_PAIRED", "").strip().lower() in _OFF,
        "paired measurement needs Linux or macOS": os.name != "posix",
        "paired measurement needs a git repository": conf.dvcs not in (None, "git")
        or _is_mercurial(str(conf.repo)),
        "--quick takes a single sample": args.quick,
        "--no-stats asks for a verdict without statistics": not args.use_stats,
        "--append-samples mixes in samples that were not paired": args.append_samples,
        "--no-interleave-rounds asks for one commit after the other": args.interleave_rounds is False,
        f"--attribute {', '.join(sampling)} is for asv's own sampling": sampling,
        "a --factor of 1 or less leaves no range that could be called unchanged": not args.factor > 1,
        "--cpu-affinity needs Linux": "cpu_affinity" in (args.attribute or ()) and sys.platform != "linux",
        "just-discover measures nothing": args.bench == ["just-discover"],
        f"this version of asv has options that abreast does not know ({', '.join(unknown)})": unknown,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _is_mercurial(repo: str) -> bool:
    return repo.startswith(("hg+", "ssh://hg@")) or os.path.isdir(os.path.join(repo, ".hg"))  # noqa: PTH112, PTH118


def _factor_was_given(args: argparse.Namespace) -> bool:
    """`args` cannot tell `--factor 1.1` from asv's default, so the command line is parsed again without one."""
    if args.factor != _DEFAULT_FACTOR or "continuous" not in sys.argv:
        return bool(args.factor != _DEFAULT_FACTOR)
    parser, subparsers = commands.make_argparser()
    subparsers.choices["continuous"].set_defaults(factor=None)
    return parser.parse_args().factor is not None
