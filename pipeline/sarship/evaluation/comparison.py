"""The gate's statistics: is the challenger better, and is it worse anywhere?"""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from sarship.evaluation.bootstrap import RESAMPLES, interval, resampled_confusions
from sarship.scores import macro, per_class

# The chance that any slice vetoes a challenger that is as good on all of them.
VETO_ALPHA = 0.05


@dataclass(frozen=True)
class Trial:
    """Predicted class numbers are (with and without size, chips)."""

    classes: list[str]
    ships: np.ndarray
    modes: np.ndarray
    actual: np.ndarray
    incumbent: np.ndarray
    challenger: np.ndarray


class Difference(BaseModel):
    name: str
    ships: int
    incumbent: float
    challenger: float
    gain: float
    low: float
    high: float
    p_no_gain: float
    p_no_loss: float
    judged: bool = True
    veto: bool = False

    def in_points(self) -> str:
        gain, low, high = (100 * value for value in (self.gain, self.low, self.high))
        return f"{gain:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


class Comparison(BaseModel):
    overall: Difference  # macro-F1, averaged over with AIS size and without
    balanced_accuracy: Difference
    slices: list[Difference]

    def wins(self, alpha: float) -> bool:
        return self.overall.p_no_gain <= alpha and not any(each.veto for each in self.slices)


def compare(trial: Trial, min_slice_ships: int, resamples: int = RESAMPLES) -> Comparison:
    predicted = np.stack([trial.incumbent, trial.challenger])

    def confusions(rows: np.ndarray) -> np.ndarray:
        """(resample, model, condition, actual, predicted)"""
        return resampled_confusions(
            trial.ships[rows],
            trial.actual[rows],
            predicted[..., rows],
            len(trial.classes),
            resamples,
        )

    def difference(name: str, rows: np.ndarray, scores: np.ndarray) -> Difference:
        return _difference(name, trial.ships[rows], scores)

    everything = np.ones(len(trial.actual), dtype=bool)
    matrices = confusions(everything)
    macro_f1, class_f1 = macro(matrices), per_class(matrices)["f1"].mean(axis=2)
    slices = [difference("without AIS size", everything, macro_f1[..., 1])]
    for number, name in enumerate(trial.classes):
        if (rows := trial.actual == number).any():
            slices.append(difference(f"class {name}", rows, class_f1[..., number]))
    modes = sorted(set(trial.modes))
    for mode in modes if len(modes) > 1 else ():
        rows = trial.modes == mode
        slices.append(difference(f"mode {mode}", rows, macro(confusions(rows)).mean(axis=2)))
    judged = sum(each.ships >= min_slice_ships for each in slices)
    for each in slices:
        each.judged = each.ships >= min_slice_ships
        each.veto = each.judged and each.p_no_loss <= VETO_ALPHA / judged
    recall = macro(matrices, "recall").mean(axis=2)
    return Comparison(
        overall=difference("macro-F1", everything, macro_f1.mean(axis=2)),
        balanced_accuracy=difference("balanced accuracy", everything, recall),
        slices=slices,
    )


def gain_in_macro_f1(
    name: str, ships: np.ndarray, actual: np.ndarray, predicted: np.ndarray, classes: list[str]
) -> Difference:
    """`predicted` is (incumbent and challenger, conditions, chips)."""
    matrices = resampled_confusions(ships, actual, predicted, len(classes))
    return _difference(name, ships, macro(matrices).mean(axis=2))


def _difference(name: str, ships: np.ndarray, scores: np.ndarray) -> Difference:
    """`scores` is (the real value and then its resamples, incumbent and challenger)."""
    gains = scores[:, 1] - scores[:, 0]
    gain, low, high = interval(gains)
    return Difference(
        name=name,
        ships=len(set(ships)),
        incumbent=scores[0, 0],
        challenger=scores[0, 1],
        gain=gain,
        low=low,
        high=high,
        p_no_gain=(1 + np.sum(gains[1:] <= 1e-9)) / len(gains),
        p_no_loss=(1 + np.sum(gains[1:] >= -1e-9)) / len(gains),
    )
