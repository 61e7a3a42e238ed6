"""Splitting one comparison over several machines, and joining the parts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from abreast import case_names
from abreast.model import Case, Report, Shard


def split(cases: Sequence[Case], index: int, count: int) -> tuple[list[Case], Shard]:
    """Every `count`th case, so that each shard gets its share of the slow benchmarks."""
    ordered = sorted(case.name for case in cases)
    own = set(ordered[index - 1 :: count])
    shard = Shard(index=index, count=count, suite=case_names.digest(ordered))
    return [case for case in cases if case.name in own], shard


def merge(parts: Mapping[str, Report], problems: Sequence[str] = ()) -> Report:
    """One report from the shards in these files. Whatever does not fit is named in its `error`."""
    problems = list(problems)
    problems += [f"{file}: {part.error}" for file, part in parts.items() if part.error is not None]
    usable = {file: part for file, part in parts.items() if part.shard or part.error is None}
    identities = Counter(_identity(part) for part in usable.values())
    chosen: dict[int, str] = {}
    for file, part in usable.items():
        index = part.shard.index if part.shard else 1
        if _identity(part) != identities.most_common(1)[0][0]:
            problems.append(
                f"{file} is from another comparison: its revisions, cases, threshold or number of shards "
                "differ. Leave it out, or run that shard again."
            )
        elif part.shard and index > part.shard.count:
            problems.append(
                f"{file} is damaged: it says that it is shard {index} of {part.shard.count}. Run that shard again."
            )
        elif index in chosen and not part.unaffected:
            problems.append(
                f"{file} duplicates shard {index}, which is in {chosen[index]}. Leave one of them out."
            )
        else:
            chosen[index] = file
    kept = [parts[chosen[index]] for index in sorted(chosen)]
    if not kept:
        first = next(iter(parts.values()), Report(started=datetime.now(UTC)))
        return first.model_copy(
            update={
                "error": "\n".join(problems)
                or "there are no shards. Name the files that `abreast compare --shard` wrote with --json."
            }
        )
    count = kept[0].shard.count if kept[0].shard else 1
    problems += [
        f"shard {index}/{count} is missing. Add its file, or run that shard again."
        for index in range(1, count + 1)
        if index not in chosen
    ]
    merged = {
        "shard": None,
        "started": min(part.started for part in kept),
        "seconds": max(part.seconds for part in kept),
        "machines": list({repr(machine): machine for part in kept for machine in part.machines}.values()),
        "cases": sorted((case for part in kept for case in part.cases), key=lambda case: case.benchmark),
        "notes": list(dict.fromkeys(note for part in kept for note in part.notes)),
        "strict": any(part.strict for part in kept),
        "error": "\n".join(problems) or None,
    }
    return kept[0].model_copy(update=merged).checked()


def _identity(report: Report) -> tuple[object, ...]:
    sides = [side and (side.commit, side.tree) for side in (report.base, report.head)]
    return (
        *sides,
        report.threshold,
        report.unaffected,
        report.shard and (report.shard.count, report.shard.suite),
    )
