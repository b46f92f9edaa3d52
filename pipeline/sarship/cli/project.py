"""`sarship init`, `run`, `prepare` and `upgrade`."""

import logging
import shlex
import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from sarship.cli.output import Out, emit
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
    area: Annotated[
        str | None,
        typer.Option(
            help="Where to fetch: a GeoJSON file, west,south,east,north, or an example such as "
            "galveston."
        ),
    ] = None,
) -> None:
    """Make a project, with git and DVC set up."""
    from sarship.project.create import create_project

    preset = preset or ("quick" if sample else "standard")
    create_project(folder, preset, sample, area)
    data = "with simulated data" if sample else "whose data/ awaits your chips"
    data, step = ("for that area", "fetch --dry-run") if area else (data, "run")
    where = shlex.quote(str(folder))
    log.info("Made a %s project %s. Next: cd %s && sarship %s", preset, data, where, step)


def run(
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Train only this task. May be repeated."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Train only this model. May be repeated."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Stop after this stage of dvc.yaml.")
    ] = None,
    promote: Annotated[
        bool, typer.Option(help="--no-promote logs the models, and registers and judges none.")
    ] = True,
) -> None:
    """Pin data/, run every stage that is out of date, commit, and print the results."""
    from sarship.git import commit
    from sarship.pipeline import preparation, runner
    from sarship.settings.selection import Selection

    selection = Selection(tasks=task or [], models=model or [], until=until, promote=promote)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stage ends too
    project = Project.here()
    if not runner.is_free(project):
        log.info("Waiting for another run in this project to end.")
    with runner.project_lock(project):
        vanished = preparation.prepare(project)
        try:
            runner.reproduce_selected(project, selection)
        finally:
            commit(project, "Run the pipeline", "dvc.lock", "splits")
        from sarship.cli.summary import summary

        print(summary(project, vanished, selection))


def experiments(
    all_commits: Annotated[
        bool, typer.Option("--all-commits", help="Not only those of the last commit.")
    ] = False,
    out: Out = None,
) -> None:
    """Rank DVC's experiments on validation, beside the settings in which they differ."""
    from sarship.pipeline.experiments import experiments_table

    emit(experiments_table(Project.here(), all_commits), out)


def prepare() -> None:
    """Ready a project for a bare `dvc repro`: upgrade it, pin data/, and add tasks."""
    from sarship.pipeline import preparation, runner

    with runner.project_lock(project := Project.here()):
        preparation.prepare(project)


def upgrade(
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace edited copies too. git keeps your edits.")
    ] = False,
) -> None:
    """Bring dvc.yaml and dags/ up to date, and show how edited copies differ. `run` does it too."""
    from sarship.pipeline import preparation, runner

    with runner.project_lock(project := Project.here()):
        preparation.upgrade_and_commit(project, replace)
