"""The train stage, for one task and one model."""

import logging
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sarship.dataset.columns import as_stored
from sarship.files.atomic import remove
from sarship.files.cache import fill
from sarship.hashing import files_hash
from sarship.layout import Project
from sarship.settings.schema import Params
from sarship.training.plan import Plan, plan_training
from sarship.training.pretrained import check_pretrained, naming_the_model
from sarship.training.record import RECORD, SEEN, SEEN_COLUMNS, SKIPPED, Training, TrainingRecord
from sarship.versions import STAGE_VERSIONS
from sarship_models.manifest import FILE

log = logging.getLogger(__name__)
Watch = Callable[[Project, Plan, Training], AbstractContextManager[object]]


def train(
    project: Project, params: Params, task: str, model: str, watch: Watch = lambda *_: nullcontext()
) -> None:
    """`watch` is entered for as long as the model trains."""
    plan, out = plan_training(project, params, task, model), project.model(task, model)
    shutil.rmtree(out, ignore_errors=True)
    plan.cache.prune()
    if plan.skipped:
        log.info("%s/%s: %s", task, model, plan.skipped)
        out.mkdir(parents=True)
        (out / SKIPPED).write_text(plan.skipped, "utf-8")
        return
    if plan.needs_training:
        check_pretrained(project, params)
        with naming_the_model(model):
            training = _begin(plan, params)
            with watch(project, plan, training):
                fill(plan.folder, partial(_train_into, plan, project, params, training))
    else:
        log.info(
            "%s/%s: its own chips and settings are unchanged, so it is not trained again.",
            task,
            model,
        )
    shutil.copytree(plan.folder, out)
    remove(plan.checkpoint.parent)


def _begin(plan: Plan, params: Params) -> Training:
    # Imported late: a pair that is skipped or unchanged never needs torch.
    from sarship.training.device import describe_hardware

    sizes: dict[str, int] = {}
    for split, chips in plan.chips.groupby("split"):
        sizes |= {f"{split}_chips": len(chips), f"{split}_ships": chips["ship"].nunique()}
    hardware = describe_hardware(params.compute)
    return Training(key=plan.folder.name, started=datetime.now(UTC), hardware=hardware, sizes=sizes)


def _train_into(
    plan: Plan, project: Project, params: Params, training: Training, folder: Path
) -> None:
    from sarship.training.device import choose_device, process_count
    from sarship.training.fit import fit
    from sarship.training.processes import in_processes

    task, compute = params.tasks[plan.task], params.compute
    batch_size = min(plan.settings.batch_size, (plan.chips["split"] == "train").sum())
    fitted = in_processes(
        process_count(compute, batch_size),
        choose_device(compute).type == "cuda",
        fit,
        *(plan.chips, project.store, task, plan.settings, compute, plan.checkpoint),
        title := f"{plan.task}/{plan.model}",
    )
    fitted.classifier.save(folder)
    fitted.predictor.save(folder)
    if plan.settings.serve == "fast":
        from sarship.training.export import export_model

        export_model(fitted.predictor, plan.chips, project.store, folder, title)
    as_stored(plan.chips[SEEN_COLUMNS]).to_parquet(folder / SEEN, index=False)
    record = TrainingRecord(
        task_name=plan.task,
        task=task,
        model_name=plan.model,
        settings=plan.settings.model_dump(mode="json"),
        split=params.split.model_dump(),
        data_hash=plan.data_hash,
        recipe_hash=plan.recipe_hash,
        pretrained_hash=plan.pretrained_hash,
        precision=compute.precision,
        stage_version=STAGE_VERSIONS["train"],
        fingerprint=files_hash([folder / FILE, *folder.glob("*.safetensors")]),
        parameters=fitted.parameters,
        kept_epoch=fitted.progress.kept_epoch,
        curves=fitted.progress.curves,
        training=training.model_copy(
            update={"seconds": (datetime.now(UTC) - training.started).total_seconds()}
        ),
    )
    (folder / RECORD).write_text(record.model_dump_json(indent=2), "utf-8")
