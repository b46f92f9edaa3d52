"""A ship's class from its AIS length and width alone, by the training ships of like size.

Sister ships share their size to the metre. So the class shares of a wide neighbourhood are
refined by those of ever narrower ones, each as far as it holds enough ships to be believed.
"""

from dataclasses import dataclass

import numpy as np

# As shares of the length. Width counts for less: a metre of it is a large share.
REACHES = (0.25, 0.08, 0.025, 0.008, 0.0025)
WIDTH_WEIGHT = 0.25
# How many ships the wider neighbourhood's answer may count for.
DOUBTS = 2.0 ** np.arange(-2, 8)
# Within this reach a size has few neighbours, and a few of them may agree by chance.
SISTER_REACH = 0.008
MIN_GAIN_STANDARD_ERRORS = 3
SIZES_AT_ONCE = 512


@dataclass(frozen=True)
class Fleet:
    places: np.ndarray  # of each distinct size
    counts: np.ndarray  # its ships, by class
    doubts: np.ndarray  # one for each reach

    @classmethod
    def fit(
        cls, sizes_m: np.ndarray, labels: np.ndarray, ships: np.ndarray, classes: int
    ) -> "Fleet":
        """A ship counts once, however often it was seen. Doubts are chosen by leaving each out."""
        _, ship = np.unique(ships, return_inverse=True)
        once = np.unique(np.column_stack([ship, labels, sizes_m]), axis=0)
        labels = once[:, 1].astype(int)
        places, place = np.unique(_places(once[:, 2:]), axis=0, return_inverse=True)
        counts = np.zeros((len(places), classes), dtype=np.float32)
        np.add.at(counts, (place, labels), 1)
        own, shares, doubts = np.eye(classes)[labels], _prior(counts), []
        for reach, near in zip(REACHES, _neighbours(places, places, counts), strict=True):
            others = np.maximum(near[place] - own, 0)
            tries = [_refine(shares, others, doubt) for doubt in DOUBTS]
            errors = np.array([np.square(each - own).sum(axis=1) for each in tries])
            best = _best_doubt(errors, needs_proof=reach <= SISTER_REACH)
            shares = tries[best]
            doubts.append(DOUBTS[best])
        return cls(places, counts, np.array(doubts))

    def __call__(self, sizes_m: np.ndarray) -> np.ndarray:
        """Class probabilities for known sizes."""
        places, place = np.unique(_places(sizes_m), axis=0, return_inverse=True)
        shares = _prior(self.counts)
        neighbours = _neighbours(places, self.places, self.counts)
        for near, doubt in zip(neighbours, self.doubts, strict=True):
            shares = _refine(shares, near, doubt)
        return shares[place]


def _best_doubt(errors: np.ndarray, needs_proof: bool) -> int:
    """The most doubt, unless less is clearly better. `errors` is (doubts, ships)."""
    gains = errors[-1] - errors
    totals, standard_errors = gains.sum(axis=1), gains.std(axis=1) * np.sqrt(gains.shape[1])
    if needs_proof:
        totals[totals < MIN_GAIN_STANDARD_ERRORS * standard_errors] = 0
    return int(np.flatnonzero(totals >= totals.max() - 1)[-1])


def _places(sizes_m: np.ndarray) -> np.ndarray:
    return (np.log(sizes_m) * (1, WIDTH_WEIGHT)).astype(np.float32)


def _prior(counts: np.ndarray) -> np.ndarray:
    ships = counts.sum(axis=0) + 0.5
    return ships / ships.sum()


def _refine(shares: np.ndarray, near: np.ndarray, doubt: float) -> np.ndarray:
    return (near + doubt * shares) / (near.sum(axis=1, keepdims=True) + doubt)


def _neighbours(asked: np.ndarray, places: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(reaches, asked, classes): the ships around each size, fading with distance."""
    near = np.zeros((len(REACHES), len(asked), counts.shape[1]))
    for start in range(0, len(asked), SIZES_AT_ONCE):
        rows = slice(start, start + SIZES_AT_ONCE)
        gaps = np.hypot(*(asked[rows, None, i] - places[:, i] for i in range(2)))
        near[:, rows] = [np.exp(-np.minimum(gaps / reach, 30)) @ counts for reach in REACHES]
    return near
