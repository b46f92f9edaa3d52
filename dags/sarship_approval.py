# sarship template 2. sarship keeps this file up to date unless you edit it.
"""Puts a held challenger to a person, under Required Actions. The nightly DAG starts it.

The question closes by itself once it is settled with `sarship registry`, or the champion changes.
"""

from typing import Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException, TaskAwaitingInput

from sarship import dags

PROJECT = dags.project_of(__file__)
LOOK_EVERY = 2.5 * dags.RETRY_DELAY  # five minutes by default


class Question(HITLOperator):
    """Wakes at each timeout to look at the registry, and waits again if the version is held."""

    def execute_complete(self, context: Any, event: dict[str, Any]) -> Any:
        if event.get("error_type") != "timeout":
            return super().execute_complete(context, event)
        asked = context["dag_run"].conf
        held = dags.held_versions(PROJECT, asked["name"])
        if held is None or asked["version"] in held:
            # Many open questions look less often, so that they leave the workers free.
            wait = max(len(held or []), 1) * LOOK_EVERY
            raise TaskAwaitingInput(method_name="execute_complete", timeout=wait)
        # Required Actions lists only the tasks that are waiting.
        raise AirflowSkipException("It was settled elsewhere, or the champion has changed.")


@task(**dags.task_defaults(PROJECT, hours=1))
def record(reply: dict[str, Any], dag_run: Any) -> str:
    approved, by = reply["chosen_options"] == ["Approve"], reply["responded_by_user"]["name"]
    return dags.record_decision(
        PROJECT, dag_run.conf["name"], dag_run.conf["version"], approved, by
    )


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
