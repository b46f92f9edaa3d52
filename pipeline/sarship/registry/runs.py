"""Logs a trained model as an MLflow run with a pyfunc, and registers it. Each happens once."""

import re
import tempfile
import time
from datetime import UTC, datetime
from importlib.metadata import packages_distributions, version
from pathlib import Path

import mlflow
from mlflow.entities import Metric, Run, RunTag

import sarship_models
from sarship.evaluation.results import VALIDATION_SCORE, read_metrics
from sarship.git import snapshot
from sarship.layout import Project
from sarship.registry.tracking import REMOVED, Registry
from sarship.registry.training_runs import flat, log_curves, open_run
from sarship.training.record import Training, TrainingRecord
from sarship_models.export import Export
from sarship_models.manifest import TEXT_ENCODER, Manifest
from sarship_models.networks.options import OwnOptions

REQUIREMENTS = "mlflow numpy pandas pillow pydantic safetensors scipy threadpoolctl"
FACTS = ("fingerprint", "data_hash", "commit", "model", "simulated")


def log_training(
    registry: Registry, project: Project, name: str, record: TrainingRecord
) -> str | None:
    """Completes the model's run with its validation score. Gives None if it is registered."""
    client, experiment = registry.client, registry.experiment(name)
    logged = client.search_runs([experiment], f"tags.fingerprint = '{record.fingerprint}'")
    if any(run.info.status == "FINISHED" and REMOVED not in run.data.tags for run in logged):
        return None
    training = _training_of(record)
    settings = record.settings | {"split": record.split, "parameters": record.parameters}
    run_id = open_run(registry, name, record.model_name, settings, training)
    ended_s = training.started.timestamp() + training.seconds
    log_curves(registry, run_id, record.curves, training.started.timestamp(), ended_s)
    scores = read_metrics(project.evaluation(record.task_name))[record.model_name]
    client.log_metric(run_id, VALIDATION_SCORE, scores[VALIDATION_SCORE])
    client.set_terminated(run_id, end_time=int(ended_s * 1000))
    return run_id


def ensure_run(registry: Registry, project: Project, name: str, record: TrainingRecord) -> Run:
    """The model's run, with its test scores and its files."""
    condition = f"tags.fingerprint = '{record.fingerprint}'"
    run = registry.finished_run(registry.experiment(name), condition)
    if run and REMOVED not in run.data.tags:
        return run
    run_id = str(log_training(registry, project, name, record))
    scores, now = read_metrics(project.evaluation(record.task_name)), int(time.time() * 1000)
    own = flat(scores[record.model_name])
    metrics = [Metric(key, value, now, 0) for key, value in own.items() if key != VALIDATION_SCORE]
    registry.client.log_batch(run_id, metrics)
    folder = project.model(record.task_name, record.model_name)
    return _with_model(
        registry, run_id, folder, record, snapshot(project, name, record.fingerprint)
    )


def import_run(registry: Registry, name: str, folder: Path, record: TrainingRecord) -> Run:
    """For a model that another project trained. It gets this sarship's code around it."""
    run_id = open_run(registry, name, record.model_name, record.settings, _training_of(record))
    registry.client.set_terminated(run_id)
    return _with_model(registry, run_id, folder, record, "imported")


def _training_of(record: TrainingRecord) -> Training:
    unknown = Training(
        key=record.fingerprint, started=datetime.now(UTC), hardware="unknown", sizes={}
    )
    return record.training or unknown


def _with_model(
    registry: Registry, run_id: str, folder: Path, record: TrainingRecord, commit: str
) -> Run:
    """The tags come last, so that a run that has them is whole."""
    client, info = registry.client, registry.client.get_run(run_id).info
    with mlflow.start_run(run_id), tempfile.TemporaryDirectory() as scratch:
        # MLflow keeps the name of the folder that it is given.
        (link := Path(scratch, "model")).symlink_to(folder.resolve())
        logged = mlflow.pyfunc.log_model(
            name=record.model_name,
            loader_module="sarship_models.serving",
            data_path=str(link),
            code_paths=[str(Path(sarship_models.__file__).parent)],
            pip_requirements=_requirements(folder),
        )
    client.set_terminated(run_id, end_time=info.end_time)
    simulated = str(Manifest.read(folder).simulated).lower()
    facts = record.fingerprint, record.data_hash, commit, record.model_name, simulated
    tags = dict(zip(FACTS, facts, strict=True)) | {"model_id": logged.model_id}
    tags |= {"mlflow.source.git.commit": commit, "sarship_version": version("sarship")}
    client.log_batch(run_id, tags=[RunTag(*each) for each in tags.items()])
    return client.get_run(run_id)


def _requirements(folder: Path) -> list[str]:
    names, network = REQUIREMENTS.split(), Manifest.read(folder).network
    names += ["openvino"] if Export.read(folder) else ["timm", "torch"]
    if isinstance(network, OwnOptions) and not Export.read(folder):
        imported = re.findall(
            r"(?m)^\s*(?:from|import)\s+(\w+)", "\n".join(network.code.code.values())
        )
        known = packages_distributions()
        names += [each for top in imported for each in known.get(top, []) if each != "sarship"]
    if (folder / TEXT_ENCODER).is_dir():
        names += ["torch", "transformers"]
    return [f"{name}=={version(name).partition('+')[0]}" for name in sorted(set(names))]


def ensure_version(registry: Registry, name: str, run: Run) -> int:
    client, tags = registry.client, run.data.tags
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(
            name, {"sarship": "true"}, "A sarship task's ship classifier."
        )
    for found in registry.versions(name, f"tags.fingerprint = '{tags['fingerprint']}'"):
        if REMOVED not in found.tags:
            return int(found.version)
    created = client.create_model_version(
        name,
        f"models:/{tags['model_id']}",
        run.info.run_id,
        {key: tags[key] for key in FACTS},
        model_id=tags["model_id"],
    )
    return int(created.version)
