"""Why a model names a type, in sentences."""

import numpy as np
import pandas as pd

from sarship_models.predictor import Prediction

MEMBERS = {"network": "network", "linear": "linear model", "trees": "trees"}
MIN_LENGTHS = 5


def type_reasons(prediction: Prediction, length_m: np.ndarray, seen: pd.DataFrame) -> list[str]:
    """From the image alone. `seen` are the chips that the model was made from."""
    classes, reasons = prediction.classes, []
    lengths = seen.query("split == 'train' and length_m > 0").groupby("task_class")["length_m"]
    usual = {name: own.quantile([0.1, 0.9]) for name, own in lengths if len(own) >= MIN_LENGTHS}
    for row, chances in enumerate(prediction.without_size):
        best, second = (classes[i] for i in np.argsort(-chances)[:2])
        first, runner_up = np.sort(chances)[::-1][:2]
        reason = f"The image says {best} at {first:.0%}, ahead of {second} at {runner_up:.0%}."
        if votes := [
            f"{classes[prediction.votes[member][row].argmax()]} ({name})"
            for member, name in MEMBERS.items()
            if member in prediction.votes
        ]:
            reason += f" The model's members vote {', '.join(votes)}."
        if best in usual and length_m[row] > 0:
            low, high = usual[best]
            reason += (
                f" It measures {length_m[row]:.0f} m, and four in five {best} ships in training "
                f"were {low:.0f} to {high:.0f} m long."
            )
        if prediction.ood_score[row] > 0:
            reason += " The chip is unlike the training chips, so do not rely on this."
        reasons.append(reason)
    return reasons
