"""An explanation as one HTML file that needs no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from abreast.explain.model import Explanation
from abreast.render import explanation

_HERE = Path(__file__).parent


def render(found: Explanation) -> str:
    templates = Environment(
        loader=FileSystemLoader([_HERE, _HERE.parent / "site" / "static"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    frames = [frame.model_dump() for frame in found.frames]
    return templates.get_template("page.html").render(found=found, frames=frames, text=explanation)
