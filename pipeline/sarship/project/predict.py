"""Classifies chips of a store."""

import logging
import tempfile
from pathlib import Path

import pandas as pd

from sarship.dataset.labels import classes_of
from sarship.layout import Project
from sarship.project.champions import best_fit, candidates
from sarship.store import read_chips
from sarship.training.record import TrainingRecord

log = logging.getLogger(__name__)


def predict_chips(chips: pd.DataFrame, store: Path, uri: str | None, use_ais: bool) -> pd.DataFrame:
    """A row for each chip. One that the model cannot take has its reason under `problem`."""
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        model, problems = best_fit(
            candidates(uri, Project.around(Path.cwd()), Path(scratch)), chips, store
        )
        log.info("Classifying with %s.", model)
        accepted = chips[problems == ""]
        answers = model.predictor.predict(read_chips(store, accepted)).table(use_ais)
        label = classes_of(chips, TrainingRecord.read(model.folder).task)
    table = pd.DataFrame(
        {"chip_id": chips["chip_id"], "label": label.mask(label == "", chips["label"])}
    )
    table = table.join(answers.set_index(accepted.index).astype({"unfamiliar": "boolean"}))
    return table.assign(model=model.uri, file=chips["file"], problem=problems)
