"""What can be had without an image. Both are fitted on the training split alone."""

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.evaluation.results import MAJORITY, SIZE_ONLY
from sarship.training.sizes import fit_size_classifier
from sarship_models.chip import has_size


def baselines(
    train: pd.DataFrame, chips: pd.DataFrame, classes: list[str]
) -> dict[str, np.ndarray]:
    """Probabilities as (with and without size, chips, classes). No sizes, no size baseline."""
    labels = class_numbers(train, classes)
    shares = np.bincount(labels, minlength=len(classes)) / len(labels)
    majority = np.tile(shares, (2, len(chips), 1))
    if (
        not (size_classifier := fit_size_classifier(train, classes))
        or not (known := has_size(sizes_m(chips))).any()
    ):
        return {MAJORITY: majority}
    # A chip with no size gets the majority class: the lack itself would give its label away.
    size_only = majority.copy()
    size_only[0, known] = size_classifier(sizes_m(chips[known]))
    return {MAJORITY: majority, SIZE_ONLY: size_only}
