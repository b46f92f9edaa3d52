"""A nightly run in the project: dispatching training, collecting it, and saving the result."""

import logging
import shutil
import tempfile
import zipfile
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sarship.dataset.split import SplitSummary
from sarship.files.atomic import remove, replacing
from sarship.files.cache import fill
from sarship.git import snapshot
from sarship.hashing import files_hash
from sarship.layout import Project, registered_name
from sarship.pipeline.runner import dvc_repo, reproduce
from sarship.service.cleanup import clean_up
from sarship.service.outcome import Outcome, outcome_of_run, record_outcome
from sarship.service.remote import Remote, back_up, push
from sarship.service.schedule import reason_to_train
from sarship.service.scoring import publish_scans
from sarship.service.webhook import notify_of_promotions
from sarship.service.worker import Job, training_version
from sarship.settings.file import read_params
from sarship.settings.schema import Params
from sarship.training.plan import Plan, plan_training
from sarship.training.record import RECORD, TrainingRecord
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
WORKERS_FILES = ("params.yaml", "dvc.yaml", "dvc.lock", ".dvc/config", ".dvcignore")


def dispatch(project: Project, force: bool = False) -> tuple[list[Job], list[str]]:
    """The jobs for workers, and for each model why it is or is not trained.

    A task's models are trained together, so that they are compared on the same chips.
    """
    params, due, reasons = read_params(project.params), [], []
    plans = _plans(project, params)
    for task in params.tasks:
        own = {stage: plan for stage, plan in plans.items() if plan.task == task}
        verdicts = {stage: reason_to_train(project, params, plan) for stage, plan in own.items()}
        wanted = force or any(called for called, _ in verdicts.values())
        for stage, (_, why) in verdicts.items():
            trains = wanted and own[stage].needs_training
            reasons.append(f"{stage} {'is trained' if trains else 'is not trained'}. {why}")
            log.info("%s", reasons[-1])
            if trains:
                due.append(stage)
            elif wanted:
                reproduce(project, stage, alone=True)
    if not due:
        return [], reasons

    push(project, "data.dvc", "inventory", "ingest", "split")
    remote = Remote.of(project)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        with zipfile.ZipFile(
            path := Path(scratch, "job.zip"), "w", strict_timestamps=False
        ) as archive:
            for name in WORKERS_FILES:
                archive.write(project.root / name, name)
        remote.files.put(path, files := f"jobs/{files_hash([path])}.zip")
    jobs = [
        Job(
            stage=stage,
            inputs=["inventory", "ingest", f"split@{plans[stage].task}"],
            files=files,
            task=plans[stage].task,
            model=plans[stage].model,
            version=training_version(),
            remote=remote.address,
            dvc=remote.dvc,
            workdir=str(project.state / "worker") if remote.is_own_cache else "~/.cache/sarship",
        )
        for stage in due
    ]
    return jobs, reasons


def collect(project: Project, entries: dict[str, Any]) -> None:
    """Merge the workers' lock entries and pull their models. Fails unless they are up to date."""
    yaml, lock = YAML(), project.root / "dvc.lock"
    before, document = lock.read_bytes(), yaml.load(lock)
    document["stages"].update(entries)
    with replacing(lock) as merged:
        yaml.dump(document, merged)
    if entries:
        with dvc_repo(project, Remote.of(project).dvc) as repo:
            changes = repo.status(list(entries))
            stale = [
                stage for stage in changes if any("changed deps" in each for each in changes[stage])
            ]
            if stale:
                lock.write_bytes(before)
                raise SarshipError(
                    f"{stale[0]} was trained on other inputs than the project now has. Did "
                    "params.yaml or sarship change during the run? The next run trains it again."
                )
            repo.pull(list(entries), force=True)
            if outdated := repo.status(list(entries)):
                raise SarshipError(f"What the workers sent is not up to date: {outdated}")
    for stage, plan in _plans(project, read_params(project.params)).items():
        folder = project.model(plan.task, plan.model)
        if stage in entries:
            remove(plan.cache.folder)
            fill(plan.folder, partial(shutil.copytree, folder, dirs_exist_ok=True))
        if (folder / RECORD).is_file():
            # Tagged now, while the lock is the one that it was trained under.
            name = registered_name(plan.task, SplitSummary.read(project.split(plan.task)).simulated)
            snapshot(project, name, TrainingRecord.read(folder).fingerprint)


def finish(project: Project, started: datetime) -> Outcome:
    notify_of_promotions(project)
    record_outcome(project, outcome := outcome_of_run(project, started), "dvc.lock", "splits")
    back_up(project)
    publish_scans(project)
    if (days := read_params(project.params).nightly.keep_days) is not None:
        for removal in clean_up(project, days):
            removal.carry_out()
    return outcome


def _plans(project: Project, params: Params) -> dict[str, Plan]:
    return {
        f"train@{task}-{model}": plan_training(project, params, task, model)
        for task in params.tasks
        for model in params.models
    }
