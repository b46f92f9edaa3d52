"""What can be had without an image. Both are fitted on the training side alone."""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.evaluation.results import MAJORITY, SIZE_ONLY
from sarship_models.chip import has_size


def baselines(
    train: pd.DataFrame, chips: pd.DataFrame, classes: list[str]
) -> dict[str, np.ndarray]:
    """Probabilities as (with and without size, chips, classes). No sizes, no size baseline."""
    labels = class_numbers(train, classes)
    shares = np.bincount(labels, minlength=len(classes)) / len(labels)
    majority = np.tile(shares, (2, len(chips), 1))
    sized, known = has_size(sizes_m(train)), has_size(sizes_m(chips))
    if not sized.any() or not known.any():
        return {MAJORITY: majority}
    trees = ExtraTreesClassifier(200, random_state=0).fit(_features(train[sized]), labels[sized])
    # A chip with no size gets the majority class: the lack itself would give its label away.
    size_only = majority.copy()
    size_only[0, known] = 0
    size_only[0][np.ix_(known, trees.classes_)] = trees.predict_proba(_features(chips[known]))
    return {MAJORITY: majority, SIZE_ONLY: size_only}


def _features(chips: pd.DataFrame) -> np.ndarray:
    sizes = sizes_m(chips)
    return np.column_stack([sizes, sizes[:, 0] / sizes[:, 1]])
