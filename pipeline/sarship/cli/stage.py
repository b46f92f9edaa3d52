"""`sarship stage`: the commands in dvc.yaml. DVC starts them in the project's root."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sarship.layout import Project

if TYPE_CHECKING:
    from sarship.settings.schema import Params

app = typer.Typer(help="One stage of dvc.yaml.")
PROJECT = Project(Path())


def _params() -> "Params":
    from sarship.settings.file import read_params

    return read_params(PROJECT.params)


@app.command()
def ais() -> None:
    from sarship.ais.intake import clean_ais

    clean_ais(PROJECT)


@app.command()
def detect() -> None:
    from sarship.scenes.stages import detect_scenes

    detect_scenes(PROJECT, _params().scan)


@app.command()
def associate() -> None:
    from sarship.scenes.stages import associate

    associate(PROJECT)


@app.command()
def ingest() -> None:
    from sarship.sources.ingest import ingest

    ingest(PROJECT)


@app.command()
def validate() -> None:
    from sarship.quality.validate import validate

    validate(PROJECT, _params().quality)


@app.command()
def match() -> None:
    from sarship.dataset.match import match
    from sarship.reports.stops import reporting_stops

    with reporting_stops(PROJECT):
        match(PROJECT, _params())


@app.command()
def split(task: str) -> None:
    from sarship.dataset.split import split

    split(PROJECT, task, _params().split)


@app.command()
def report() -> None:
    from sarship.project.links import refuse_linked_data
    from sarship.registry.promote import champion_data
    from sarship.reports.data_quality import write_data_quality

    refuse_linked_data(PROJECT)  # here too, since a bare `dvc repro` always runs this stage
    write_data_quality(PROJECT, champion_data(PROJECT, _params()))


@app.command()
def train(task: str, model: str) -> None:
    from sarship.training.train import train

    train(PROJECT, _params(), task, model)


@app.command()
def evaluate(task: str) -> None:
    from sarship.evaluation.evaluate import evaluate

    evaluate(PROJECT, _params(), task)


@app.command()
def promote() -> None:
    from sarship.registry.promote import promote

    promote(PROJECT, _params())


@app.command()
def scan() -> None:
    from sarship.project.scan_stage import scan_project

    scan_project(PROJECT)
