"""Reads asv.conf.json, and warns of keys that look like mistakes."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Literal

import json5
from pydantic import BaseModel, Field, ValidationError

from abreast import store
from abreast.errors import AbreastError
from abreast.project.settings import ONE_OR_MORE, Seconds, Settings, spelling

LARGEST_CONFIG = 200_000
_DEEPEST = 20
# Strings and comments, closed or not, and the brackets between them.
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[][{}]""", re.S)
_LEFT_TO_ASV = (
    "build_cache_size build_command conda_channels conda_environment_file dvcs environment_type exclude "
    "hash_length include install_command matrix plugins project_url pythons regressions_first_commits "
    "regressions_thresholds uninstall_command wheel_cache_size"
)


class Config(BaseModel):
    """The keys of asv.conf.json that abreast reads itself, with asv's defaults."""

    version: int = Field(ge=1, le=1)
    repo: str = Field(min_length=1)
    project: str = "project"
    show_commit_url: str = ""
    repo_subdir: str = ""
    branches: Annotated[list[str | None], ONE_OR_MORE] = Field(default=[None], min_length=1)
    env_dir: str = "env"
    benchmark_dir: str = "benchmarks"
    results_dir: str = "results"
    html_dir: str = "html"
    launch_method: Literal["auto", "spawn", "forkserver"] | None = None
    default_benchmark_timeout: Seconds = 60.0
    install_timeout: Seconds = 600.0
    abreast: Settings = Settings()


def parse_config(
    text: str, origin: str, warn: Callable[[str], object] = lambda _: None
) -> tuple[Config, dict[str, Any]]:
    """The keys that abreast reads, checked, and all the keys as asv takes them.

    asv passes over a repeated or unknown key, so those must not stop abreast either: they go to `warn`.
    """
    _check_limits(text, origin)
    try:
        raw = json5.loads(text.removeprefix("\ufeff"), object_pairs_hook=partial(_last_wins, warn))
    except ValueError as error:
        raise AbreastError(f"{origin} is not valid JSON: {_located(str(error), text)}") from None
    if not isinstance(raw, dict):
        raise AbreastError(f"{origin} is not an asv config: it must be one object, in braces.")
    ours = [("abreast", value) for key, value in raw.items() if spelling(key) == "abreast"]
    raw = {key: value for key, value in raw.items() if spelling(key) != "abreast"} | _last_wins(warn, ours)
    for stray in _strays(raw):
        warn(stray)
    try:
        return Config.model_validate(raw), raw
    except ValidationError as error:
        raise AbreastError(f"{origin}: {store.first_problem(error)}") from None


def _check_limits(text: str, origin: str) -> None:
    """This runs before json5, which takes seconds over a large file and recurses into every bracket."""
    if len(text) > LARGEST_CONFIG:
        raise AbreastError(f"{origin} is larger than the limit of {LARGEST_CONFIG / 1e6:g} MB.")
    depth = 0
    for token in _TOKEN.findall(text):
        depth += (token in "[{") - (token in "]}")
        if depth > _DEEPEST:
            raise AbreastError(f"{origin} is nested too deeply: the limit is {_DEEPEST} levels.")


def _located(problem: str, text: str) -> str:
    """json5's message, with the line that it is about."""
    place = re.fullmatch(r"<string>:(\d+) (.*)", problem, re.S)
    if place is None:
        return problem if text.strip() else "it is empty."
    line = text.split("\n")[int(place[1]) - 1].strip()
    return f"line {place[1]}: {place[2]}\n  {line[:200]}".rstrip()


def _last_wins(warn: Callable[[str], object], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table and table[key] != value and not _is_remark(key):
            warn(f"{key!r} is given twice, and only the last counts. Keep one.")
        table[key] = value
    return table


def _is_remark(key: str) -> bool:
    """Keys such as "//" and "_matrix" are how plain JSON gets comments."""
    return key.startswith(("/", "_", "#", "$"))


def _strays(raw: Mapping[str, Any]) -> Iterator[str]:
    """Keys that nothing reads, and that look meant for abreast or asv. Any other may be a plugin's."""
    known = {*Config.model_fields, *_LEFT_TO_ASV.split()}
    meant = [*(known - raw.keys()), *Settings.model_fields]
    for key in raw:
        if key in known or _is_remark(key):
            continue
        for near in difflib.get_close_matches(spelling(key), meant, n=1, cutoff=0.8):
            remedy = (
                f"Did you mean {near!r}?" if near in known else f'Put {near!r} inside "abreast": {{...}}.'
            )
            yield f"{key!r} is ignored. {remedy}"
