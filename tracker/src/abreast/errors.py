"""The one error that reaches users."""


class AbreastError(Exception):
    """Says what happened, why, and what to do. The command line prints it and exits with status 2."""


class BuildError(AbreastError):
    """A revision does not build, or none of its benchmarks can be imported."""
