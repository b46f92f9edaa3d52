"""A quality stop ends the run before the report stage, and must not leave yesterday's page."""

from collections.abc import Iterator
from contextlib import contextmanager

from sarship.layout import Project
from sarship.quality.verdict import QualityStop


@contextmanager
def reporting_stops(project: Project) -> Iterator[None]:
    try:
        yield
    except QualityStop as stop:
        from sarship.reports.data_quality import write_data_quality

        write_data_quality(project, {}, str(stop))
        raise QualityStop(f"{stop}\nSee {project.data_quality}") from stop
