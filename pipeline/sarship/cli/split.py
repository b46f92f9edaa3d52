"""`sarship split`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from sarship.cli.output import Out, emit
from sarship.layout import Project

log = logging.getLogger(__name__)
app = typer.Typer(help="Share a task's split as a list.", no_args_is_help=True)
Task = Annotated[str, typer.Argument(help="A task in params.yaml.")]


@app.command("export")
def export_split(task: Task, out: Out = None) -> None:
    """List each chip's split as of the last run, in the column `side`."""
    from sarship.dataset.sharing import export_list

    emit(export_list(Project.here(), task), out)


@app.command("import")
def import_split(
    task: Task,
    file: Annotated[Path, typer.Argument(help="A table with the columns chip_id and side.")],
) -> None:
    """Use a list in place of the hashed split, from the next run on."""
    from sarship.dataset.sharing import import_list

    project = Project.here()
    found, listed = import_list(project, task, file)
    log.info(
        "%d of the %d listed chips are here. Delete %s to go back to the hashed split.",
        *(found, listed, project.imported_split(task)),
    )
