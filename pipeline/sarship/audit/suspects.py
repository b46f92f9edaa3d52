"""Ranks a task's labels by how little the other evidence supports them.

Every chip is judged by models that never saw its ship. None of them is a model of params.yaml.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.model_selection import StratifiedGroupKFold

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.dataset.identity import has_mmsi
from sarship.evaluation.shape_model import shape_votes
from sarship.training.ensemble import fit_weights
from sarship_models.chip import has_size
from sarship_models.errors import SarshipError

FOLDS = 5
TREES = 100
USUAL_WEIGHT, WEIGHT_SPREAD = 0.5, 0.4
# How far the labels of a ship's other chips count, in log odds, if they all name one class.
OTHER_CHIPS_WEIGHT = 3


@dataclass(frozen=True)
class Evidence:
    """Each is (chips, classes). A row of NaN means that this evidence is lacking."""

    image: np.ndarray
    size: np.ndarray
    other_chips: np.ndarray  # the counts of their labels, where a ship's labels differ
    combined: np.ndarray


def weigh_evidence(chips: pd.DataFrame, measures: np.ndarray, classes: list[str]) -> Evidence:
    labels, known = class_numbers(chips, classes), has_size(sizes_m(chips))
    ships = pd.factorize(chips["ship"].where(has_mmsi(chips), chips["original"]))[0]
    votes = np.zeros((len(chips), len(classes), 3))
    for learnt, asked in _folds(labels, ships, classes):
        votes[asked] = shape_votes(chips, measures, learnt, asked, classes, False, TREES)
    # All of a ship's pictures show the same type.
    by_image = pd.DataFrame(votes[..., :2].reshape(len(chips), -1)).groupby(ships).transform("mean")
    votes[..., :2] = by_image.to_numpy().reshape(len(chips), -1, 2)
    image = votes[..., :2] @ fit_weights(votes[..., :2], labels, USUAL_WEIGHT, WEIGHT_SPREAD)
    logits = image.copy()
    if known.any():
        weights = fit_weights(votes[known], labels[known], USUAL_WEIGHT, WEIGHT_SPREAD)
        logits[known] = votes[known] @ weights

    # Labels that agree prove nothing, since a ship broadcasts the same wrong type every day.
    own = np.eye(len(classes))[labels]
    counts = pd.DataFrame(own).groupby(ships).transform("sum").to_numpy()
    others = np.where((counts > 0).sum(axis=1, keepdims=True) > 1, counts - own, np.nan)
    logits += OTHER_CHIPS_WEIGHT * np.nan_to_num(others / others.sum(axis=1, keepdims=True))
    size = np.where(known[:, None], softmax(votes[..., 2], axis=1), np.nan)
    return Evidence(softmax(image, axis=1), size, others, softmax(logits, axis=1))


def _folds(
    labels: np.ndarray, ships: np.ndarray, classes: list[str]
) -> list[tuple[np.ndarray, np.ndarray]]:
    counts = pd.Series(ships).groupby(labels).nunique()
    if len(classes) < 2 or counts.min() < FOLDS:
        raise SarshipError(f"An audit needs two classes, and {FOLDS} ships of each. Add chips.")
    return list(
        StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(labels, labels, ships)
    )


def ranked(chips: pd.DataFrame, evidence: Evidence, classes: list[str]) -> pd.DataFrame:
    """The most suspect first, with the chips that a person has settled last."""
    names, rows = np.array(classes), np.arange(len(chips))
    labels = class_numbers(chips, classes)
    others = np.where(np.eye(len(classes), dtype=bool)[labels], -1, evidence.combined)

    def says(probabilities: np.ndarray) -> pd.Series:
        said = pd.Series(names[probabilities.argmax(axis=1)], chips.index, "str")
        return said.where(np.isfinite(probabilities[:, 0]))

    table = chips[["chip_id", "mmsi", "name", "split", "length_m", "width_m"]].assign(
        label=chips["task_class"],
        suggested=names[others.argmax(axis=1)],
        suspicion=1 - evidence.combined[rows, labels],
        image_says=says(evidence.image),
        size_says=says(evidence.size),
        other_chips_say=says(evidence.other_chips),
        reviewed=chips["corrected"],
        **{f"p_{name}": evidence.combined[:, i] for i, name in enumerate(classes)},
    )
    return table.sort_values(["reviewed", "suspicion"], ascending=[True, False], kind="stable")
