"""Upgrades the DAG files of sarship 0.1.0, which import this module, when Airflow reads them."""

import runpy
import sys
from functools import partial
from pathlib import Path

from airflow.sdk import DAG

from sarship.dags import NEW_DATA, NIGHTLY, cron, task_defaults  # noqa: F401
from sarship.layout import Project
from sarship.project.upgrade import upgrade_dag_file


def project_of(dag_file: str) -> Project:
    """Airflow gets the upgraded file's DAG. The old file runs on, but its DAG is not registered."""
    path = Path(dag_file).resolve()
    upgrade_dag_file(project := Project(path.parents[1]), f"dags/{path.name}")
    runpy.run_path(dag_file)
    sys._getframe(1).f_globals["DAG"] = partial(DAG, auto_register=False)
    return project


night_is_reading = working = None  # only the old tasks use these, and they never run
