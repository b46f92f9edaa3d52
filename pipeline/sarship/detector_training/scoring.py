"""Scores a detector on labelled images. A detection is right in a box that has no other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from sarship.detection.detector import Calibration, Detector
from sarship.detection.inputs import GREY_FLOOR
from sarship.detection.ships import LOGIT
from sarship.detector_training.examples import Example


def are_right(places: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """`places` are (row, column), the surest first. Each takes the nearest free box around it."""
    right, free = np.zeros(len(places), dtype=bool), np.ones(len(boxes), dtype=bool)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    for index, place in enumerate(places):
        if len(holding := np.flatnonzero(free & _holds(boxes, place))):
            free[holding[np.hypot(*(centres[holding] - place).T).argmin()]] = False
            right[index] = True
    return right


def judged(detector: Detector, examples: Sequence[Example]) -> pd.DataFrame:
    """The `logit` of every possible ship, and whether it is `right`."""
    rows = []
    for example in examples:
        bands = example.bands.astype(np.float32)
        if example.bands.dtype == np.uint8:
            ships = detector.find_at_two_scales(list(bands + GREY_FLOOR))
        else:
            ships = detector.find(list(bands))
        ships = ships[np.argsort(-ships[:, LOGIT])]
        rows += [
            (ship[LOGIT], right)
            for ship, right in zip(ships, are_right(ships[:, :2], example.boxes), strict=True)
            if right or not _holds(example.unsure, ship[:2]).any()
        ]
    return pd.DataFrame(rows, columns=["logit", "right"]).astype({"logit": float, "right": bool})


def scores(right: int, found: int, ships: int) -> dict[str, float]:
    return {
        "ships": ships,
        "precision": right / max(found, 1),
        "recall": right / max(ships, 1),
        "f1": 2 * right / max(found + ships, 1),
    }


def score(
    detector: Detector, examples: Sequence[Example], min_score: float | None = None
) -> dict[str, float]:
    table, calibration = judged(detector, examples), detector.calibration
    sure = calibration.scores(table["logit"].to_numpy())
    right = table["right"][sure >= (min_score or calibration.min_score)]
    return scores(int(right.sum()), len(right), sum(len(each.boxes) for each in examples))


def calibrate(detector: Detector, examples: Sequence[Example], trained_on: str) -> Calibration:
    """Platt's scaling. A calibrated score gives the best F1 at a threshold of half that F1."""
    table = judged(detector, examples).sort_values("logit", ascending=False)
    logits, signs = table["logit"].to_numpy(), np.where(table["right"], 1, -1)

    def loss(line: np.ndarray) -> float:
        # The second term keeps the line finite where right and wrong part cleanly.
        return float(
            np.logaddexp(0, -signs * (line[0] * logits + line[1])).sum() + 0.05 * line @ line
        )

    slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(0.1, None), (None, None)]).x
    ships = sum(len(each.boxes) for each in examples)
    best_f1 = np.max(2 * np.cumsum(signs > 0) / (np.arange(len(signs)) + 1 + ships), initial=0)
    min_score = round(max(float(best_f1) / 2, 0.2), 2)
    return Calibration(slope=slope, intercept=intercept, min_score=min_score, trained_on=trained_on)


def _holds(boxes: np.ndarray, place: np.ndarray) -> np.ndarray:
    return ((boxes[:, :2] <= place) & (place <= boxes[:, 2:])).all(axis=1)
