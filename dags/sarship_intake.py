# sarship template 2. sarship keeps this file up to date unless you edit it.
"""Moves new scenes, archives and AIS from the inbox into data/, once they are pinned and pushed."""

from datetime import UTC, datetime

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException

from sarship import dags

PROJECT = dags.project_of(__file__)


@task(outlets=[dags.NEW_DATA])
def take_in() -> list[str]:
    if not (taken := dags.take_in(PROJECT)):
        raise AirflowSkipException("Nothing is ready in the inbox.")
    return taken


with DAG(
    "sarship_intake",
    schedule=dags.cron("SARSHIP_INTAKE_CRON", "*/15 * * * *"),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=dags.task_defaults(PROJECT, hours=6),
    tags=["sarship"],
    doc_md=__doc__,
):
    take_in()
