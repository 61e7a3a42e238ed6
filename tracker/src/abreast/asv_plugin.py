"""The asv plugin. With `"plugins": [".abreast.asv_plugin"]` in asv.conf.json, `asv continuous` measures in pairs.

asv loads it for every command, so the tracker itself is imported only when `asv continuous` runs.
"""

from abreast.cli.main import guarded
from abreast.suites.asv import continuous, machine


def setup() -> None:
    """Called by asv when it loads the plugin."""
    machine.register()
    continuous.take_over(_run)


def _run(invocation: continuous.Invocation) -> int:
    with guarded():
        from abreast.cli.continuous import run

        return run(invocation)
