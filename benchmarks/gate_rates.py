"""How often the gate promotes, by simulation: python benchmarks/gate_rates.py

There are 1,000 test ships. Every model is right on 55% of them and wrong on 5%. The other 40%
are hard, and each model gets each of those right by its own toss of a coin, so two models
disagree on 20%. A model is better or worse by the weight of its coin. It answers alike with
and without AIS size, which gives the gate no second look and is the harder case.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from sarship.promotion.comparison import PairedPredictions, compare
from sarship.scores import confusion, macro
from sarship.settings.schema import Gate, Split

TEST_SHIPS, VALIDATION_SHIPS = 1000, 750
CLASS_SHARES = {
    "3 equal classes": (1 / 3,) * 3,
    "OpenSARShip's 6 classes": tuple(np.array([1835, 1149, 791, 431, 263, 160]) / 4629),
}
# The gate's standard error here is above 1.3 points, so a smaller gain than this never passes.
HOPELESS_GAIN = 0.015


@dataclass(frozen=True)
class Ships:
    classes: int
    actual: np.ndarray
    mistaken_for: np.ndarray
    kind: np.ndarray  # 0 always wrong, 1 always right, 2 hard

    @classmethod
    def draw(cls, rng: np.random.Generator, count: int, shares: tuple[float, ...]) -> "Ships":
        classes = len(shares)
        actual = rng.choice(classes, count, p=shares)
        others = np.array(shares) * (np.arange(classes) != actual[:, None])
        mistaken_for = (np.log(others + 1e-30) + rng.gumbel(size=others.shape)).argmax(axis=1)
        return cls(classes, actual, mistaken_for, rng.choice(3, count, p=[0.05, 0.55, 0.4]))

    def answers(self, rng: np.random.Generator, coin: float) -> np.ndarray:
        right = np.where(self.kind == 2, rng.random(len(self.kind)) < coin, self.kind == 1)
        return np.where(right, self.actual, self.mistaken_for)

    def score(self, answers: np.ndarray) -> float:
        return float(macro(confusion(self.actual, answers, self.classes)))

    def gate_passes(self, champion: np.ndarray, challenger: np.ndarray) -> bool:
        if self.score(challenger) - self.score(champion) < HOPELESS_GAIN:
            return False
        numbers = np.arange(len(self.actual))
        predictions = PairedPredictions(
            [str(number) for number in range(self.classes)],
            numbers,
            np.where(numbers % 4, "GRD", "SLC"),
            self.actual,
            np.stack([champion] * 2),
            np.stack([challenger] * 2),
        )
        return compare(predictions, Split().min_test_ships).wins(Gate().alpha)


def coin_for(points: float, shares: tuple[float, ...]) -> float:
    """The coin that makes a model's true macro-F1 this many points above a fair coin's."""
    ships = Ships.draw(np.random.default_rng(0), 400_000, shares)

    def score(coin: float) -> float:
        return ships.score(ships.answers(np.random.default_rng(1), coin))

    return float(brentq(lambda coin: score(coin) - score(0.5) - points / 100, 0.2, 0.8, xtol=1e-4))


def promotion_rate(points: float, shares: tuple[float, ...], trials: int) -> float:
    """One challenger put to the test ships, with a fresh draw of ships each time."""
    rng, coin, passed = np.random.default_rng(2), coin_for(points, shares), 0
    for _ in range(trials):
        ships = Ships.draw(rng, TEST_SHIPS, shares)
        passed += ships.gate_passes(ships.answers(rng, 0.5), ships.answers(rng, coin))
    return passed / trials


def nights_of_promotion(
    rng: np.random.Generator, coin: float, shares: tuple[float, ...], screen: bool
) -> list[int]:
    """A year of a new challenger each night, on the same ships."""
    test, validation = (Ships.draw(rng, n, shares) for n in (TEST_SHIPS, VALIDATION_SHIPS))
    champion, to_beat = test.answers(rng, 0.5), validation.score(validation.answers(rng, 0.5))
    nights = []
    for night in range(1, 366):
        answers, score = test.answers(rng, coin), validation.score(validation.answers(rng, coin))
        if (score > to_beat or not screen) and test.gate_passes(champion, answers):
            champion, to_beat = answers, score
            nights.append(night)
    return nights


def main() -> None:
    for name, shares in CLASS_SHARES.items():
        rates = [f"{p:+d} points: {promotion_rate(p, shares, 1000):.1%}" for p in (0, -2, 5)]
        print(f"{name}, 1,000 trials each. Promoted at {', '.join(rates)}", flush=True)
    shares = CLASS_SHARES["3 equal classes"]
    for points in (0, -2):
        for screen in (True, False):
            rng, coin = np.random.default_rng(3), coin_for(points, shares)
            years = [nights_of_promotion(rng, coin, shares, screen) for _ in range(200)]
            within = [np.mean([min(year, default=366) <= n for year in years]) for n in (30, 365)]
            print(
                f"{points:+d} points nightly, {'with' if screen else 'without'} the validation "
                f"screen, 200 years. Any promotion in 30 nights: {within[0]:.1%}; in 365: "
                f"{within[1]:.1%}; promotions a year: {np.mean(list(map(len, years))):.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
