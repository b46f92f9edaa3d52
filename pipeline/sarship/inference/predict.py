"""Classifies chips of a store."""

import logging
import tempfile
from pathlib import Path

import pandas as pd

from sarship.dataset.labels import classes_of
from sarship.inference.model_choice import best_fit, candidates
from sarship.inference.unfamiliar import unfamiliar_batch
from sarship.layout import Project
from sarship.store.chips import read_chips
from sarship.training.record import TrainingRecord, read_seen
from sarship_models.visibility import NO_SHIP, shows_a_ship

log = logging.getLogger(__name__)


def predict_chips(chips: pd.DataFrame, store: Path, uri: str | None, use_ais: bool) -> pd.DataFrame:
    """A row for each chip. One that the model cannot take has its reason under `problem`."""
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        model, problems = best_fit(
            candidates(uri, Project.around(Path.cwd()), Path(scratch)), chips, store
        )
        log.info("Classifying with %s.", model)
        readable = chips[problems == ""]
        in_view = pd.Series(map(shows_a_ship, read_chips(store, readable)), readable.index, bool)
        problems[in_view.index[~in_view]] = NO_SHIP
        accepted = chips[problems == ""]
        answers = model.predictor.predict(read_chips(store, accepted)).table(use_ais)
        answers = answers.set_index(accepted.index).astype({"unfamiliar": "boolean"})
        seen = read_seen(model.folder)
        if warning := unfamiliar_batch(model.predictor, chips, store, answers["unfamiliar"], seen):
            log.warning("%s", warning)
        label = classes_of(chips, TrainingRecord.read(model.folder).task)
    table = pd.DataFrame(
        {"chip_id": chips["chip_id"], "label": label.mask(label == "", chips["label"])}
    )
    table = table.join(answers)
    return table.assign(model=model.uri, file=chips["file"], problem=problems)
