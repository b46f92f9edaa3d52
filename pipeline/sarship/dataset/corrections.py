"""data/corrections.csv: `chip_id` or `mmsi`, the right `label` or `exclude`, and maybe a `task`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sarship.dataset.labels import class_of
from sarship.layout import Project
from sarship.settings.schema import Task
from sarship.tables.cells import parse_mmsi
from sarship.tables.reading import file_content, read_table
from sarship_models.errors import SarshipError

COLUMNS = ("chip_id", "mmsi", "label", "task")
EXCLUDE = "exclude"


@dataclass(frozen=True)
class Correction:
    where: str
    chip_id: str
    mmsi: int | None
    label: str
    task: str


def read_corrections(project: Project, tasks: dict[str, Task]) -> list[Correction]:
    """Later ones win. A ship's corrections come first, so that a chip's own has the last word."""
    corrections = [
        correction
        for path in project.tables("corrections")
        for correction in corrections_in(path, f"data/{path.name}", tasks)
    ]
    return sorted(corrections, key=lambda correction: bool(correction.chip_id))


def corrections_in(path: Path, name: str, tasks: dict[str, Task]) -> list[Correction]:
    if not (content := file_content(path)).strip():
        return []
    corrections = []
    for row in read_table(content, name, COLUMNS, ["chip_id", "mmsi"], {"class": "label"}).rows:
        row.check_width()
        label, task = row.text("label"), row.text("task").casefold()
        mmsi = row.value("mmsi", parse_mmsi)
        if not label or not (row.text("chip_id") or mmsi):
            raise SarshipError(f"{row.where} needs a chip_id or mmsi, and a label or `{EXCLUDE}`.")
        if task and task not in tasks:
            raise SarshipError(f"{row.where}: no task {task!r}. Use one of {', '.join(tasks)}.")
        meant = [tasks[task]] if task else list(tasks.values())
        if label.casefold() != EXCLUDE and not any(class_of(label, each) for each in meant):
            classes = ", ".join(dict.fromkeys(name for each in meant for name in each.classes))
            raise SarshipError(f"{row.where}: unknown label {label!r}. Use {classes} or {EXCLUDE}.")
        corrections.append(Correction(row.where, row.text("chip_id"), mmsi, label, task))
    return corrections


def targets(correction: Correction, chips: pd.DataFrame) -> pd.Series:
    """The chips that it means, and their copies."""
    if correction.chip_id:
        meant = chips["chip_id"] == correction.chip_id
    else:
        meant = chips["mmsi"].eq(correction.mmsi).fillna(False)
    return chips["pixel_hash"].isin(chips.loc[meant, "pixel_hash"])


def apply_corrections(chips: pd.DataFrame, corrections: list[Correction]) -> pd.DataFrame:
    """Relabels in both label columns, and adds `corrected` and `excluded`."""
    chips = chips.assign(corrected=False, excluded=False)
    for correction in corrections:
        rows = targets(correction, chips)
        chips.loc[rows, "excluded"] = correction.label.casefold() == EXCLUDE
        if correction.label.casefold() != EXCLUDE:
            columns = ["label", "detailed_label", "labelled_in", "corrected"]
            chips.loc[rows, columns] = [correction.label, correction.label, correction.where, True]
    return chips
