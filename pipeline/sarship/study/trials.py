"""One row under one seed: the split, train and evaluate stages, in a project of its own."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import BaseModel
from sklearn.metrics import roc_auc_score

from sarship.dataset.match import with_class_cap
from sarship.dataset.split import read_split, split_task, used
from sarship.dataset.tasks import in_scope
from sarship.evaluation.evaluate import evaluate
from sarship.evaluation.results import SIZE_ONLY, read_metrics
from sarship.files.atomic import write_text
from sarship.hashing import short_hash
from sarship.layout import Project
from sarship.settings.schema import Params
from sarship.store.chips import read_chips
from sarship.study.design import Row, changed
from sarship.tables.writing import write_table
from sarship.training.plan import LEARNT_FROM, Plan, plan_training
from sarship.training.sizes import with_wrong_sizes
from sarship.training.train import train
from sarship.versions import STAGE_VERSIONS
from sarship_models.predictor import Predictor

MODEL = "studied"
LEFT_OUT = "left out by the study"


class Result(BaseModel):
    key: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Trial:
    row: Row
    seed: int
    work: Project
    params: Params
    plan: Plan
    key: str  # of the data, the settings and the stages' versions
    chips: dict[str, int]  # by class, in all splits
    skipped: str
    result: Path  # outside its folder, which is a cache

    def stored_scores(self) -> dict[str, float] | None:
        if not self.result.is_file():
            return None
        result = Result.model_validate_json(self.result.read_bytes())
        return result.scores if result.key == self.key else None


def prepare_trial(project: Project, params: Params, row: Row, seed: int, store: Path) -> Trial:
    """Trials with the same settings share a folder, whichever study asks for them."""
    assert row.task is not None
    params = params.model_copy(
        update={
            "tasks": {row.data: row.task},
            "split": changed(row.split, {"seed": row.split.seed + seed}),
            "models": {
                MODEL: changed(row.model, {"seed": row.model.seed + seed, "serve": "exact"})
            },
        }
    )
    settings = params.model_dump_json(include={"tasks", "split", "models"})
    work = Project(store.parent / short_hash(settings, row.left_out))
    matched = pd.read_parquet(project.matched / f"{row.data}.parquet")
    matched = with_class_cap(matched[in_scope(matched, row.task)], row.task)
    left_out = (matched["task_class"] == row.left_out) & (matched["set_aside"] == "")
    matched.loc[left_out, "set_aside"] = LEFT_OUT
    write_table(matched, work.matched / f"{row.data}.parquet")
    if not work.store.is_symlink():
        work.store.symlink_to(Path("../..", store.name))
    split_task(work, row.data, params.split)

    table = read_split(work.split(row.data))
    # Training makes its own splits' sizes wrong. The paper's test sizes are as wrong.
    test = with_wrong_sizes(table.query("split == 'test'"), row.model.wrong_size, seed)
    table.loc[test.index, ["length_m", "width_m"]] = test[["length_m", "width_m"]]
    write_table(table, work.split(row.data) / "chips.parquet")
    plan = plan_training(work, params, row.data, MODEL)
    key = short_hash(
        plan.folder.name, STAGE_VERSIONS["evaluate"], test[LEARNT_FROM].to_csv(index=False)
    )
    skipped = plan.skipped
    if row.left_out and not (test["set_aside"] == LEFT_OUT).any():
        skipped = skipped or "Not trained: the class has no test ship."
    chips = used(table)["task_class"].value_counts().sort_index().to_dict()
    return Trial(
        row,
        seed,
        work,
        params,
        plan,
        key,
        chips,
        skipped,
        project.study_results / f"{work.root.name}.json",
    )


def run_trial(trial: Trial) -> dict[str, float]:
    """Only the scores are kept, since one LFPF-MFN takes a gigabyte."""
    work, task = trial.work, trial.row.data
    train(work, trial.params, task, MODEL)
    scores = _open_set_scores(trial) if trial.row.left_out else _test_scores(trial)
    write_text(trial.result, Result(key=trial.key, scores=scores).model_dump_json())
    for folder in (work.state, work.model(task, MODEL)):
        shutil.rmtree(folder)
    return scores


def _test_scores(trial: Trial) -> dict[str, float]:
    evaluate(trial.work, trial.params, trial.row.data)
    metrics = read_metrics(trial.work.evaluation(trial.row.data))
    own = metrics[MODEL]
    scores = {name: own["with_ais"][name] for name in ("accuracy", "macro_f1", "weighted_f1")}
    scores["accuracy_without_ais"] = own["without_ais"]["accuracy"]
    if SIZE_ONLY in metrics:
        scores["accuracy_size_only"] = metrics[SIZE_ONLY]["with_ais"]["accuracy"]
    return scores


def _open_set_scores(trial: Trial) -> dict[str, float]:
    work, task = trial.work, trial.row.data
    predictor = Predictor.load(work.model(task, MODEL))
    test = read_split(work.split(task)).query("split == 'test' and set_aside in ('', @LEFT_OUT)")
    test = test[[not predictor.manifest.refusal(chip) for chip in read_chips(work.store, test)]]
    prediction, new = predictor.predict(read_chips(work.store, test)), test["set_aside"] != ""
    return {
        "auroc_low_confidence": roc_auc_score(new, -prediction.with_size.max(axis=1)),
        "auroc_unfamiliar": roc_auc_score(new, prediction.ood_score),
    }
