"""A training's MLflow run. It is begun while the model trains, or else made up afterwards."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd

from sarship.layout import Project, registered_name
from sarship.training.plan import Plan
from sarship.training.record import Training, read_curves

if TYPE_CHECKING:
    from sarship.registry.tracking import Registry

log = logging.getLogger(__name__)
# Loading MLflow takes seconds, which a shorter training is spared.
START_AFTER_S = 8
SECONDS_BETWEEN_LOOKS = 2
SECONDS_AFTER_FAILURE = 30
LAST_WAIT_S = 15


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


@contextmanager
def logging_live(project: Project, plan: Plan, training: Training) -> Iterator[None]:
    """Follows the checkpoint from a thread, so that no fault of MLflow's can reach the training."""
    done, curves, status = threading.Event(), list[dict[str, float]](), ["FAILED"]

    def follow() -> None:
        from sarship.registry.tracking import connect

        name = registered_name(plan.task, bool(plan.chips["simulated"].any()))
        with connect(project, writing=True) as registry:
            run_id = open_run(
                registry, name, plan.model, plan.settings.model_dump(mode="json"), training
            )
            registry.client.update_run(run_id, "RUNNING")
            while True:
                is_over = done.is_set()
                own = curves if is_over else read_curves(plan.checkpoint)
                log_curves(registry, run_id, own, training.started.timestamp(), time.time())
                if is_over:
                    return registry.client.set_terminated(run_id, status[0])
                done.wait(SECONDS_BETWEEN_LOOKS)

    def keep_following() -> None:
        pause_s = START_AFTER_S
        while not done.wait(pause_s):
            try:
                return follow()
            except Exception as error:  # a database, a network or a server may raise anything
                if pause_s == START_AFTER_S:
                    log.warning("Training goes on, and is logged to MLflow later. %s", error)
                pause_s = SECONDS_AFTER_FAILURE

    follower = threading.Thread(target=keep_following, daemon=True)
    if project.home or os.environ.get("MLFLOW_TRACKING_URI"):
        follower.start()
    try:
        yield
        status[0] = "FINISHED"
    finally:
        curves += read_curves(plan.checkpoint)
        done.set()
        if follower.is_alive():
            follower.join(LAST_WAIT_S)


def flat(nested: dict[str, Any]) -> dict[str, Any]:
    return pd.json_normalize(nested).to_dict("records")[0]
