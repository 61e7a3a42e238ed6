"""The settings under the "abreast" key of asv.conf.json."""

import difflib
import math
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from abreast.model import DEFAULT_THRESHOLD


def parse_percent(value: str | float) -> float:
    """`5`, `"5"` and `"5 %"` are all 0.05."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise ValueError(f"{value!r} is not a percentage above zero, such as 5 or 5%")
    if number < 1 and not text.endswith("%"):
        raise ValueError(f"{value!r} is ambiguous: write {number * 100:g}% or {number:g}%")
    return number / 100


Percent = Annotated[float, BeforeValidator(parse_percent)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    threshold: Percent = DEFAULT_THRESHOLD
    budget: float | None = Field(default=None, gt=0)
    label: str = Field(default="default", pattern=r"^\w[\w .-]{0,63}$")
    """Names this machine, or this pool of runners, in the history."""
    anchor: str | None = None
    unmeasured: list[str] = ["*.md", "*.rst", "docs/*", "doc/*", ".github/*", "LICENSE*", ".gitignore"]
    """Globs of the files that cannot change a measurement."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {key.lower(): value for key, value in given.items()}
        for key in given.keys() - cls.model_fields.keys():
            near = difflib.get_close_matches(key, cls.model_fields) or cls.model_fields
            raise ValueError(f"there is no setting {key!r}; did you mean {' or '.join(map(repr, near))}?")
        return given
