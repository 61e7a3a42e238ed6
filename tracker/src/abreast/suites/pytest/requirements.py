"""What a project's tests need, from the dependency groups and extras of its pyproject.toml."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from abreast.errors import AbreastError
from abreast.project.project import Project

_USUAL = re.compile(r"bench(mark(s|ing)?)?|codspeed|perf|test(s|ing)?")


def for_tests(project: Project, names: Sequence[str] | None) -> list[str]:
    """The arguments for `pip install`. By default, the lists with a usual name, or else the one called dev."""
    lists = _Lists(project)
    if names is None:
        names = [name for name in lists.names if _USUAL.fullmatch(name)] or list(lists.names & {"dev"})
    wanted, files = {"pytest"}, []
    for name in names:
        if name.endswith(".txt"):
            files += ["-r", name]
        else:
            wanted.update(lists.expand(name))
    return [*sorted(wanted), *files]


class _Lists:
    def __init__(self, project: Project) -> None:
        self._file, self._own = project.file, canonicalize_name(project.config.project)
        raw = project.raw
        tools = raw.get("tool", {})
        poetry = tools.get("poetry", {})
        groups = {name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()}
        older = [
            ("dev", poetry.get("dev-dependencies")),
            ("dev", tools.get("uv", {}).get("dev-dependencies")),
        ]
        self._lists: dict[str, list[Any]] = {}
        for name, entries in [
            *raw.get("dependency-groups", {}).items(),
            *raw.get("project", {}).get("optional-dependencies", {}).items(),
            *groups.items(),
            *older,
        ]:
            if entries is not None:
                entries = _from_poetry(entries) if isinstance(entries, Mapping) else entries
                self._lists.setdefault(canonicalize_name(name), []).extend(entries)
        self.names = self._lists.keys()

    def expand(self, name: str, within: frozenset[str] = frozenset()) -> Iterator[str]:
        """A list may include a group, or name the project with extras. The project itself is left to the builds."""
        name = canonicalize_name(name)
        if name not in self._lists:
            raise AbreastError(
                f"{self._file} has no dependency group or extra {name!r}. It has: {', '.join(self.names) or 'none'}.\n"
                "Set `test-dependencies` under [tool.abreast] to one of those, or to a requirements file."
            )
        for entry in self._lists[name] if name not in within else ():
            if isinstance(entry, Mapping) and "include-group" in entry:
                yield from self.expand(entry["include-group"], within | {name})
                continue
            try:
                requirement = Requirement(str(entry))
            except InvalidRequirement:
                raise AbreastError(
                    f"{self._file}: {entry!r} in {name!r} is not a requirement that pip takes."
                ) from None
            if canonicalize_name(requirement.name) != self._own:
                yield str(requirement)
            else:
                for extra in requirement.extras:
                    yield from self.expand(extra, within | {name})


def _from_poetry(table: Mapping[str, Any]) -> Iterator[str]:
    """Poetry has its own notation for versions, so pip is given only the names and extras."""
    for name, details in table.items():
        extras = details.get("extras", ()) if isinstance(details, Mapping) else ()
        yield f"{name}[{','.join(extras)}]"
