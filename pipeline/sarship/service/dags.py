"""What the DAG files share. It imports nothing heavy, since Airflow parses them often."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from sarship.layout import Project
from sarship.service.webhook import tell
from sarship_models.errors import SarshipError, Unavailable

NIGHTLY = "sarship_nightly"
NEW_DATA = Asset("sarship_data")
RETRY_DELAY = timedelta(seconds=float(os.environ.get("SARSHIP_RETRY_SECONDS") or 120))


class QualityStopped(AirflowFailException):
    pass


def project_of(dag_file: str) -> Project:
    return Project(Path(os.environ.get("SARSHIP_PROJECT") or Path(dag_file).resolve().parents[1]))


def cron(variable: str, default: str) -> str | None:
    """An empty variable leaves the DAG to manual runs."""
    return os.environ.get(variable, default) or None


def task_defaults(project: Project, hours: float) -> dict[str, Any]:
    def on_failure(context: dict[str, Any]) -> None:
        error, task = context.get("exception"), context["ti"]
        cause = str(error or "it stopped answering") or type(error).__name__
        event = "quality stop" if isinstance(error, QualityStopped) else "failure"
        tell(project, event, f"{task.dag_id}.{task.task_id} ({task.run_id}): {cause}")

    return {
        "retries": 3,
        "retry_delay": RETRY_DELAY,
        "retry_exponential_backoff": 2,
        "execution_timeout": timedelta(hours=hours),
        "on_failure_callback": on_failure,
    }


@contextmanager
def working(project: Project | None) -> Iterator[None]:
    """Holds the project's lock. A fault that may pass is retried; bad data is not."""
    from sarship.project.pipeline import StageFailed, project_lock

    logging.getLogger("sarship").setLevel(logging.INFO)
    try:
        with project_lock(project) if project else nullcontext():
            yield
    except SarshipError as error:
        kind, message = (
            (error.kind, error.message)
            if isinstance(error, StageFailed)
            else (type(error).__name__, str(error))
        )
        final = QualityStopped if kind == "QualityStop" else AirflowFailException
        raise (Unavailable if kind == Unavailable.__name__ else final)(message) from None


def night_is_reading(project: Project) -> bool:
    """A night's data stages must all see the same data/. Once it trains, more may come."""
    running = get_current_context()["ti"].get_dr_count(dag_id=NIGHTLY, states=["running"])
    return bool(running) and project.reading.exists()
