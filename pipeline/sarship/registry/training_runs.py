"""A training's MLflow run. It is begun while the model trains, or else made up afterwards."""

import os
from typing import TYPE_CHECKING, Any

import pandas as pd

from sarship.training.record import Training

if TYPE_CHECKING:
    from sarship.registry.tracking import Registry


def open_run(
    registry: "Registry", name: str, model: str, settings: dict[str, Any], training: Training
) -> str:
    """The run of this training. One that holds a registered model's files is never reopened."""
    from mlflow.entities import Param

    client, experiment = registry.client, registry.experiment(name)
    runs = client.search_runs([experiment], f"tags.training = '{training.key}'")
    if not (run := next((each for each in runs if "fingerprint" not in each.data.tags), None)):
        sweep = os.environ.get("DVC_EXP_NAME")
        words = model, sweep, f"{training.started:%Y-%m-%d %H:%M}", training.key[:4]
        title = " ".join(filter(None, words)) + " (simulated)" * name.endswith("-simulated")
        tags = {"training": training.key, "model": model, "hardware": training.hardware}
        tags |= {"dvc_experiment": sweep} if sweep else {}
        run = client.create_run(experiment, int(training.started.timestamp() * 1000), tags, title)
    values = flat(settings | training.sizes)
    new = [
        Param(key, str(value))
        for key, value in values.items()
        if key not in run.data.params and not key.startswith("network.own.")
    ]
    client.log_batch(run.info.run_id, params=new)
    return str(run.info.run_id)


def log_curves(
    registry: "Registry",
    run_id: str,
    curves: list[dict[str, float]],
    started_s: float,
    now_s: float,
) -> None:
    """The epochs that the run lacks, spread evenly over the time since its last."""
    from mlflow.entities import Metric

    known = registry.client.get_metric_history(run_id, "curve.loss")
    since_ms = max((each.timestamp for each in known), default=started_s * 1000)
    new = curves[max((each.step for each in known), default=0) :]
    metrics = [
        Metric(
            f"curve.{key}",
            value,
            int(since_ms + (now_s * 1000 - since_ms) * i / len(new)),
            int(point["epoch"]),
        )
        for i, point in enumerate(new, 1)
        for key, value in point.items()
        if key != "epoch"
    ]
    registry.client.log_batch(run_id, metrics)


def flat(nested: dict[str, Any]) -> dict[str, Any]:
    return pd.json_normalize(nested).to_dict("records")[0]
