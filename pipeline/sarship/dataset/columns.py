"""A task's table as it is stored, and as the arrays that models and scores take."""

import numpy as np
import pandas as pd

# Stored tables and split lists have these names for two columns.
STORED_NAMES = {"split": "side", "sampling_weight": "odds"}


def as_stored(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=STORED_NAMES)


def from_stored(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns={stored: name for name, stored in STORED_NAMES.items()})


def sizes_m(chips: pd.DataFrame) -> np.ndarray:
    return chips[["length_m", "width_m"]].to_numpy(dtype=float)


def class_numbers(chips: pd.DataFrame, classes: list[str]) -> np.ndarray:
    return pd.Index(classes).get_indexer(chips["task_class"])


def sensor_modes(chips: pd.DataFrame) -> pd.Series:
    """Such as `GRD VV+VH`."""
    return (chips["product"] + " " + chips["polarisations"]).str.strip()
