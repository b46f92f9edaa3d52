"""`sarship study`."""

import logging
from typing import Annotated, Literal

import typer

from sarship.cli.output import as_text
from sarship.layout import Project
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


def study(
    name: Annotated[Literal["papers", "ablations", "open-set"], typer.Argument(metavar="NAME")],
    task: Annotated[
        str | None, typer.Option(help="Default: the papers' tasks, or else the project's first.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each row.")] = 3,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Train every model this long, for a first look.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the runs, and estimate their time.")
    ] = False,
) -> None:
    """Make the tables of a study: papers, ablations or open-set. It resumes if stopped."""
    from sarship.study.conduct import alone, announce, conduct, plan_study

    with alone(project := Project.here()):
        planned = plan_study(project, name, task, seeds, epochs)
        log.info("%s", announce(planned))
        if dry_run:
            return
        table, failures = conduct(project, name, planned)
    for group, rows in table.groupby("group", sort=False):
        print(f"\n{group}\n{as_text(rows.drop(columns='group'))}")
    print(f"\nReport: {project.study(name) / 'study.html'}")
    if failures:
        raise SarshipError("\n".join([f"{len(failures)} run(s) failed.", *failures[:3]]))
