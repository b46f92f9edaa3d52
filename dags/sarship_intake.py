# sarship template 2. sarship keeps this file up to date unless you edit it.
"""Moves new scenes, archives and AIS from the inbox into data/, once they are pinned and pushed.

If params.yaml has an area, it also fetches what is new there, on the `fetch` queue. To backfill,
trigger it with `from` and `to`.
"""

from datetime import UTC, datetime
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Param, conf, task
from airflow.sdk.exceptions import AirflowSkipException

from sarship import dags

PROJECT = dags.project_of(__file__)


@task(outlets=[dags.NEW_DATA])
def take_in() -> list[str]:
    if not (taken := dags.take_in(PROJECT)):
        raise AirflowSkipException("Nothing is ready in the inbox.")
    return taken


# The next run soon tries again, and until this one ends the inbox would wait.
@task(retries=0)
def plan_fetch(params: dict[str, Any]) -> list[Any]:
    return dags.plan_fetch(PROJECT, params["from"], params["to"])


@task(
    queue="fetch",
    # LocalExecutor has no queues, and would leave no room for other tasks.
    max_active_tis_per_dag=2 if conf.get("core", "executor") == "LocalExecutor" else None,
    map_index_template="{{ task.op_kwargs.batch.title }}",
)
def fetch(batch: Any) -> None:
    dags.fetch(batch)


@task(trigger_rule="none_skipped", outlets=[dags.NEW_DATA])
def collect_fetched() -> list[str]:
    if not (added := dags.collect_fetched(PROJECT)):
        raise AirflowSkipException("Nothing new was fetched.")
    return added


with DAG(
    "sarship_intake",
    schedule=dags.cron("SARSHIP_INTAKE_CRON", "*/15 * * * *"),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=dags.task_defaults(PROJECT, hours=6),
    params={
        name: Param(None, type=["null", "string"], format="date", description=f"The {which} day.")
        for name, which in (("from", "first"), ("to", "last"))
    },
    tags=["sarship"],
    doc_md=__doc__,
):
    take_in()
    # What did arrive is collected in any case. The second task makes a failure fail the run.
    fetch.expand(batch=plan_fetch()) >> [collect_fetched(), EmptyOperator(task_id="all_fetched")]
