import pytest
from sandbox import Sandbox


@pytest.fixture
def costed(tmp_path):
    """A project with one commit, whose one benchmark reports `demo.COST` exactly."""
    box = Sandbox(tmp_path / "project")
    box.commit({"demo.py": "COST = 10", "benchmarks/b.py": "import demo\ndef track_cost(): return demo.COST"})
    return box
