# sarship template 2. sarship keeps this file up to date unless you edit it.
"""Retrains when there is a reason to, judges the result, and saves it.

There is a task for each stage of dvc.yaml, mapped over a matrix stage's members. Training runs on
the `gpu` queue, and all else where the project is. `decide` says why a model is or is not trained.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Param, conf, task

from sarship import dags

PROJECT = dags.project_of(__file__)
STAGES = dags.stages(PROJECT)
TRAIN = "train"
BY_STAGE = "{{ task.op_kwargs['name'] }}"


@task
def prepare() -> list[str]:
    return dags.prepare(PROJECT)


@task
def reproduce(name: str) -> None:
    dags.reproduce(PROJECT, name)


@task
def decide(params: dict[str, Any], ti: Any) -> list[Any]:
    jobs, reasons = dags.dispatch(PROJECT, force=params["retrain"])
    ti.xcom_push("reasons", reasons)
    return jobs


@task(
    queue="gpu",
    # LocalExecutor has no queues, and would train every model at once on its one machine.
    max_active_tis_per_dag=1 if conf.get("core", "executor") == "LocalExecutor" else None,
    execution_timeout=timedelta(hours=20),
    map_index_template="{{ task.op_kwargs.job.stage }}",
)
def train(job: Any) -> dict[str, Any]:
    return dags.train(job)


@task(trigger_rule="none_failed")
def collect(results: Any) -> None:
    dags.collect(PROJECT, list(results or []))


@task
def finish() -> list[dict[str, Any]]:
    """Gives an approval run for each held challenger, so that this run waits for nobody."""
    held = dags.finish(PROJECT)
    return [{"trigger_run_id": f"{each['name']}-{each['version']}", "conf": each} for each in held]


@task
def members(stage: str, names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(f"{stage}@")]


with DAG(
    dags.NIGHTLY,
    schedule=dags.cron("SARSHIP_NIGHTLY_CRON", "0 2 * * *"),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=dags.task_defaults(PROJECT, hours=4),
    params={
        "retrain": Param(False, type="boolean", description="Train on any change, however small.")
    },
    tags=["sarship"],
    doc_md=__doc__,
):
    names = prepare()
    first, last = {}, {}
    for stage, facts in STAGES.items():
        if stage == TRAIN:
            first[stage] = decide()
            last[stage] = collect(train.expand(job=first[stage]))
        elif facts.matrix:
            own = members.override(task_id=f"list_{stage}")(stage, names)
            first[stage] = last[stage] = reproduce.override(
                task_id=stage, map_index_template=BY_STAGE
            ).expand(name=own)
        else:
            first[stage] = last[stage] = reproduce.override(task_id=stage)(stage)
    for stage, facts in STAGES.items():
        ([last[name] for name in facts.after] or [names]) >> first[stage]
    questions = finish()
    [last[s] for s in STAGES if not any(s in facts.after for facts in STAGES.values())] >> questions
    TriggerDagRunOperator.partial(
        task_id="ask_for_approval", trigger_dag_id="sarship_approval", skip_when_already_exists=True
    ).expand_kwargs(questions)
