"""Logs a trained model as an MLflow run with a pyfunc, and registers it. Each happens once."""

import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.entities import Metric, Param, Run

import sarship_models
from sarship.evaluation.results import read_metrics
from sarship.git import snapshot
from sarship.layout import Project
from sarship.registry.tracking import REMOVED, Registry
from sarship.settings.schema import Params
from sarship.training.record import TrainingRecord
from sarship_models.export import Export
from sarship_models.manifest import TEXT_ENCODER, Manifest

REQUIREMENTS = "mlflow numpy pandas pillow pydantic safetensors scipy threadpoolctl"
FACTS = ("fingerprint", "data_hash", "commit", "model", "simulated")


def ensure_run(
    registry: Registry, project: Project, params: Params, name: str, record: TrainingRecord
) -> Run:
    client, experiment = registry.client, registry.experiment(name)
    run = registry.finished_run(experiment, f"tags.fingerprint = '{record.fingerprint}'")
    if run and REMOVED not in run.data.tags:
        return run

    folder = project.model(record.task_name, record.model_name)
    commit = snapshot(project, name, record.fingerprint)
    simulated = Manifest.read(folder).simulated
    facts = (
        record.fingerprint,
        record.data_hash,
        commit,
        record.model_name,
        str(simulated).lower(),
    )
    tags = dict(zip(FACTS, facts, strict=True))
    tags |= {"mlflow.source.git.commit": commit, "sarship_version": version("sarship")}
    run_name = f"{record.model_name} (simulated)" if simulated else record.model_name
    run_id = client.create_run(experiment, tags=tags, run_name=run_name).info.run_id
    with mlflow.start_run(run_id):
        settings = record.settings | {
            "split": params.split.model_dump(),
            "parameters": record.parameters,
        }
        client.log_batch(
            run_id,
            metrics=_metrics(project, record),
            params=[Param(key, str(value)) for key, value in flat(settings).items()],
        )
        with tempfile.TemporaryDirectory() as scratch:
            # MLflow keeps the name of the folder that it is given.
            (link := Path(scratch, "model")).symlink_to(folder.resolve())
            logged = mlflow.pyfunc.log_model(
                name=record.model_name,
                loader_module="sarship_models.serving",
                data_path=str(link),
                code_paths=[str(Path(sarship_models.__file__).parent)],
                pip_requirements=_requirements(folder),
            )
        client.set_tag(run_id, "model_id", logged.model_id)
    return client.get_run(run_id)


def _requirements(folder: Path) -> list[str]:
    names = REQUIREMENTS.split()
    names += ["openvino"] if Export.read(folder) else ["timm", "torch"]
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


def _metrics(project: Project, record: TrainingRecord) -> list[Metric]:
    now = int(time.time() * 1000)
    scores = read_metrics(project.evaluation(record.task_name))[record.model_name]
    curves = [
        Metric(f"curve.{key}", value, now, int(point["epoch"]))
        for point in record.curves
        for key, value in point.items()
        if key != "epoch"
    ]
    return curves + [Metric(key, value, now, 0) for key, value in flat(scores).items()]


def flat(nested: dict[str, Any]) -> dict[str, Any]:
    return pd.json_normalize(nested).to_dict("records")[0]
