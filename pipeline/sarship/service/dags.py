"""Upgrades the DAG files of sarship 0.1.0, which import this module, when Airflow reads them."""

from pathlib import Path
from typing import NoReturn

from sarship.layout import Project
from sarship.project.upgrade import upgrade_from_dag
from sarship_models.errors import SarshipError


def project_of(dag_file: str) -> NoReturn:
    """Each of those files calls this before it uses any other name from here."""
    path = Path(dag_file).resolve()
    raise SarshipError(upgrade_from_dag(Project(path.parents[1]), f"dags/{path.name}"))


NEW_DATA = NIGHTLY = RETRY_DELAY = cron = night_is_reading = task_defaults = working = None
