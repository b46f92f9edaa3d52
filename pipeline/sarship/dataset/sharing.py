"""Exports a task's split, and imports someone else's."""

from pathlib import Path

import pandas as pd

from sarship.dataset.columns import as_stored
from sarship.dataset.split import read_matched, read_split, split_table, used
from sarship.dataset.split_lists import read_list
from sarship.layout import Project
from sarship.settings.file import read_params
from sarship.tables.writing import write_table
from sarship_models.errors import SarshipError

EXPORTED = ["chip_id", "split", "task_class", "ship", "pixel_hash"]


def export_list(project: Project, task: str) -> pd.DataFrame:
    _check_built(project, task, project.split(task))
    return as_stored(
        used(read_split(project.split(task)))[EXPORTED].sort_values(["split", "chip_id"])
    )


def import_list(project: Project, task: str, file: Path) -> tuple[int, int]:
    """How many of its chips are here, and how many it lists. A list that leaks is refused."""
    _check_built(project, task, matched := project.matched / f"{task}.parquet")
    listed = read_list(file)
    table, _ = split_table(read_matched(matched), read_params(project.params).split, listed)
    if not (found := int((table["split"] != "").sum())):
        raise SarshipError(
            f"No chip in {file} is one of {task}'s. Check the task and the chip_id column."
        )
    write_table(as_stored(listed), project.imported_split(task))
    return found, len(listed)


def _check_built(project: Project, task: str, output: Path) -> None:
    if task not in (tasks := read_params(project.params).tasks):
        raise SarshipError(
            f"params.yaml has no task {task!r}. It has: {', '.join(tasks) or 'none'}."
        )
    if not output.exists():
        raise SarshipError(f"{task} has no chips yet. Run `dvc repro split` first.")
