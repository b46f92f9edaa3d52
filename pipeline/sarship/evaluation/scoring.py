"""Runs a stored model over chips of the store."""

from pathlib import Path

import numpy as np
import pandas as pd

from sarship.store.chips import read_chips
from sarship_models.predictor import Predictor


def score_chips(
    predictor: Predictor, store: Path, chips: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities as (with and without size, chips, classes), and which chips are unfamiliar.

    A chip that lacks the polarisation that the model reads gets equal probabilities and the flag.
    """
    classes = len(predictor.manifest.classes)
    accepted = np.array([not predictor.manifest.refusal(c) for c in read_chips(store, chips)], bool)
    prediction = predictor.predict(read_chips(store, chips[accepted]))
    probabilities = np.full((2, len(chips), classes), 1 / classes)
    probabilities[:, accepted] = prediction.with_size, prediction.without_size
    unfamiliar = ~accepted
    unfamiliar[accepted] = prediction.ood_score > 0
    return probabilities, unfamiliar
