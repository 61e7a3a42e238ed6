"""The settings under the "abreast" key of asv.conf.json, and values as people type them anywhere."""

import difflib
import math
import re
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from abreast.model import DEFAULT_THRESHOLD

_UNIT = re.compile(r"(?<![a-z])(?:(?P<s>s|secs?|seconds?)|(?P<m>m|mins?|minutes?)|(?P<h>h|hrs?|hours?))$")
_SECONDS = {"s": 1, "m": 60, "h": 3600}
MOST_JOBS = 256
_PROSE = ["*.md", "*.rst", "docs/*", "doc/*", ".github/*", "LICENSE*", ".gitignore"]


def _number(text: str) -> float:
    """Reads a number with a decimal point or a decimal comma. Returns NaN for anything else."""
    text = text.strip()
    if re.fullmatch(r"\+?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{text!r} is ambiguous: write {text.replace(',', '')} or {text.replace(',', '.')}")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def parse_percent(value: object) -> float:
    """`5`, `"5"` and `"5,0 %"` are all 0.05."""
    text = str(value).strip()
    number = _number(text.removesuffix("%"))
    if not 0 < number < math.inf:
        raise ValueError(f"{value!r} is not a percentage above zero, such as 5 or 5%")
    if number < 1 and not text.endswith("%"):
        raise ValueError(f"{value!r} is ambiguous: write {number * 100:g}% or {number:g}%")
    return number / 100


def parse_seconds(value: object) -> float:
    """`90`, `"90s"` and `"1.5 min"` are all 90."""
    text = str(value).strip().lower()
    unit = _UNIT.search(text)
    seconds = _number(text[: unit.start()]) * _SECONDS[str(unit.lastgroup)] if unit else _number(text)
    if not seconds >= 0:
        raise ValueError(f"{value!r} is not a length of time, such as 80, 80s or 2min")
    return seconds


def _label(text: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", text):
        raise ValueError(f"{text!r} is not a label: use up to 64 letters, digits, spaces, dots and dashes")
    return text


Percent = Annotated[float, BeforeValidator(parse_percent)]
Seconds = Annotated[float, BeforeValidator(parse_seconds)]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def spelling(key: str) -> str:
    """One form for `Up-To`, `up to` and `up_to`."""
    return re.sub(r"[ -]", "_", key.strip().lower())


def known_keys(given: Any, known: Collection[str], noun: str) -> Any:
    """A table with its keys respelt as the known ones. Any other key is a mistake, and is named."""
    if not isinstance(given, dict):
        return given
    table: dict[str, Any] = {}
    for key, value in given.items():
        name = spelling(key)
        if name not in known:
            near = difflib.get_close_matches(name, known) or known
            raise ValueError(f"there is no {noun} {key!r}; did you mean {' or '.join(map(repr, near))}?")
        if name in table and table[name] != value:
            raise ValueError(f"{name!r} is given twice, as {table[name]!r} and as {value!r}; keep one")
        table[name] = value
    return table


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    threshold: Percent = DEFAULT_THRESHOLD
    budget: Annotated[Seconds, Field(gt=0, lt=math.inf)] | None = None
    jobs: Annotated[int, Field(ge=1, le=MOST_JOBS)] | None = None
    label: Annotated[str, AfterValidator(_label)] = "default"
    """Names this machine, or this pool of runners, in the history."""
    anchor: str | None = None
    unmeasured: Annotated[list[str], ONE_OR_MORE] = _PROSE
    """Globs of the files that cannot change a measurement."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return known_keys(given, cls.model_fields, "setting")
