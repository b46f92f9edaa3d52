from dataclasses import replace

import gate_year
import numpy as np
import pandas as pd
import pytest
from gate_rates import CLASS_SHARES, promotion_rate

from sarship.promotion.comparison import PairedPredictions, compare
from sarship.promotion.fairness import newest, unseen
from sarship.promotion.gate import read_comparison

COUNT = 1200
ACTUAL = np.arange(COUNT) % 4


def answers(seed, accuracy):
    right = np.random.default_rng(seed).random((2, COUNT)) < accuracy
    return np.where(right, ACTUAL, (ACTUAL + 1) % 4)


def predictions(challenger):
    modes = np.where(np.arange(COUNT) < 200, "SLC", "GRD")
    return PairedPredictions(
        list("abcd"), np.arange(COUNT), modes, ACTUAL, answers(0, 0.6), challenger
    )


@pytest.mark.parametrize(("points", "low", "high"), [(0, 0, 0.05), (-2, 0, 0.01), (5, 0.8, 1)])
def test_promotion_rates(points, low, high):
    shares = CLASS_SHARES["3 equal classes"]
    assert low <= promotion_rate(points, shares, 100 if points == 5 else 400) <= high


@pytest.mark.parametrize(
    ("accuracy", "veto"),
    [
        (0.9, None),
        (np.where(ACTUAL == 3, 0.1, 0.98), "class d"),
        (np.where(np.arange(COUNT) < 200, 0.3, 0.95), "mode SLC"),
        (np.array([[0.98], [0.45]]), "without AIS size"),
    ],
)
def test_a_loss_anywhere_vetoes_a_gain_overall(accuracy, veto):
    comparison = compare(predictions(answers(1, accuracy)), 5)
    assert comparison.overall.p_no_gain < 0.001
    assert [each.name for each in comparison.slices if each.veto] == [veto] * bool(veto)
    assert comparison.wins(0.025) == (veto is None)


def test_more_chips_of_the_same_ships_are_no_more_evidence():
    once = predictions(answers(1, 0.62))
    fields = ("ships", "modes", "actual", "incumbent", "challenger")
    repeated = replace(once, **{f: np.repeat(getattr(once, f), 5, axis=-1) for f in fields})
    assert compare(repeated, 5).overall == compare(once, 5).overall


def test_guessing_does_not_pass_for_beating_the_majority_class():
    guesses = np.random.default_rng(0).integers(4, size=(2, COUNT))
    comparison = compare(replace(predictions(guesses), incumbent=np.zeros_like(guesses)), 5)
    assert comparison.overall.low > 0
    won, (reason,) = read_comparison(comparison, 0.025, first=True)
    assert not won and "balanced accuracy" in reason


def test_a_ship_is_seen_by_any_of_its_names_or_by_its_pixels():
    seen = pd.DataFrame({"ships": ["1 2", "pass:x"], "pixel_hash": ["a", "b"]})
    today = pd.DataFrame({"ships": ["2", "9 1", "3", "3", "4"], "pixel_hash": list("cdbef")})
    assert list(unseen(today, seen)) == [False, False, False, False, True]


def test_newest_scenes():
    times = pd.to_datetime(["2024-01-01", "2024-03-01", "2024-02-01", "2024-03-01", None], utc=True)
    chips = pd.DataFrame({"scene": list("abcbd"), "time": times})
    assert list(newest(chips, 2).index) == [1, 2, 3]


@pytest.mark.parametrize("policy", ["retrain", "retrain, test ships alone"])
def test_a_better_retrain_passes_on_70_ships_and_a_much_worse_one_does_not(policy):
    assert gate_year.promotion_rate(policy, 5, 70, 150) >= 0.75
    assert gate_year.promotion_rate(policy, -10, 70, 400) <= 0.05


def test_a_year_of_worsening_retrains_leaves_the_champion_near_its_start():
    """The last one is 26 points worse than the first."""
    assert gate_year.years("retrain", 70, gate_year.worsening, 20)[1] > -2.5
