"""`sarship stage`: the commands in dvc.yaml. DVC starts them in the project's root."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sarship.layout import PLAIN_OUTPUT, Project
from sarship_models.errors import Unavailable

if TYPE_CHECKING:
    from sarship.settings.schema import Params
    from sarship.settings.selection import Selection

app = typer.Typer(help="One stage of dvc.yaml.")
PROJECT = Project(Path())


def _params() -> "Params":
    from sarship.settings.file import read_params

    return read_params(PROJECT.params)


def _selection() -> "Selection":
    from sarship.settings.selection import Selection

    return Selection.inherited()


@app.callback()
def before_any_stage() -> None:
    from sarship.project.upgrade import finish_run_of_first_release

    if os.environ.get(PLAIN_OUTPUT):
        os.dup2(1, 2)
    finish_run_of_first_release(PROJECT)


@app.command()
def inventory() -> None:
    from sarship.pipeline.inventory import write_inventory
    from sarship.pipeline.pinned_data import refuse_linked_data
    from sarship.project.upgrade import upgrade

    # `sarship run` has done both already, and a bare `dvc repro` has not.
    upgrade(PROJECT)
    refuse_linked_data(PROJECT)
    write_inventory(PROJECT, _params())


@app.command()
def ais() -> None:
    from sarship.ais.discovery import ais_files_in
    from sarship.ais.stage import borrow_cleaned, clean_ais

    if not borrow_cleaned(PROJECT):
        clean_ais(PROJECT, ais_files_in(PROJECT))


@app.command()
def detect() -> None:
    from sarship.scenes.search_key import scan_settings
    from sarship.scenes.stages import detect_scenes, scenes_in

    detect_scenes(PROJECT, scenes_in(PROJECT), scan_settings(_params().scan, PROJECT))


@app.command()
def associate() -> None:
    from sarship.scenes.stages import associate

    associate(PROJECT)


@app.command()
def ingest() -> None:
    from sarship.sources.ingest import ingest, source_plugins

    ingest(PROJECT, source_plugins(PROJECT))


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
    from sarship.dataset.split import split_task

    split_task(PROJECT, task, _params().split)


@app.command()
def report() -> None:
    if PROJECT.home != PROJECT:
        return  # nobody would see an experiment's page
    from sarship.promotion.promote import champion_data
    from sarship.reports.data_quality import write_data_quality

    params = _params()
    try:
        write_data_quality(PROJECT, champion_data(PROJECT, params))
    except Unavailable as error:  # training does not need the registry
        note = f"Drift is not measured. {error}"
        write_data_quality(PROJECT, dict.fromkeys(params.tasks), notes=[note])


@app.command()
def train(task: str, model: str) -> None:
    from sarship.registry.live import logging_live
    from sarship.training.train import train

    train(PROJECT, _selection().narrow(_params()), task, model, logging_live)


@app.command()
def evaluate(task: str) -> None:
    from sarship.evaluation.evaluate import evaluate

    evaluate(PROJECT, _selection().narrow(_params()), task)


@app.command()
def promote() -> None:
    from sarship.promotion.promote import promote

    promote(PROJECT, _params(), _selection())


@app.command()
def scan() -> None:
    from sarship.files.cache import publish
    from sarship.inference.scan_stage import classify_scenes

    if PROJECT.home == PROJECT:
        classify_scenes(PROJECT, PROJECT)
    else:  # an experiment changes no champion, so its scans would be the project's again
        publish({}, PROJECT.scans)
