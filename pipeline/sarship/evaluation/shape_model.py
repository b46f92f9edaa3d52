"""sarnet without its network. It fits in a moment, so it can be fitted many times over."""

from pathlib import Path

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.hashing import draw
from sarship.scores import mean_macro_f1
from sarship.settings.schema import Task
from sarship.store.chips import read_chips
from sarship.training.ensemble import fit_members
from sarship_models.preprocessing import Preprocessing
from sarship_models.shape import measure

WINDOW_M, MAX_SIDE_PX = 640, 128
CHIPS_AT_ONCE = 2048
SHARES = (0.125, 0.25, 0.5, 1)
REPEATS = 3
MAX_CURVE_CHIPS = 10_000


def shape_measures(store: Path, chips: pd.DataFrame, task: Task) -> np.ndarray:
    side_px = int(np.clip(round(WINDOW_M / task.pixel_m), 16, MAX_SIDE_PX))
    prepare = Preprocessing(task.radiometry, side_px, WINDOW_M / side_px)
    parts = (chips[start : start + CHIPS_AT_ONCE] for start in range(0, len(chips), CHIPS_AT_ONCE))
    return np.concatenate([measure(prepare(read_chips(store, part))) for part in parts])


def shape_votes(
    chips: pd.DataFrame,
    measures: np.ndarray,
    learnt: np.ndarray,
    asked: np.ndarray,
    classes: list[str],
    balanced: bool,
    trees: int,
) -> np.ndarray:
    """Log probabilities of the `asked` rows, as (chips, classes, [linear, trees, size])."""
    members = fit_members(chips.iloc[learnt], measures[learnt], classes, balanced, 0, trees)
    no_network = np.zeros((len(asked), len(classes)))
    return members.votes(measures[asked], no_network, sizes_m(chips)[asked])[..., 1:]


def score_by_ships(
    store: Path, chips: pd.DataFrame, task: Task, classes: list[str]
) -> dict[int, list[float]]:
    """Validation scores for a growing number of training ships, each over a few draws of them."""
    train = chips[chips["split"] == "train"]
    order = train["ship"].map(lambda ship: draw("curve", ship))
    train = train[order <= order.nsmallest(MAX_CURVE_CHIPS).max()]
    chips = pd.concat([train, chips[chips["split"] == "validation"][:MAX_CURVE_CHIPS]])
    measures, asked = shape_measures(store, chips, task), np.arange(len(train), len(chips))
    actual, ships = class_numbers(chips, classes)[asked], train["ship"].unique()
    rng, scores = np.random.default_rng(0), dict[int, list[float]]()
    for share in SHARES:
        count = round(share * len(ships))
        for _ in range(REPEATS if share < 1 else 1):
            learnt = np.flatnonzero(train["ship"].isin(rng.permutation(ships)[:count]))
            if train["task_class"].iloc[learnt].nunique() == len(classes):
                votes = shape_votes(chips, measures, learnt, asked, classes, True, trees=30)
                image = votes[..., :2].mean(axis=2)
                both = np.stack([image + votes[..., 2], image])
                scores.setdefault(count, []).append(mean_macro_f1(actual, both))
    return scores
