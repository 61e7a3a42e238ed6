"""Chooses the kind of suite that a project has."""

from abreast.progress import Progress
from abreast.project.project import Project
from abreast.suites.interfaces import Suite


def suite_of(project: Project, python: str | None, progress: Progress) -> Suite:
    """Each kind is imported only when it is used: asv is slow to import."""
    if project.tests:
        from abreast.suites.pytest.suite import PytestSuite

        return PytestSuite(project, project.tests, python, progress)
    from abreast.suites.asv.suite import AsvSuite

    return AsvSuite(project, python, progress)
