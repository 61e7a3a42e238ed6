"""docs/commands.md is generated from the program's help."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[3]
SCRIPT = "tracker/bench/command_reference.py"


def test_the_command_reference_is_up_to_date():
    page = runpy.run_path(str(ROOT / SCRIPT))["page"]()
    assert (ROOT / "docs/commands.md").read_text() == page, (
        f"docs/commands.md is out of date. Run `.venv/bin/python {SCRIPT} > docs/commands.md`."
    )
