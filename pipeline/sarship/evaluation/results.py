"""Reads what the evaluate stage wrote. Needs no torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

CONDITIONS = ("with_ais", "without_ais")
CHAMPION = "the champion"
MAJORITY = "majority class"
SIZE_ONLY = "size only"
VALIDATION_SCORE = "validation_macro_f1"


def read_metrics(folder: Path) -> dict[str, Any]:
    """By model or baseline: `validation_macro_f1`, and the test scores under each condition."""
    return json.loads((folder / "metrics.json").read_bytes())["scores"]


def read_probabilities(
    folder: Path, model: str, chips: pd.DataFrame, classes: list[str]
) -> np.ndarray:
    """(with and without size, chips, classes), in the order of `chips`."""
    table = pd.read_parquet(folder / "predictions.parquet", filters=[("model", "==", model)])
    table = table.set_index(["condition", "chip_id"])[[f"p_{name}" for name in classes]]
    return np.stack([table.loc[c].loc[chips["chip_id"]].to_numpy() for c in CONDITIONS])
