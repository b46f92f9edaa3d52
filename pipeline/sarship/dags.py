"""All that the files in dags/ use of sarship. These names stay the same between versions.

Each task's work is imported late, since Airflow parses the files often.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from sarship.layout import PLAIN_OUTPUT, Project
from sarship.project.graph import Stage, read_stages
from sarship.service.webhook import notify, notify_of_quiet_feeds
from sarship_models.errors import SarshipError, Unavailable

log = logging.getLogger(__name__)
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
        notify(project, event, f"{task.dag_id}.{task.task_id} ({task.run_id}): {cause}")
        if task.dag_id == NIGHTLY:
            _record_failure(project, task, isinstance(error, QualityStopped), cause)

    return {
        "retries": 3,
        "retry_delay": RETRY_DELAY,
        "retry_exponential_backoff": 2,
        "execution_timeout": timedelta(hours=hours),
        "on_failure_callback": on_failure,
    }


def _record_failure(project: Project, task: Any, is_quality_stop: bool, cause: str) -> None:
    from sarship.pipeline.runner import project_lock
    from sarship.service.outcome import outcome_of_failure, record_outcome

    outcome = outcome_of_failure(project, is_quality_stop, task.task_id, cause)
    # A worker has no project, and Airflow gives a task that it found dead no note to write.
    if project.params.is_file():
        with project_lock(project):
            record_outcome(project, outcome)
    with suppress(Exception):
        task.update_dagrun_note(outcome.as_note())


def stages(project: Project) -> dict[str, Stage]:
    """The stages of dvc.yaml, each with those that it comes after."""
    return read_stages(project.root / "dvc.yaml")


def take_in(project: Project) -> list[str]:
    """Moves deliveries from the inbox into data/, and gives their names."""
    from sarship.service import inbox
    from sarship.settings.file import read_params

    with _working(project):
        _skip_while_reading(project, "The next intake takes what has come.")
        taken = inbox.take_in(project)
        notify_of_quiet_feeds(project, read_params(project.params).nightly.quiet_hours)
    return taken


def plan_fetch(project: Project, first: str | None, last: str | None) -> list[dict[str, Any]]:
    """Gives batches of what is missing between these dates, or of what is recent."""
    from sarship.settings.file import read_params

    with _working(None):
        if read_params(project.params).fetch.area is None:
            return []
        from sarship.service import fetching

        first_day, last_day = (date.fromisoformat(day) if day else None for day in (first, last))
        return fetching.dispatch(project, first_day, last_day)


def fetch(batch: dict[str, Any]) -> None:
    """Fetches one batch on a worker."""
    from sarship.service import fetching

    with _working(None):
        fetching.run_batch(batch)


def collect_fetched(project: Project) -> list[str]:
    """Moves what the workers have fetched into data/, and gives its names."""
    from sarship.service import fetching

    with _working(project):
        _skip_while_reading(project, "The next intake takes what was fetched.")
        return list(fetching.collect(project, fetching.shared_staging(project)))


def scan_new_scenes(project: Project) -> None:
    from sarship.service.scoring import score_new_scenes

    with _working(project):
        _skip_while_reading(project, "It will scan these scenes.")
        score_new_scenes(project)


def prepare(project: Project) -> list[str]:
    """Starts a nightly run. Gives every stage's full name, such as `train@sentinel1-dpss`."""
    from sarship.pipeline import preparation, runner

    with _working(project):
        project.reading.touch()
        if vanished := preparation.prepare(project):
            notify(project, "missing data", vanished)
        return runner.stage_names(project)


def reproduce(project: Project, stage: str) -> None:
    """Runs one stage, if it is out of date."""
    from sarship.pipeline import runner

    with _working(project):
        runner.reproduce(project, stage, alone=True)


def dispatch(project: Project, force: bool) -> tuple[list[Any], list[str]]:
    """Gives the training jobs, and for each model why it is or is not trained."""
    from sarship.service import nightly

    with _working(project):
        jobs, reasons = nightly.dispatch(project, force)
        project.reading.unlink(missing_ok=True)
    return jobs, reasons


def train(job: Any) -> dict[str, Any]:
    """Runs one job on a worker, and gives what `collect` needs."""
    from sarship.service.worker import run_job

    with _working(None):
        return {"stage": job["stage"], "entry": run_job(job)}


def collect(project: Project, results: list[dict[str, Any]]) -> None:
    from sarship.service import nightly

    with _working(project):
        nightly.collect(project, {each["stage"]: each["entry"] for each in results})


def finish(project: Project) -> list[dict[str, Any]]:
    """Commits, pushes and cleans up. Gives the `name`, `version` and `card` of each held model."""
    from sarship.service import approval, nightly

    with _working(project):
        context = get_current_context()
        outcome = nightly.finish(project, context["dag_run"].start_date)
        log.info("%s", outcome.line)
        context["ti"].update_dagrun_note(outcome.as_note())
        return approval.questions(project)


def held_versions(project: Project, name: str) -> list[int] | None:
    """The versions that wait for a person, or None while the registry cannot be reached."""
    from sarship.service import approval

    try:
        return approval.held_versions(project, name)
    except Unavailable:
        return None


def record_decision(project: Project, name: str, version: int, approved: bool, by: str) -> str:
    from sarship.service import approval

    with _working(None):
        return approval.answer(project, name, version, approved, by)


@contextmanager
def _working(project: Project | None) -> Iterator[None]:
    """Holds the project's lock. A fault that may pass is retried; bad data is not."""
    from sarship.pipeline.runner import StageFailed, project_lock

    logging.getLogger("sarship").setLevel(logging.INFO)
    # Airflow logs all of standard error as errors. A real one is raised, and logged as that.
    os.environ[PLAIN_OUTPUT] = "1"
    try:
        with project_lock(project) if project else nullcontext(), redirect_stderr(sys.stdout):
            yield
    except SarshipError as error:
        kind, message = (
            (error.kind, error.message)
            if isinstance(error, StageFailed)
            else (type(error).__name__, str(error))
        )
        final = QualityStopped if kind == "QualityStop" else AirflowFailException
        raise (Unavailable if kind == Unavailable.__name__ else final)(message) from None


def _skip_while_reading(project: Project, then: str) -> None:
    """A nightly run's data stages must all see the same data/. Once it trains, more may come."""
    running = get_current_context()["ti"].get_dr_count(dag_id=NIGHTLY, states=["running"])
    if running and project.reading.exists():
        raise AirflowSkipException(f"The nightly run is reading data/. {then}")
