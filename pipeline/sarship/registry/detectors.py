"""A detector's training or scoring, as a run in MLflow."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sarship.registry.tracking import Registry

EXPERIMENT = "detector"


@dataclass(frozen=True)
class DetectorRun:
    """With no registry, it logs nothing."""

    registry: Registry | None
    run_id: str = ""

    def log(self, values: dict[str, float], step: int = 0) -> None:
        if self.registry:
            for name, value in values.items():
                self.registry.client.log_metric(self.run_id, name, value, step=step)

    def keep(self, file: Path) -> None:
        if self.registry:
            self.registry.client.log_artifact(self.run_id, str(file))


@contextmanager
def detector_run(
    registry: Registry | None, title: str, params: dict[str, Any]
) -> Iterator[DetectorRun]:
    if not registry:
        yield DetectorRun(None)
        return
    client, status = registry.client, "FAILED"
    run_id = client.create_run(registry.experiment(EXPERIMENT), run_name=title).info.run_id
    try:
        for name, value in params.items():
            client.log_param(run_id, name, value)
        yield DetectorRun(registry, run_id)
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
