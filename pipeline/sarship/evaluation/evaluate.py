"""The evaluate stage: one task's models and baselines, on the validation and test splits."""

import json
import logging
from typing import Any

import numpy as np
import pandas as pd

from sarship.dataset.columns import as_stored, class_numbers
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.evaluation.baselines import baselines
from sarship.evaluation.results import CONDITIONS, VALIDATION_SCORE
from sarship.evaluation.scoring import score_chips
from sarship.layout import Project, registered_name
from sarship.scores import confusion, mean_macro_f1, summarise
from sarship.settings.schema import Params
from sarship.tables.writing import write_table
from sarship.training.record import TrainingRecord, why_skipped
from sarship_models.predictor import Predictor

log = logging.getLogger(__name__)


def evaluate(project: Project, params: Params, task: str) -> None:
    out, summary = project.evaluation(task), SplitSummary.read(project.split(task))
    for plots in ("confusion", "curves"):
        (out / plots).mkdir(parents=True, exist_ok=True)
    chips, classes = used(read_split(project.split(task))), summary.classes
    held_out = chips[chips["split"] != "train"]
    is_test, actual = (held_out["split"] == "test").to_numpy(), class_numbers(held_out, classes)

    probabilities, unfamiliar = {}, {}
    for name in params.models:
        if not why_skipped(folder := project.model(task, name)):
            predictor = Predictor.load(folder, _device(params, name))
            probabilities[name], unfamiliar[name] = score_chips(predictor, project.store, held_out)
            curves = pd.DataFrame(TrainingRecord.read(folder).curves)
            write_table(curves, out / "curves" / f"{name}.csv")
    if probabilities:
        probabilities |= baselines(chips[chips["split"] == "train"], held_out, classes)

    metrics: dict[str, Any] = {}
    tables = []
    for name, both in probabilities.items():
        metrics[name] = {VALIDATION_SCORE: mean_macro_f1(actual[~is_test], both[:, ~is_test])}
        for condition, each in zip(CONDITIONS, both, strict=True):
            matrix = confusion(actual[is_test], each[is_test].argmax(axis=1), len(classes))
            metrics[name][condition] = summarise(matrix, classes)
            table = _predictions(held_out, each, classes, unfamiliar.get(name, False))
            tables.append(table.assign(model=name, condition=condition))
            if name in params.models:
                pairs = table.loc[~is_test, ["actual", "predicted"]]
                write_table(pairs, out / "confusion" / f"{name}-{condition}.csv")
    write_table(pd.concat(tables or [pd.DataFrame()]), out / "predictions.parquet")
    report = {"simulated": summary.simulated, "test_chips": int(is_test.sum()), "scores": metrics}
    (out / "metrics.json").write_text(json.dumps(report, indent=2))
    # DVC shows only this file and the plots, so that no one chooses a model by its test score.
    shown = {
        name: {VALIDATION_SCORE: round(metrics[name][VALIDATION_SCORE], 4)} for name in unfamiliar
    }
    own = {registered_name(task, summary.simulated): shown}
    (out / "validation.json").write_text(json.dumps(own, indent=2))
    log.info("%s: scored %d model(s) on %d test chips.", task, len(unfamiliar), is_test.sum())


def _device(params: Params, model: str) -> str | None:
    """An export is scored as it is served. A torch model answers alike on any device."""
    if params.models[model].serve == "fast":
        return None
    from sarship.training.device import scoring_device

    return scoring_device(params.compute).type


def _predictions(
    chips: pd.DataFrame, probabilities: np.ndarray, classes: list[str], unfamiliar: Any
) -> pd.DataFrame:
    return as_stored(chips[["chip_id", "split", "ship", "simulated"]]).assign(
        actual=chips["task_class"],
        predicted=np.array(classes)[probabilities.argmax(axis=1)],
        confidence=probabilities.max(axis=1),
        unfamiliar=unfamiliar,
        **{f"p_{name}": probabilities[:, i] for i, name in enumerate(classes)},
    )
