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
        for near in _neighbours(places, places, counts):
            others = np.maximum(near[place] - own, 0)
            tries = [_refine(shares, others, doubt) for doubt in DOUBTS]
            errors = np.array([np.square(each - own).sum() for each in tries])
            # Where few ships share a size, the errors hardly differ: then the most doubt is safe.
            best = np.flatnonzero(errors <= errors.min() + 1)[-1]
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
