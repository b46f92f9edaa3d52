"""When most chips of a batch are unfamiliar, the fault is in the batch. This looks for it."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from sarship.inference.model_choice import StoredModel
from sarship.training.record import read_seen
from sarship_models.chip import Chip, to_db
from sarship_models.predictor import Predictor

MIN_CHIPS = 3
TRIED_CHIPS = 48
MIN_SEA_CHANGE_DB = 3


def _swapped(chip: Chip) -> Chip:
    return replace(chip, co_pol=chip.cross_pol, cross_pol=chip.co_pol)


def _raised(power: float) -> Callable[[Chip], Chip]:
    def change(chip: Chip) -> Chip:
        if chip.radiometry == "stretched":
            return chip
        co_pol, cross_pol = (
            b if b is None else np.abs(b) ** power for b in (chip.co_pol, chip.cross_pol)
        )
        return replace(chip, co_pol=co_pol, cross_pol=cross_pol)

    return change


MISTAKES = {
    "the polarisations are swapped": _swapped,
    "the pixels are amplitudes, read as power. Name their `units`": _raised(2),
    "the pixels are squared, as when power is named `amplitude`. Check their `units`": _raised(0.5),
}


def unfamiliar_batch(
    model: StoredModel, read: Callable[[pd.Index], Iterable[Chip]], unfamiliar: pd.Series
) -> str:
    """A warning with the likely cause, or "" unless most of the chips are unfamiliar."""
    count, total = int(unfamiliar.sum()), int(unfamiliar.count())
    if count < MIN_CHIPS or count <= total / 2:
        return ""
    odd = unfamiliar.index[unfamiliar.fillna(False).astype(bool)]
    some = list(read(odd[:: len(odd) // TRIED_CHIPS + 1]))
    return (
        f"Do not rely on these classes: {count} of {total} chips are unlike the model's training "
        f"data. The likely cause is that {_cause(model.predictor, some, read_seen(model.folder))}."
    )


def _cause(predictor: Predictor, chips: list[Chip], seen: pd.DataFrame) -> str:
    """The usual mistake whose undoing makes the chips familiar, or else what differs."""
    shares = {}
    for mistake, undo in MISTAKES.items():
        if undone := [c for c in map(undo, chips) if not predictor.manifest.refusal(c)]:
            shares[mistake] = np.mean(predictor.predict(undone).ood_score > 0)
    if shares and min(shares.values()) < 0.5:
        return min(shares, key=shares.__getitem__)
    for name in ("co_pol", "cross_pol"):
        bands = [band for chip in chips if (band := getattr(chip, name)) is not None]
        if not bands and seen[f"{name}_db"].notna().all():
            return f"they have no {name.replace('_', '-')} band, which the training chips had"
        levels = [to_db(np.nanmedian(band), chips[0].radiometry) for band in bands]
        change_db = pd.Series(levels, dtype=float).median() - seen[f"{name}_db"].median()
        if abs(change_db) >= MIN_SEA_CHANGE_DB:
            return (
                f"their {name.replace('_', '-')} sea is {abs(change_db):.0f} dB "
                f"{'brighter' if change_db > 0 else 'darker'} than in training, as with other "
                "units, another calibration or another stretch"
            )
    return "they have another pixel spacing, sensor mode or speckle filter"
