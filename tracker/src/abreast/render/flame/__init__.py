"""An explanation as one HTML file that needs no network."""

from pathlib import Path

from abreast.commands.explain.model import Explanation
from abreast.render import explanation, jinja

_HERE = Path(__file__).parent


def render(found: Explanation) -> str:
    templates = jinja.environment(_HERE, _HERE.parent / "site" / "static")
    frames = [frame.model_dump() for frame in found.frames]
    return templates.get_template("page.html").render(found=found, frames=frames, text=explanation)
