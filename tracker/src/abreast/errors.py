"""The one error that reaches users."""

INTERRUPTED = "interrupted. Run the same command again to carry on from here."


class AbreastError(Exception):
    """Says what happened, why, and what to do. The command line prints it and exits with status 2."""


class NoProjectError(AbreastError):
    """There is no asv config in or above the current folder."""


class BuildError(AbreastError):
    """A revision does not build, or none of its benchmarks can be imported."""
