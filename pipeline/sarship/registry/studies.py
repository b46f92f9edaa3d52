"""A study in MLflow: a run for each trial, and one that holds its tables. Each is logged once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param

from sarship.hashing import files_hash
from sarship.registry.tracking import Registry
from sarship.registry.training_runs import flat


def log_trial(
    registry: Registry,
    experiment: str,
    title: str,
    key: str,
    settings: dict[str, Any],
    scores: dict[str, float],
) -> None:
    with _new_run(registry, experiment, title, key) as run_id:
        if run_id:
            own = {part: flat(next(iter(settings[part].values()))) for part in ("tasks", "models")}
            fields = flat(own | {"split": settings["split"]})
            registry.client.log_batch(
                run_id,
                [Metric(name, value, 0, 0) for name, value in scores.items()],
                [Param(k, str(v)) for k, v in fields.items() if not k.startswith("tasks.classes")],
            )


def log_tables(registry: Registry, experiment: str, folder: Path) -> None:
    with _new_run(registry, experiment, "tables", files_hash(folder.iterdir())) as run_id:
        if run_id:
            registry.client.log_artifacts(run_id, str(folder))


@contextmanager
def _new_run(registry: Registry, experiment: str, title: str, key: str) -> Iterator[str | None]:
    """None if this was logged before."""
    client, place = registry.client, registry.experiment(experiment)
    if registry.finished_run(place, f"tags.key = '{key}'"):
        yield None
        return
    run_id = client.create_run(place, tags={"key": key}, run_name=title).info.run_id
    yield run_id
    client.set_terminated(run_id)
