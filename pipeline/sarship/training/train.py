"""The train stage, for one task and one model."""

import logging
import shutil
from pathlib import Path

import pandas as pd

import sarship_models
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.hashing import files_hash, short_hash
from sarship.layout import Project
from sarship.settings.schema import Model, Params
from sarship.training.record import RECORD, SEEN, SEEN_COLUMNS, SKIPPED, TrainingRecord
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
LEARNT_FROM = ["pixel_hash", "ships", "side", "task_class", "length_m", "width_m", "row_m", "col_m"]


def train(project: Project, params: Params, task_name: str, model_name: str) -> None:
    title, out = f"{task_name}/{model_name}", project.model(task_name, model_name)
    shutil.rmtree(out, ignore_errors=True)
    chips = used(read_split(project.split(task_name))).query("side != 'test'")
    settings = params.models[model_name]
    trained_on = chips[chips["side"] == "train"]
    network = settings.network.for_polarisations(
        bool(trained_on["has_co_pol"].any()), bool(trained_on["has_cross_pol"].any())
    )
    skipped = SplitSummary.read(project.split(task_name)).skipped
    if skipped or network is None:
        skipped = skipped or "Not trained: the chips lack a polarisation that it needs."
        log.info("%s: %s", title, skipped)
        out.mkdir(parents=True)
        (out / SKIPPED).write_text(skipped, "utf-8")
        return

    settings = settings.model_copy(update={"network": network})
    data_hash = short_hash(chips[LEARNT_FROM].to_csv(index=False))
    recipe_hash = short_hash(
        data_hash,
        chips[["weight", "odds"]].to_csv(index=False),
        params.tasks[task_name].model_dump_json(),
        settings.model_dump_json(),
    )
    # Outside the stage's outputs, which DVC deletes before every attempt.
    attempts = project.state / "training" / task_name / model_name
    attempt = attempts / short_hash(recipe_hash, _code_hash())
    for stale in set(attempts.glob("*")) - {attempt}:
        shutil.rmtree(stale)
    if (attempt / RECORD).is_file():
        log.info("%s: its own chips and settings are unchanged, so it is not trained again.", title)
    else:
        facts = {"task_name": task_name, "task": params.tasks[task_name], "model_name": model_name}
        facts |= {"data_hash": data_hash, "recipe_hash": recipe_hash}
        try:
            _fit_into(attempt, project, params, chips, settings, facts)
        except SarshipError as error:
            raise SarshipError(
                str(error).replace("`network.", f"`models.{model_name}.network.")
            ) from error
    shutil.copytree(attempt, out, ignore=shutil.ignore_patterns("checkpoint.*"))


def _fit_into(
    folder: Path,
    project: Project,
    params: Params,
    chips: pd.DataFrame,
    settings: Model,
    facts: dict[str, object],
) -> None:
    # Imported late: a pair that is skipped or unchanged never needs torch.
    from sarship.training.fit import fit
    from sarship_models.manifest import FILE
    from sarship_models.predictor import WEIGHTS

    task_name, checkpoint = str(facts["task_name"]), folder / "checkpoint.safetensors"
    title = f"{task_name}/{facts['model_name']}"
    predictor, progress = fit(
        chips, project.store, params.tasks[task_name], settings, params.compute, checkpoint, title
    )
    predictor.save(folder)
    chips[SEEN_COLUMNS].to_parquet(folder / SEEN, index=False)
    record = TrainingRecord.model_validate(
        facts
        | {
            "settings": settings.model_dump(mode="json"),
            "fingerprint": files_hash([folder / WEIGHTS, folder / FILE]),
            "parameters": sum(p.numel() for p in predictor.classifier.parameters()),
            "kept_epoch": progress.kept_epoch,
            "curves": progress.curves,
        }
    )
    # The record marks the model as finished, so it comes last and at once.
    partial = folder / "checkpoint.record"
    partial.write_text(record.model_dump_json(indent=2), "utf-8")
    partial.replace(folder / RECORD)
    checkpoint.unlink()


def _code_hash() -> str:
    packages = Path(__file__).parent, Path(sarship_models.__file__).parent
    return files_hash(file for package in packages for file in package.rglob("*.py"))
