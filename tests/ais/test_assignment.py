import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from sarship.ais.assignment import NOBODY, assign


def best_total(gains):
    return gains[linear_sum_assignment(gains, maximize=True)].sum()


@pytest.mark.parametrize("seed", range(40))
def test_a_choice_is_clear_if_solving_again_without_it_loses_the_margin(seed):
    rng = np.random.default_rng(seed)
    detections, tracks = rng.integers(1, 40, 2)
    detection, track = np.nonzero(rng.random((detections, tracks)) < rng.uniform(0.02, 0.5))
    # Whole numbers give ties.
    gain = rng.uniform(-5, 12, len(track)).round(seed % 2 * 6)
    chosen, is_clear = assign(detections, detection, track, gain, 3.4, 2.3)

    gains = np.full((detections, tracks + detections), -1e6)
    gains[detection, track] = gain
    rows = np.arange(detections)
    gains[rows, tracks + rows] = 0
    columns = np.where(chosen == NOBODY, tracks + rows, chosen)
    best = best_total(gains)
    assert gains[rows, columns].sum() == pytest.approx(best)
    for row, column in enumerate(columns):
        without = gains.copy()
        without[row, column] = -1e6
        assert is_clear[row] == (best - best_total(without) >= (3.4 if column < tracks else 2.3))
