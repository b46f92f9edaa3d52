# sarship template 2. sarship keeps this file up to date unless you edit it.
"""Scans each new scene with the champion as soon as it is taken in, and publishes the results."""

from airflow.sdk import DAG, task

from sarship import dags

PROJECT = dags.project_of(__file__)


@task
def scan() -> None:
    dags.scan_new_scenes(PROJECT)


with DAG(
    "sarship_scoring",
    schedule=[dags.NEW_DATA],
    max_active_runs=1,
    default_args=dags.task_defaults(PROJECT, hours=6),
    tags=["sarship"],
    doc_md=__doc__,
):
    scan()
