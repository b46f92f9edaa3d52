"""A task's table as the arrays that models and scores take."""

import numpy as np
import pandas as pd


def sizes_m(chips: pd.DataFrame) -> np.ndarray:
    return chips[["length_m", "width_m"]].to_numpy(dtype=float)


def class_numbers(chips: pd.DataFrame, classes: list[str]) -> np.ndarray:
    return pd.Index(classes).get_indexer(chips["task_class"])


def sensor_modes(chips: pd.DataFrame) -> pd.Series:
    """Such as `GRD VV+VH`."""
    return (chips["product"] + " " + chips["polarisations"]).str.strip()
