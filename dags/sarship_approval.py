"""Puts a held challenger to a person, under Required Actions. The nightly DAG starts it."""

from typing import Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import DAG, task

from sarship.service.dags import project_of, task_defaults, working

PROJECT = project_of(__file__)


@task(**task_defaults(PROJECT, hours=1))
def record(reply: dict[str, Any], dag_run: Any) -> str:
    from sarship.service import approval

    approved, by = reply["chosen_options"] == ["Approve"], reply["responded_by_user"]["name"]
    with working(None):
        return approval.answer(PROJECT, dag_run.conf["name"], dag_run.conf["version"], approved, by)


# Each unanswered question is an active run. With Airflow's limit of 16, new ones would not show.
with DAG(
    "sarship_approval", schedule=None, max_active_runs=10_000, tags=["sarship"], doc_md=__doc__
):
    ask = HITLOperator(
        task_id="ask",
        subject="Promote {{ dag_run.conf.name }} version {{ dag_run.conf.version }}?",
        body="{{ dag_run.conf.card }}",
        options=["Approve", "Reject"],
    )
    record(ask.output)
