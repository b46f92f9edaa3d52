"""The nightly Airflow DAG: one task for each stage of the project's dvc.yaml.

The project is the folder above this one, or `SARSHIP_PROJECT`. A matrix stage is mapped over
its members when the DAG runs, so tasks and models added to params.yaml need no change here.
"""

import os
from datetime import UTC, datetime
from pathlib import Path

from airflow.sdk import DAG, task

from sarship.layout import Project
from sarship.project.graph import read_stages

PROJECT = Project(Path(os.environ.get("SARSHIP_PROJECT") or Path(__file__).resolve().parents[1]))
STAGES = read_stages(PROJECT.root / "dvc.yaml")


@task
def prepare() -> list[str]:
    from sarship.project import pipeline

    pipeline.prepare(PROJECT)
    pipeline.reproduce(PROJECT, "data.dvc")
    return pipeline.stage_names(PROJECT)


@task
def members(stage: str, names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(f"{stage}@")]


@task(map_index_template="{{ task.op_kwargs['name'] }}")
def reproduce(name: str) -> None:
    from sarship.project import pipeline

    pipeline.reproduce(PROJECT, name, alone=True)


with DAG(
    "sarship_nightly",
    schedule="0 2 * * *",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    # Two DVC commands in one checkout collide on its lock.
    max_active_runs=1,
    max_active_tasks=1,
    tags=["sarship"],
    doc_md=__doc__,
):
    plan = prepare()
    tasks = {}
    for stage in STAGES:
        runner = reproduce.override(task_id=stage)
        if STAGES[stage].matrix:
            tasks[stage] = runner.expand(
                name=members.override(task_id=f"list_{stage}")(stage, plan)
            )
        else:
            tasks[stage] = runner(name=stage)
    for stage, each in STAGES.items():
        for earlier in [tasks[name] for name in each.after] or [plan]:
            earlier >> tasks[stage]
