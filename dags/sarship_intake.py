"""Moves new scenes, archives and AIS from the inbox into data/, once they are pinned and pushed."""

from datetime import UTC, datetime

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException

from sarship.service.dags import (
    NEW_DATA,
    cron,
    night_is_reading,
    project_of,
    task_defaults,
    working,
)

PROJECT = project_of(__file__)


@task(outlets=[NEW_DATA])
def take_in() -> list[str]:
    from sarship.service import inbox, webhook
    from sarship.settings.file import read_params

    with working(PROJECT):
        if night_is_reading(PROJECT):
            raise AirflowSkipException("The night is reading data/. The next run takes what came.")
        taken = inbox.take_in(PROJECT)
        webhook.tell_of_quiet_feeds(PROJECT, read_params(PROJECT.params).nightly.quiet_hours)
    if not taken:
        raise AirflowSkipException("Nothing is ready in the inbox.")
    return taken


with DAG(
    "sarship_intake",
    schedule=cron("SARSHIP_INTAKE_CRON", "*/15 * * * *"),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=task_defaults(PROJECT, hours=6),
    tags=["sarship"],
    doc_md=__doc__,
):
    take_in()
