"""Scans each new scene with the champion as soon as it is taken in, and publishes the results."""

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException

from sarship.service.dags import NEW_DATA, night_is_reading, project_of, task_defaults, working

PROJECT = project_of(__file__)


@task
def scan() -> None:
    from sarship.service.scoring import score_new_scenes

    with working(PROJECT):
        if night_is_reading(PROJECT):
            raise AirflowSkipException("The night is reading data/, and will scan these scenes.")
        score_new_scenes(PROJECT)


with DAG(
    "sarship_scoring",
    schedule=[NEW_DATA],
    max_active_runs=1,
    default_args=task_defaults(PROJECT, hours=6),
    tags=["sarship"],
    doc_md=__doc__,
):
    scan()
