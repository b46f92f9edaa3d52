"""The gate's two policies on retrains, by simulation: python benchmarks/gate_year.py

Each ship has a difficulty that all models share, so errors persist on the same ships. Two equal
models that are right on 70% of ships disagree on 20%. There are three equal classes, so a model's
true macro-F1 is its accuracy, and there are three validation ships for every four test ships.

In a year the ships double, and the model is retrained weekly. Its true score rises 6 points, with
2 points of noise, and one retrain in ten is 10 points worse because of a bad delivery.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sarship.promotion.comparison import Difference, PairedPredictions, compare, gain_in_macro_f1
from sarship.promotion.retraining import best_so_far, is_clear_loss, is_tolerable
from sarship.scores import confusion, macro
from sarship.settings.schema import Gate, Split

CLASSES = ["a", "b", "c"]
PERSISTENCE = 0.74  # the share of a ship's difficulty that is the same for every model
START, WEEKS = 0.7, 52
POLICIES = ("clear win", "retrain", "retrain, test ships alone")


@dataclass(frozen=True)
class Model:
    true_score: float
    answers: np.ndarray


class Sea:
    """All the ships that there will be. The even ones are test ships."""

    def __init__(self, rng, test_ships):
        self.rng, count = rng, 2 * test_ships
        self.actual, self.difficulty = rng.integers(3, size=count), rng.normal(size=count)
        self.mistaken_for = (self.actual + rng.integers(1, 3, count)) % 3

    def model(self, true_score):
        own = self.rng.normal(size=len(self.actual))
        hardness = np.sqrt(PERSISTENCE) * self.difficulty + np.sqrt(1 - PERSISTENCE) * own
        right = hardness < ndtri(true_score)
        return Model(true_score, np.where(right, self.actual, self.mistaken_for))

    def point_gain(self, challenger, rival, rows):
        scores = [
            macro(confusion(self.actual[rows], m.answers[rows], 3)) for m in (challenger, rival)
        ]
        return float(scores[0] - scores[1])

    def gain(self, challenger, rival, rows) -> Difference:
        said = np.stack([rival.answers[rows], challenger.answers[rows]])[:, None]
        return gain_in_macro_f1("", rows, self.actual[rows], said, CLASSES)

    def comparison(self, challenger, champion, rows):
        said = (np.stack([each.answers[rows]] * 2) for each in (champion, challenger))
        predictions = PairedPredictions(
            CLASSES, rows, np.zeros(len(rows)), self.actual[rows], *said
        )
        return compare(predictions, Split().min_test_ships, resamples=1000)

    def judge(self, policy, challenger, champion, best, test_ships):
        """The champion and the best model so far, afterwards."""
        test, validation = 2 * np.arange(test_ships), 2 * np.arange(test_ships * 3 // 4) + 1
        if policy == "clear win":
            wins = min(self.point_gain(challenger, champion, r) for r in (validation, test)) > 0
            wins = wins and self.comparison(challenger, champion, test).wins(Gate().alpha)
            return (challenger, challenger) if wins else (champion, best)
        rows = np.r_[test, validation] if policy == "retrain" else test
        gains = {
            n: self.point_gain(challenger, each, rows) for n, each in enumerate((champion, best))
        }
        if not all(is_tolerable(gain, Gate().retrain_tolerance) for gain in gains.values()):
            return champion, best
        comparison = self.comparison(challenger, champion, test)
        losses = comparison.overall, self.gain(challenger, champion, validation)
        if any(map(is_clear_loss, losses)) or any(each.veto for each in comparison.slices):
            return champion, best
        return challenger, (champion, best, challenger)[best_so_far(2, gains)]


def promotion_rate(policy, points, test_ships, trials):
    rng, promoted = np.random.default_rng(0), 0
    for _ in range(trials):
        sea = Sea(rng, test_ships)
        champion, challenger = sea.model(START), sea.model(START + points / 100)
        promoted += sea.judge(policy, challenger, champion, champion, test_ships)[0] is challenger
    return promoted / trials


def year(rng, policy, test_ships, true_score):
    """The champion's true score after each week, and the best so far."""
    sea = Sea(rng, 2 * test_ships)
    champion = best = sea.model(START)
    held, offered = [], [START]
    for week in range(1, WEEKS + 1):
        challenger = sea.model(true_score(rng, week, champion.true_score))
        ships = round(test_ships * (1 + week / WEEKS))
        champion, best = sea.judge(policy, challenger, champion, best, ships)
        held.append(champion.true_score)
        offered.append(challenger.true_score)
    return np.array(held), np.maximum.accumulate(offered)[1:]


def learning(rng, week, _):
    return (
        START + 0.06 * np.log2(1 + week / WEEKS) + rng.normal(0, 0.02) - 0.1 * (rng.random() < 0.1)
    )


def worsening(_, week, __):
    """Each retrain is half a point worse than the one before."""
    return START - 0.005 * week


def undercutting(_, __, champion):
    """The worst case: each retrain is half a point worse than whichever is champion."""
    return champion - 0.005


def years(policy, test_ships, true_score, count):
    """In points: the mean shortfall from the best model so far, and the change over a year."""
    runs = [year(np.random.default_rng(i), policy, test_ships, true_score) for i in range(count)]
    held, best = np.moveaxis(runs, 1, 0)
    return 100 * (best - held).mean(), 100 * (held[:, -1].mean() - START)


def main():
    for ships in (70, 300, 1000):
        for policy in POLICIES:
            rates = [f"{p:+d}: {promotion_rate(policy, p, ships, 1000):.1%}" for p in (5, 0, -10)]
            shortfall = years(policy, ships, learning, 50)[0]
            drifts = [years(policy, ships, each, 50)[1] for each in (worsening, undercutting)]
            print(
                f"{ships} test ships, {policy}: promoted at {', '.join(rates)}; shortfall "
                f"{shortfall:.1f}; worsening {drifts[0]:+.1f}; undercutting {drifts[1]:+.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
