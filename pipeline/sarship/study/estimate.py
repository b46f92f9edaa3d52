"""How long some trials will take, from a few timed steps of each kind of network."""

import math

from sarship.study.trials import Trial
from sarship.training.fit import preprocessing_for
from sarship.training.timing import random_step, seconds_a_step

# Scoring a chip, as a share of training on it.
SCORING_SHARE = 0.35
SECONDS_BESIDE_TRAINING = 1.5


def estimate_seconds(trials: list[Trial]) -> float:
    paces: dict[object, float] = {}
    total = 0.0
    for trial in trials:
        task, model = trial.params.tasks[trial.row.data], trial.plan.settings
        size_px = preprocessing_for(task, model).size_px
        kind = model.network.describe(), len(model.network.polarisations), size_px, model.batch_size
        if kind not in paces:
            paces[kind] = seconds_a_step(random_step(task, model, trial.params.compute))
        splits = trial.plan.chips["split"].value_counts()
        steps = math.ceil(splits["train"] / model.batch_size)
        steps += SCORING_SHARE * splits["validation"] / model.batch_size
        total += model.epochs * steps * paces[kind] + SECONDS_BESIDE_TRAINING
    return total
