"""`sarship init`, `run` and `prepare`."""

import logging
import shlex
import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from sarship.layout import Project

log = logging.getLogger(__name__)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the project.")],
    sample: Annotated[
        bool, typer.Option("--sample", help="Fill data/ with simulated chips.")
    ] = False,
    preset: Annotated[
        Literal["quick", "standard", "paper"] | None,
        typer.Option(
            help="quick trains in minutes on two cores. Default: standard, or quick with --sample."
        ),
    ] = None,
) -> None:
    """Make a project, with git and DVC set up."""
    from sarship.project.create import create_project

    preset = preset or ("quick" if sample else "standard")
    create_project(folder, preset, sample)
    data = "with simulated data" if sample else "whose data/ awaits your chips"
    log.info(
        "Made a %s project %s. Next: cd %s && sarship run", preset, data, shlex.quote(str(folder))
    )


def run() -> None:
    """Pin data/, run every stage that is out of date, commit, and print the results."""
    from sarship.project import pipeline
    from sarship.snapshot import commit

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stage ends too
    project = Project.here()
    if not pipeline.is_free(project):
        log.info("Waiting for another run in this project to end.")
    with pipeline.project_lock(project):
        vanished = pipeline.prepare(project)
        try:
            pipeline.reproduce(project)
        finally:
            commit(project, "Run the pipeline", "dvc.lock", "splits")
        from sarship.cli.summary import summary

        print(summary(project, vanished))


def prepare() -> None:
    """Ready a project for a bare `dvc repro`: link the code, pin data/, and add tasks."""
    from sarship.project import pipeline

    with pipeline.project_lock(project := Project.here()):
        pipeline.prepare(project)
