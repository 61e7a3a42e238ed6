"""What `asv continuous` knows and leaves behind: its environments, its names for cases, and its result files."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from asv import environment, results, util
from asv.benchmarks import Benchmarks
from asv.machine import Machine
from asv.runner import BenchmarkResult

from abreast.errors import AbreastError
from abreast.model import Revision
from abreast.suites.interfaces import CaseSpec

Samples = list[float] | None
"""One value from each process. As in asv, None is a failure, and an empty list a case that did not run."""


def asv_name(spec: CaseSpec) -> str:
    """Such as `conv.time_it(64, 'float16')`."""
    values, index = list[str](), spec.index
    for axis in reversed(spec.native["params"]):
        index, place = divmod(index, len(axis))
        values.insert(0, axis[place])
    return f"{spec.native['name']}({', '.join(values)})" if values else str(spec.native["name"])


def selects(patterns: Sequence[str], name: str) -> bool:
    """asv's meaning of `--bench`."""
    try:
        return not patterns or any(re.search(pattern, name) for pattern in patterns)
    except re.error as error:
        raise AbreastError(f"--bench {error.pattern!r} is not a valid regex: {error}.") from None


def human_value(value: float | None, unit: str, error: float | None) -> str:
    return str(util.human_value(value, unit, err=error))


class ResultsFolder:
    """Written by asv's own classes, so that `asv compare` and `asv publish` read it as they read their own."""

    def __init__(self, conf: Any, machine: str | None, specs: Sequence[str]) -> None:
        self._conf = conf
        try:
            self._machine = Machine.load(machine_name=machine, interactive=True)
            self._environments = {env.name: env for env in environment.get_environments(conf, specs)}
        except util.UserError as error:
            raise AbreastError(str(error)) from None
        if not self._environments:
            raise AbreastError("none of the config's environments can be made here. `asv setup -v` says why.")

    @property
    def machine(self) -> str:
        return str(self._machine.machine)

    @property
    def environments(self) -> dict[str, str | None]:
        """Each environment's name, with its interpreter if it is an existing one that asv does not manage."""
        return {
            name: env._executable if isinstance(env, environment.ExistingEnvironment) else None
            for name, env in self._environments.items()
        }

    def save_benchmarks(self, specs: Sequence[CaseSpec]) -> None:
        self._machine.save(self._conf.results_dir)
        Benchmarks(self._conf, list({spec.native["name"]: spec.native for spec in specs}.values())).save()

    def save(
        self,
        name: str,
        revision: Revision,
        cases: Mapping[CaseSpec, Samples],
        started: datetime,
        keep_samples: bool,
    ) -> None:
        """Results that the file has for other cases are kept."""
        env = self._environments[name]
        params = {**vars(self._machine), "python": env.python, **env.requirements}
        date = util.datetime_to_js_timestamp(revision.date or started)
        file = results.Results(
            params, env.requirements, revision.commit, date, env.python, name, env.env_vars
        )
        try:
            file.load_data(self._conf.results_dir)
        except util.UserError as error:
            raise AbreastError(f"{error}\nRepair or delete that file, then run the command again.") from None
        groups = defaultdict(list)
        for spec in cases:
            groups[spec.native["name"]].append(spec)
        for specs in groups.values():
            benchmark = specs[0].native
            count = math.prod(map(len, benchmark["params"]))
            values: list[float | None] = [math.nan] * count
            samples: list[Samples] = [None] * count
            for spec in specs:
                own = cases[spec]
                values[spec.index] = None if own is None else statistics.median(own or [math.nan])
                samples[spec.index] = own if own and benchmark["type"] == "time" else None
            numbers = [1 if own else None for own in samples]
            file.add_result(
                benchmark,
                BenchmarkResult(values, samples, numbers, errcode=0, stderr="", profile=None),
                started_at=started,
                record_samples=keep_samples,
                selected_idx=[spec.index for spec in specs],
            )
        file.save(self._conf.results_dir)
