"""The gate's statistics: is the challenger better, and is it worse anywhere?"""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from sarship.dataset.identity import describe_ships
from sarship.evaluation.bootstrap import RESAMPLES, resampled_confusions
from sarship.scores import macro, per_class

# The chance that any slice vetoes a challenger that is as good on all of them.
VETO_ALPHA = 0.05
USUAL_ALPHA = 0.025  # each end of a 95% interval


@dataclass(frozen=True)
class PairedPredictions:
    """Predicted class numbers are (with and without size, chips)."""

    classes: list[str]
    ships: np.ndarray
    modes: np.ndarray
    actual: np.ndarray
    incumbent: np.ndarray
    challenger: np.ndarray


class Difference(BaseModel):
    name: str
    ships: int  # with each scene, day or image that stands in for a ship
    tested_on: str = ""  # those, in words
    incumbent: float
    challenger: float
    gain: float
    low: float
    high: float
    level: float = 0.95  # of that interval, which is the one that the decision rests on
    p_no_gain: float
    p_no_loss: float
    judged: bool = True
    veto: bool = False

    def in_points(self) -> str:
        gain, low, high = (100 * value for value in (self.gain, self.low, self.high))
        return f"{gain:+.1f} points ({100 * self.level:.3g}% interval {low:+.1f} to {high:+.1f})"

    def on_its_ships(self) -> str:
        return f"{self.in_points()} on {self.tested_on}"


class Comparison(BaseModel):
    overall: Difference  # macro-F1, averaged over with AIS size and without
    balanced_accuracy: Difference
    slices: list[Difference]

    def wins(self, alpha: float) -> bool:
        return self.overall.p_no_gain <= alpha and not any(each.veto for each in self.slices)


def compare(
    predictions: PairedPredictions,
    min_slice_ships: int,
    alpha: float = USUAL_ALPHA,
    resamples: int = RESAMPLES,
) -> Comparison:
    predicted = np.stack([predictions.incumbent, predictions.challenger])

    def confusions(rows: np.ndarray) -> np.ndarray:
        """(resample, model, condition, actual, predicted)"""
        return resampled_confusions(
            predictions.ships[rows],
            predictions.actual[rows],
            predicted[..., rows],
            len(predictions.classes),
            resamples,
        )

    everything = np.ones(len(predictions.actual), dtype=bool)
    matrices = confusions(everything)
    macro_f1, class_f1 = macro(matrices), per_class(matrices)["f1"].mean(axis=2)
    parts = [("without AIS size", predictions.ships, macro_f1[..., 1])]
    for number, name in enumerate(predictions.classes):
        if (rows := predictions.actual == number).any():
            parts.append((f"class {name}", predictions.ships[rows], class_f1[..., number]))
    modes = sorted(set(predictions.modes))
    for mode in modes if len(modes) > 1 else ():
        rows = predictions.modes == mode
        parts.append(
            (f"mode {mode}", predictions.ships[rows], macro(confusions(rows)).mean(axis=2))
        )
    judged = sum(len(set(ships)) >= min_slice_ships for _, ships, _ in parts)
    veto_alpha = VETO_ALPHA / max(judged, 1)
    slices = [_difference(*part, veto_alpha) for part in parts]
    for each in slices:
        each.judged = each.ships >= min_slice_ships
        each.veto = each.judged and each.p_no_loss <= veto_alpha
    recall = macro(matrices, "recall").mean(axis=2)
    return Comparison(
        overall=_difference("macro-F1", predictions.ships, macro_f1.mean(axis=2), alpha),
        balanced_accuracy=_difference("balanced accuracy", predictions.ships, recall, alpha),
        slices=slices,
    )


def gain_in_macro_f1(
    name: str,
    ships: np.ndarray,
    actual: np.ndarray,
    predicted: np.ndarray,
    classes: list[str],
    alpha: float = USUAL_ALPHA,
) -> Difference:
    """`predicted` is (incumbent and challenger, conditions, chips)."""
    matrices = resampled_confusions(ships, actual, predicted, len(classes))
    return _difference(name, ships, macro(matrices).mean(axis=2), alpha)


def _difference(name: str, ships: np.ndarray, scores: np.ndarray, alpha: float) -> Difference:
    """`scores` is (the real value and then its resamples, incumbent and challenger)."""
    gains = scores[:, 1] - scores[:, 0]
    low, high = np.quantile(gains[1:], [alpha, 1 - alpha])
    return Difference(
        name=name,
        ships=len(set(ships)),
        tested_on=describe_ships(map(str, ships)),
        incumbent=scores[0, 0],
        challenger=scores[0, 1],
        gain=gains[0],
        low=low,
        high=high,
        level=1 - 2 * alpha,
        p_no_gain=(1 + np.sum(gains[1:] <= 1e-9)) / len(gains),
        p_no_loss=(1 + np.sum(gains[1:] >= -1e-9)) / len(gains),
    )
