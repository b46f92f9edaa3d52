"""`sarship audit`."""

import logging
from typing import Annotated

import typer

from sarship.cli.output import Out, emit
from sarship.layout import Project

log = logging.getLogger(__name__)
PRINTED = ["chip_id", "split", "label", "suggested", "suspicion", "image_says", "size_says"]
PRINTED_ROWS = 10


def audit(
    task: Annotated[str | None, typer.Argument(help="Default: every task.")] = None, out: Out = None
) -> None:
    """Rank the labels that may be wrong, and write a page on which to review them."""
    import pandas as pd

    from sarship.audit.page import audit
    from sarship.settings.file import read_params
    from sarship_models.errors import SarshipError

    project, tables = Project.here(), []
    params = read_params(project.params)
    for name in params.task_names([task] if task else []):
        try:
            tables.append(audit(project, name, params.tasks[name]).assign(task=name))
        except SarshipError as error:
            if task:
                raise
            log.warning("%s: %s", name, error)
        else:
            log.info("Wrote %s", project.audit(name))
    if not tables:
        raise SarshipError("No task could be audited. Run `sarship run` first.")
    shown = [table if out else table[["task", *PRINTED]][:PRINTED_ROWS] for table in tables]
    emit(pd.concat(shown), out)
