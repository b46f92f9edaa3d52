"""Retrains when there is a reason to, judges the result, and saves it.

There is a task for each stage of dvc.yaml, mapped over a matrix stage's members. Training runs on
the `gpu` queue, and all else where the project is. `decide` says why a model is or is not trained.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Param, conf, task

from sarship.project.graph import read_stages
from sarship.service.dags import NIGHTLY, cron, project_of, task_defaults, working

PROJECT = project_of(__file__)
STAGES = read_stages(PROJECT.root / "dvc.yaml")
TRAIN = "train"
BY_STAGE = "{{ task.op_kwargs['name'] }}"


@task
def prepare() -> list[str]:
    from sarship.project import pipeline
    from sarship.service.webhook import tell

    with working(PROJECT):
        PROJECT.reading.touch()
        if vanished := pipeline.prepare(PROJECT):
            tell(PROJECT, "missing data", vanished)
        return pipeline.stage_names(PROJECT)


@task
def reproduce(name: str) -> None:
    from sarship.project import pipeline

    with working(PROJECT):
        pipeline.reproduce(PROJECT, name, alone=True)


@task
def decide(params: dict[str, Any], ti: Any) -> list[Any]:
    from sarship.service import night

    with working(PROJECT):
        jobs, reasons = night.hand_out(PROJECT, force=params["retrain"])
        PROJECT.reading.unlink(missing_ok=True)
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
    from sarship.service.worker import run_job

    with working(None):
        return {"stage": job["stage"], "entry": run_job(job)}


@task(trigger_rule="none_failed")
def collect(results: Any) -> None:
    from sarship.service import night

    with working(PROJECT):
        night.take_back(PROJECT, {each["stage"]: each["entry"] for each in results or []})


@task
def finish() -> list[dict[str, Any]]:
    """Gives an approval run for each held challenger, so that no night waits for a person."""
    from sarship.service import approval, night

    with working(PROJECT):
        night.finish(PROJECT)
        held = approval.questions(PROJECT)
    return [{"trigger_run_id": f"{each['name']}-{each['version']}", "conf": each} for each in held]


@task
def members(stage: str, names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(f"{stage}@")]


with DAG(
    NIGHTLY,
    schedule=cron("SARSHIP_NIGHTLY_CRON", "0 2 * * *"),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=task_defaults(PROJECT, hours=4),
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
