"""Which of a task's models goes before the gate."""

from pathlib import Path

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers
from sarship.evaluation.results import read_probabilities
from sarship.promotion.comparison import gain_in_macro_f1

ALPHA = 0.025


def choose_challenger(
    evaluation: Path, validation: pd.DataFrame, classes: list[str], models: list[str]
) -> str:
    """The first of `models`, unless a later one is clearly better on the validation ships.

    On few ships the highest score is mostly luck, the more so where it also chose the epoch.
    """
    ships, actual = validation["ship"].to_numpy(), class_numbers(validation, classes)
    said = {m: read_probabilities(evaluation, m, validation, classes).argmax(2) for m in models}
    chosen = models[0]
    for model in models[1:]:
        gain = gain_in_macro_f1(
            model, ships, actual, np.stack([said[chosen], said[model]]), classes
        )
        if gain.p_no_gain <= ALPHA:
            chosen = model
    return chosen
