"""`sarship detector`."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sarship.cli.output import as_text
from sarship.layout import Project

if TYPE_CHECKING:
    from sarship.registry.detectors import DetectorRun

log = logging.getLogger(__name__)
app = typer.Typer(
    help="Train and score the ship detector on your own labels.", no_args_is_help=True
)
Labels = Annotated[
    list[Path],
    typer.Argument(metavar="LABELS...", help="COCO files, YOLO folders, or xView3's tables."),
]


@app.command()
def train(
    labels: Labels,
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    steps: Annotated[int, typer.Option(min=20, help="Batches of 16 crops.")] = 2000,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Do not start from sarship's own detector.")
    ] = False,
) -> None:
    """Train a detector. Some of the images are held out, to calibrate it and to score it."""
    from sarship.detection.detector import shipped_detector
    from sarship.detector_training import scoring
    from sarship.detector_training.labels import read_labelled
    from sarship.detector_training.train import split, train_detector

    if out.suffix != ".safetensors" or out.is_dir():
        raise typer.BadParameter(f"{out} must be a file whose name ends in .safetensors.")
    training, validation = split([each for path in labels for each in read_labelled(path)])
    names, start = (
        ", ".join(path.name for path in labels),
        None if from_scratch else shipped_detector(),
    )
    log.info("Training on %d images, with %d held out.", len(training), len(validation))
    params = {
        "labels": names,
        "steps": steps,
        "from_scratch": from_scratch,
        "images": len(training),
    }
    with _run(f"train {out.stem}", params) as run:

        def report(step: int, loss: float) -> None:
            log.info("Step %d of %d: loss %.3f", step, steps, loss)
            run.log({"loss": loss}, step)

        detector = train_detector(training, validation, start, steps, names, report)
        detector.save(out)
        rows = {out.name: scoring.score(detector, validation)}
        rows |= {"sarship's own": scoring.score(start, validation)} if start else {}
        run.log({f"validation_{name}": value for name, value in rows[out.name].items()})
        run.keep(out)
    _print(rows, "on the held-out images")
    log.info("To use it, set `scan.detector: %s`, or give `--detector`.", out)


@app.command()
def score(
    labels: Labels,
    detector: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Default: sarship's own.")
    ] = None,
) -> None:
    """Score a detector. A detection is right if it lies in a labelled box that has no other."""
    from sarship.detection.detector import SHIPPED, Detector
    from sarship.detector_training import scoring
    from sarship.detector_training.labels import read_labelled
    from sarship.hashing import files_hash

    own, rows = Detector.load(file := detector or SHIPPED), {}
    for path in labels:
        rows[str(path)] = scoring.score(own, read_labelled(path))
        params = {"labels": path, "detector": file.name, "weights": files_hash([file])}
        with _run(f"score {file.stem} on {path.name}", params) as run:
            run.log(rows[str(path)])
    _print(rows, "labels")


@contextmanager
def _run(title: str, params: dict[str, Any]) -> Iterator["DetectorRun"]:
    from sarship.registry.detectors import detector_run
    from sarship.registry.tracking import connect

    project = Project.around()
    if not (has_registry := project or os.environ.get("MLFLOW_TRACKING_URI")):
        log.info("This is no project, so nothing is logged to MLflow.")
    with (
        connect(project, writing=True) if has_registry else nullcontext() as registry,
        detector_run(registry, title, params) as run,
    ):
        yield run


def _print(rows: dict[str, dict[str, float]], title: str) -> None:
    import pandas as pd

    print(as_text(pd.DataFrame([{title: name} | scores for name, scores in rows.items()])))
