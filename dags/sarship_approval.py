"""Puts a held challenger to a person, under Required Actions. The nightly DAG starts it.

The question closes by itself once it is settled with `sarship registry`, or the champion changes.
"""

from typing import Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException, TaskAwaitingInput
from airflow.sdk.execution_time.hitl import update_hitl_detail_response

from sarship.service.dags import RETRY_DELAY, project_of, task_defaults, working
from sarship_models.errors import Unavailable

PROJECT = project_of(__file__)
LOOK_EVERY = 2.5 * RETRY_DELAY  # five minutes by default


class Question(HITLOperator):
    """Wakes at each timeout to look at the registry, and waits again if the version is held."""

    def execute_complete(self, context: Any, event: dict[str, Any]) -> Any:
        if event.get("error_type") != "timeout":
            return super().execute_complete(context, event)
        from sarship.service import approval

        asked = context["dag_run"].conf
        try:
            held = approval.held_versions(PROJECT, asked["name"])
        except Unavailable:
            held = [asked["version"]]
        if asked["version"] in held:
            # Many open questions look less often, so that they leave the workers free.
            raise TaskAwaitingInput(method_name="execute_complete", timeout=len(held) * LOOK_EVERY)
        update_hitl_detail_response(context["ti"].id, ["Settled elsewhere"], {})
        raise AirflowSkipException("It was settled elsewhere, or the champion has changed.")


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
    ask = Question(
        task_id="ask",
        subject="Promote {{ dag_run.conf.name }} version {{ dag_run.conf.version }}?",
        body="{{ dag_run.conf.card }}",
        options=["Approve", "Reject"],
        response_timeout=LOOK_EVERY,
        retries=3,
    )
    record(ask.output)
