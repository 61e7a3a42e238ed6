"""Intended slowdowns: the file that lists them, and which change each entry covers.

An entry covers the change that adds it to the file, or else the one commit that it names. Its key is its
identity, so rewording an old entry does not make it cover the change that rewords it.
"""

import functools
import re
import secrets
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from abreast import case_names, store
from abreast.errors import AbreastError
from abreast.model import Case, Outcome, Report, Revision, Verdict
from abreast.project.git import Repository
from abreast.project.project import Project
from abreast.project.settings import ONE_OR_MORE, Percent, known_keys
from abreast.summary import words

FILE = "accepted-slowdowns.toml"
_LARGEST_FILE = 2_000_000
# tomllib's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){32}""")
_PREAMBLE = (
    "# Written by `abreast accept`. An entry covers only the change that adds it, or the commit it names.\n"
)
# A commit's author date and subject, which a rebase does not change.
_STAMP = "%aI %s"


class Acceptance(BaseModel):
    model_config = ConfigDict(frozen=True)

    cases: Annotated[list[Annotated[str, Field(min_length=1)]], ONE_OR_MORE] = Field(min_length=1)
    up_to: Percent
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    commit: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{7,64}$", to_lower=True)] | None = None
    written_after: list[str] = []
    """The branch's earlier commits, by author date and subject. After a rebase merge, the entry covers these too."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(
                "each entry starts with a name of its own in single brackets, such as [my-change]"
            )
        if any(isinstance(value, dict) for value in given.values()):
            raise ValueError('a name with a dot in it needs quotes, such as ["v1.2"]')
        return known_keys(given, cls.model_fields, "key")

    def select(self, cases: Sequence[Case]) -> set[str]:
        """The names of the cases that it is about."""
        known = {case.name for case in cases}
        # A pattern may be the name of a case that was not measured this time, and a name need not be a valid regex.
        usable = [pattern for pattern in self.cases if pattern in known or case_names.is_regex(pattern)]
        return {case.name for case in case_names.select(cases, usable)} if usable else set()

    def allows(self, severity: float) -> bool:
        return severity <= 1 + self.up_to + 1e-9


def add(project: Project, patterns: Sequence[str], up_to: float, reason: str, commit: str | None) -> Path:
    """Append an entry, leaving the rest of the file as it is."""
    path, repository = project.path(FILE), project.repository
    if project.in_repository(path) is None:
        raise AbreastError(
            f"{path} would be outside the measured repository, so it could not be committed with a "
            'change.\nKeep asv.conf.json in that repository, with a relative path as its "repo".'
        )
    text = store.read_text(path, _LARGEST_FILE) if path.exists() else _PREAMBLE
    _parse(text, str(path))
    tips = list(filter(None, map(repository.find, [project.branch, f"origin/{project.branch}"])))
    fields: dict[str, object] = {"cases": list(patterns), "up_to": words.setting(up_to), "reason": reason}
    if commit is not None:
        fields["commit"] = full = repository.revision(commit).commit
        if not any(repository.is_ancestor(full, tip) for tip in tips):
            raise AbreastError(
                f"{commit} is not on {project.branch}, so the history has no regression at that "
                "commit.\nLeave out --commit to accept the change that you are working on."
            )
    elif tips and (own := _log(repository, _STAMP, "--no-merges", "-250", "HEAD", "--not", *tips, "--")):
        fields["written_after"] = own
    addition = tomli_w.dumps({f"{date.today()}-{secrets.token_hex(3)}": fields})
    _parse(addition, "the new entry")
    # Keep the file's line endings, or the diff would show every line as changed.
    newline = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
    store.write_text(path, f"{text.rstrip()}\n\n{addition}".replace("\n", newline))
    return path


def _is_slowdown(case: Outcome) -> bool:
    return case.verdict is Verdict.SLOWER or case.probably_slower


def apply(report: Report, project: Project) -> Report:
    """Mark the slowdowns that the compared change accepts."""
    if report.base is None or report.head is None:
        return report
    try:
        entries = _of_change(project, report.base, report.head)
    except AbreastError as error:
        return report.model_copy(update={"notes": [*report.notes, f"No slowdown is accepted: {error}"]})
    if not any(map(_is_slowdown, report.cases)):
        return report
    selections = [(entry, entry.select(report.cases)) for entry in entries]
    cases, notes = [], []
    for case in report.cases:
        about = [entry for entry, selected in selections if case.name in selected]
        if about and _is_slowdown(case):
            entry = max(reversed(about), key=lambda entry: entry.up_to)
            if entry.allows(case.severity):
                case = case.model_copy(update={"accepted": entry.reason})
                if case.ratio is None:
                    notes.append(
                        f"{case.benchmark} has no percentage change, because its values are not all above "
                        "zero, so a slowdown of any size is accepted."
                    )
            else:
                notes.append(
                    f"{case.benchmark} got slower than was accepted: {FILE} accepts up to "
                    f"{words.setting(entry.up_to)} ({entry.reason})."
                )
        cases.append(case)
    if report.shard is None or report.shard.count == 1:
        notes += [
            f"The entry for `{entry.cases[0]}` in {FILE} matches no case that was measured."
            for entry, selected in selections
            if not selected
        ]
    return report.model_copy(update={"cases": cases, "notes": [*report.notes, *dict.fromkeys(notes)]})


def triage_reason(
    project: Project, commit: str, previous: str, cases: Sequence[tuple[Case, float]]
) -> str | None:
    """The reason given for the slowdown between `previous` and `commit`, if entries cover all of its cases."""
    path = project.in_repository(project.path(FILE))
    if path is None or not cases:
        return None
    line = _line(project.repository, project.branch, path)
    if commit not in line.position or previous not in line.position:
        return None
    start, end = line.position[previous], line.position[commit]
    left, reasons = {case.name: severity for case, severity in cases}, []
    for entry, positions in line.entries:
        if any(start < position <= end for position in positions):
            selected = entry.select([case for case, _ in cases])
            if covered := [name for name in selected if name in left and entry.allows(left[name])]:
                reasons.append(entry.reason)
                for name in covered:
                    del left[name]
    return None if left else "; ".join(dict.fromkeys(reasons))


def _parse(text: str, origin: str) -> dict[str, Acceptance]:
    entries = {}
    for key, fields in _toml(text, origin).items():
        try:
            entries[key] = Acceptance.model_validate(fields)
        except ValidationError as error:
            raise AbreastError(f"{origin}, at {key!r}: {store.first_problem(error)}") from None
    return entries


def _toml(text: str, origin: str) -> dict[str, Any]:
    if len(text) > _LARGEST_FILE:
        raise AbreastError(f"{origin} is larger than the limit of {_LARGEST_FILE / 1e6:g} MB.")
    try:
        if not _DEEP_KEY.search(text):
            return tomllib.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip()[:200] if place else ""
        raise AbreastError(f"{origin} is not valid TOML: {error}. {_advice(line)}".rstrip()) from None
    except RecursionError:
        pass
    raise AbreastError(f"{origin} is nested too deeply: an entry holds only text, numbers and lists of text.")


def _advice(line: str) -> str:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "It has a merge conflict: keep the entries of both sides."
    if "\\" in line:
        return f"Put text that has a backslash in single quotes: {line}"
    if re.match(r"""[\w-]+\s*=[^"']+$""", line):
        return f"Text, and a number with a % or a comma, go in quotes: {line}"
    return line and f"The line is: {line}"


def _log(repository: Repository, fields: str, *args: str) -> list[str]:
    rows = repository.run("log", "--reverse", "--no-show-signature", "-z", f"--format={fields}", *args)
    # Versions of git disagree on how to write UTC.
    return [re.sub(r"(?<=:\d\d)\+00:00 ", "Z ", row, count=1) for row in rows.split("\0") if row]


def _of_change(project: Project, base: Revision, head: Revision) -> list[Acceptance]:
    repository, path = project.repository, project.in_repository(project.path(FILE))
    if path is None:
        return []
    # The base's file is searched for keys and not parsed, because this change may be repairing its syntax.
    old = set(map(_key, (repository.read(base, path) or "").split("\n")))
    return [
        entry
        for key, entry in _parse(repository.read(head, path) or "", path).items()
        if key not in old
        and (
            entry.commit is None
            or (
                repository.is_ancestor(entry.commit, head.commit)
                and not repository.is_ancestor(entry.commit, base.commit)
            )
        )
    ]


def _key(line: str) -> str | None:
    """The entry that this line opens, however its name is spelled."""
    try:
        # An inline table can run on over the next lines.
        fields = _toml(re.sub(r"^([^[=]*=\s*\{).*", r"\1}", line).strip(), "")
    except AbreastError:
        return None
    return next((key for key, value in fields.items() if isinstance(value, dict)), None)


@dataclass(frozen=True)
class _Line:
    """A branch's first-parent commits, and the positions among them that each entry covers."""

    position: Mapping[str, int]
    entries: Sequence[tuple[Acceptance, Sequence[int]]]


@functools.lru_cache(maxsize=4)
def _line(repository: Repository, branch: str, path: str) -> _Line:
    tip = repository.find(branch)
    if tip is None:
        return _Line({}, [])
    entries = _parse(repository.read(Revision(commit=tip), path) or "", f"{path} on {branch}")
    if (file := repository.root / path).exists():
        entries |= _parse(store.read_text(file, _LARGEST_FILE), str(file))
    if not entries:
        return _Line({}, [])
    rows = [row.split(" ", 1) for row in _log(repository, f"%H {_STAMP}", "--first-parent", tip, "--")]
    position = {commit: index for index, (commit, _) in enumerate(rows)}

    # Count additions less removals, so that a moved entry is not new, and one that was reverted can be added again.
    added: dict[str, Counter[int]] = defaultdict(Counter)
    options = ["--first-parent", "--reverse", "--patch", "--text", "--no-color", "--no-show-signature"]
    at = 0
    for text in repository.run("log", *options, "--format=%H", tip, "--", f":(literal){path}").split("\n"):
        at = position.get(text, at)
        if text.startswith(("+", "-")) and (key := _key(text[1:])):
            added[key][at] += 1 if text[0] == "+" else -1

    def covered(key: str, entry: Acceptance) -> list[int]:
        if entry.commit is not None:
            if (commit := entry.commit) not in position:  # Abbreviated, or brought in by a merge.
                descendants = repository.attempt("rev-list", "--ancestry-path", f"{commit}..{tip}") or ""
                found = [repository.find(commit) or "", *descendants.split()]
                return sorted(position[c] for c in found if c in position)[:1]
            return [position[commit]]
        positions, wanted = list(+added[key]), Counter(entry.written_after)
        for index in reversed(range(min(positions, default=0))):
            if not wanted:
                break
            if rows[index][1] in wanted:
                wanted -= Counter([rows[index][1]])
                positions.append(index)
        return positions

    return _Line(position, [(entry, covered(key, entry)) for key, entry in entries.items()])
