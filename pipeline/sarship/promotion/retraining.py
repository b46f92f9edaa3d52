"""The gate's policy for a retrain: the champion's own recipe on more, newer or corrected data.

Such a model is expected to be better, and few test ships can seldom prove it. So it is promoted
unless it scores lower than the champion, or than the best champion so far, by over a tolerance.
Without that second comparison, small losses could add up.
"""

from sarship.promotion.comparison import VETO_ALPHA, Difference
from sarship.settings.schema import Model, Split
from sarship.training.record import TrainingRecord


def why_no_retrain(challenger: TrainingRecord, champion: TrainingRecord) -> str:
    """Why the challenger needs a clear win, or "" if it is a retrain of the champion."""
    ours, theirs = _recipe(challenger), _recipe(champion)
    changed = [key for key in ours if ours[key] != theirs[key]]
    if "network" in changed:
        changed = ["network"]
    if champion.pretrained_hash not in (None, challenger.pretrained_hash):
        changed.append("pretrained")
    if changed:
        return f"it differs from the champion in {', '.join(f'`{key}`' for key in changed)}"
    if challenger.data_hash == champion.data_hash:
        return "it learnt from the same chips as the champion"
    return ""


def validation_counts(*records: TrainingRecord) -> bool:
    """Validation ships add to the evidence, unless they chose a model's epoch and so flatter it."""
    return all(record.settings["checkpoint"] == "last" for record in records)


def is_clear_loss(difference: Difference) -> bool:
    return difference.p_no_loss <= VETO_ALPHA


def is_tolerable(gain: float, tolerance: float) -> bool:
    return gain >= -tolerance - 1e-9


def best_so_far(challenger: int, gains: dict[int, float]) -> int:
    """The version that scored highest, given the challenger's gain over each of the others."""
    rival = min(gains, key=gains.__getitem__)
    return challenger if gains[rival] > 0 else rival


def _recipe(record: TrainingRecord) -> dict[str, object]:
    """Read through today's schema, so that a setting that was added since is no difference."""
    split = Split.model_validate(record.split).model_dump(exclude={"min_test_ships"})
    return (
        Model.model_validate(record.settings).model_dump(exclude={"serve"})
        | {f"split.{key}": value for key, value in split.items()}
        | {
            f"task.{key}": value
            for key, value in record.task.model_dump(exclude={"ignore"}).items()
        }
    )
