"""How a model came to be: `training.json` and `seen.parquet`, beside its weights."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel
from safetensors import safe_open

from sarship.dataset.columns import from_stored
from sarship.settings.schema import Task
from sarship_models.errors import reading_model

RECORD = "training.json"
SEEN = "seen.parquet"
SKIPPED = "skipped.txt"
CHECKPOINT = "checkpoint.safetensors"
# Enough to keep these ships out of any later comparison, and to measure drift from them.
SEEN_COLUMNS = [
    *("pixel_hash", "ship", "ships", "split", "task_class", "scene", "length_m"),
    *("co_pol_db", "cross_pol_db", "co_pol_peak_db", "cross_pol_peak_db"),
]


class Training(BaseModel):
    """When and where a model was trained, and on how much."""

    key: str  # of all that decides the result
    started: datetime
    seconds: float = 0
    hardware: str
    sizes: dict[str, int]


class TrainingRecord(BaseModel):
    task_name: str
    task: Task
    model_name: str
    settings: dict[str, Any]
    split: dict[str, Any]
    data_hash: str  # of the training and validation chips, with their classes and sizes
    recipe_hash: str  # of the data and the settings
    pretrained_hash: str | None = None  # of local files; blank with none, None if not recorded
    precision: str | None = None  # `compute.precision`
    stage_version: int = 1  # of `train`
    fingerprint: str  # of the result
    parameters: int
    kept_epoch: int
    curves: list[dict[str, float]]
    training: Training | None = None  # None if not recorded

    @classmethod
    def read(cls, folder: Path) -> "TrainingRecord":
        with reading_model(folder):
            return cls.model_validate_json((folder / RECORD).read_bytes())


def read_seen(folder: Path) -> pd.DataFrame:
    return from_stored(pd.read_parquet(folder / SEEN))


def read_curves(checkpoint: Path) -> list[dict[str, float]]:
    """The epochs so far of a training that may still be going on."""
    if not checkpoint.is_file():
        return []
    with safe_open(checkpoint, "numpy") as file:
        return list(json.loads(file.metadata()["progress"])[0])


def why_skipped(folder: Path) -> str:
    return (folder / SKIPPED).read_text("utf-8") if (folder / SKIPPED).is_file() else ""
