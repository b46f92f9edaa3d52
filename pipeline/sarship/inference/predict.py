"""Classifies chips of a store, or chips that are given as pixels."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from sarship.dataset.labels import classes_of
from sarship.inference.model_choice import StoredModel, best_fit
from sarship.inference.unfamiliar import unfamiliar_batch
from sarship.layout import Project
from sarship.store.chips import read_chips
from sarship.training.record import TrainingRecord
from sarship_models.chip import Chip
from sarship_models.visibility import NO_SHIP, shows_a_ship

log = logging.getLogger(__name__)


def predict_stored(
    models: list[StoredModel],
    chips: pd.DataFrame,
    store: Path,
    project: Project | None,
    use_ais: bool,
    page: Path | None,
) -> pd.DataFrame:
    """A row for each chip. One that the model cannot take has its reason under `problem`."""
    model, problems = best_fit(models, chips, store)
    log.info("Classifying with %s.", model)
    readable = chips[problems == ""]
    in_view = pd.Series(map(shows_a_ship, read_chips(store, readable)), readable.index, bool)
    problems[in_view.index[~in_view]] = NO_SHIP
    is_refused = (problems != "") & (chips["problem"] == "")
    for problem, files in chips.loc[is_refused, "file"].groupby(problems):
        log.warning("Not classified (%d, from %s on): %s", len(files), files.iloc[0], problem)
    label = classes_of(chips, TrainingRecord.read(model.folder).task)
    label = chips.get("task_class", label.mask(label == "", chips["label"]))
    table = pd.DataFrame({"chip_id": chips["chip_id"], "label": label})

    def read(rows: pd.Index) -> Iterable[Chip]:
        return read_chips(store, chips.loc[rows])

    answers = _answers(model, chips[problems == ""], read, project, use_ais, page)
    return table.join(answers).assign(model=model.uri, file=chips["file"], problem=problems)


def predict_request(
    model: StoredModel,
    request: pd.DataFrame,
    project: Project | None,
    use_ais: bool,
    page: Path | None,
) -> pd.DataFrame:
    """`request` is as a served model takes it."""
    from sarship_models.serving import chips_of

    chips, problems = chips_of(request, model.manifest)
    for problem, count in (
        pd.Series(problems, dtype="str").value_counts().drop("", errors="ignore").items()
    ):
        log.warning("Not classified (%d): %s", count, problem)
    names = pd.DataFrame({"chip_id": [f"row {i}" for i in chips], "polarisations": ""}, list(chips))
    answers = _answers(
        model, names, lambda rows: map(chips.__getitem__, rows), project, use_ais, page
    )
    return answers.reindex(request.index).assign(model=model.uri, problem=problems)


def _answers(
    model: StoredModel,
    chips: pd.DataFrame,
    read: Callable[[pd.Index], Iterable[Chip]],
    project: Project | None,
    use_ais: bool,
    page: Path | None,
) -> pd.DataFrame:
    prediction = model.predictor.predict(read(chips.index), features=page is not None)
    answers = prediction.table(use_ais).set_index(chips.index).astype({"unfamiliar": "boolean"})
    if warning := unfamiliar_batch(model, read, answers["unfamiliar"]):
        log.warning("%s", warning)
    if page is None or chips.empty:
        return answers
    from sarship.inference.explanation import explain

    return answers.join(explain(model, prediction, chips, read, project, use_ais, page))
