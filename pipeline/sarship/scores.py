"""Classification scores, all derived from confusion matrices so that they can be resampled.

Functions on confusion matrices take any leading axes. Rows are actual classes.
"""

from typing import Any

import numpy as np

CALIBRATION_BINS = 10


def confusion(actual: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(actual * classes + predicted, minlength=classes**2).reshape(classes, classes)


def per_class(matrix: np.ndarray) -> dict[str, np.ndarray]:
    hits = np.diagonal(matrix, axis1=-2, axis2=-1)
    actual, predicted = matrix.sum(axis=-1), matrix.sum(axis=-2)
    return {
        "precision": hits / np.maximum(predicted, 1),
        "recall": hits / np.maximum(actual, 1),
        "f1": 2 * hits / np.maximum(actual + predicted, 1),
    }


def macro(matrix: np.ndarray, measure: str = "f1") -> np.ndarray:
    """The mean over the classes that occur. A class with no chips has no score to average."""
    occurs = matrix.sum(axis=-1) > 0
    return (per_class(matrix)[measure] * occurs).sum(axis=-1) / np.maximum(occurs.sum(axis=-1), 1)


def accuracy(matrix: np.ndarray) -> np.ndarray:
    return np.trace(matrix, axis1=-2, axis2=-1) / matrix.sum(axis=(-2, -1))


def mean_macro_f1(actual: np.ndarray, scores: np.ndarray) -> float:
    """The measure that chooses models. `scores` is (with and without size, chips, classes)."""
    matrices = [confusion(actual, each.argmax(axis=1), each.shape[1]) for each in scores]
    return float(macro(np.stack(matrices)).mean())


def summarise(matrix: np.ndarray, classes: list[str]) -> dict[str, Any]:
    scores, support = per_class(matrix), matrix.sum(axis=1)
    return {
        "accuracy": float(accuracy(matrix)),
        **{f"macro_{name}": float(macro(matrix, name)) for name in scores},
        **{f"weighted_{name}": float(np.average(v, weights=support)) for name, v in scores.items()},
        "per_class": {
            label: {name: float(v[i]) for name, v in scores.items()} | {"chips": int(support[i])}
            for i, label in enumerate(classes)
            if support[i]
        },
    }


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """How far confidence misses accuracy, averaged over the chips in bins of confidence."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, weights=correct - confidence)).sum() / len(confidence))


def excess_calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The calibration error beyond what a perfectly calibrated model may show on so few chips."""
    draws = np.random.default_rng(0).random((100, len(confidence))) < confidence
    chance = np.quantile([calibration_error(confidence, draw) for draw in draws], 0.9)
    return max(0.0, calibration_error(confidence, correct) - float(chance))
