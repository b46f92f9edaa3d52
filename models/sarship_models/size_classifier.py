"""A ship's class from its AIS length and width alone, by the training ships of like size.

Sister ships share their size to the metre. So the class shares of a wide neighbourhood serve
as the Dirichlet prior for those of a narrower one, over five kernel bandwidths.
"""

from dataclasses import dataclass

import numpy as np

# As shares of the length. Width counts for less: a metre of it is a large share.
BANDWIDTHS = (0.25, 0.08, 0.025, 0.008, 0.0025)
WIDTH_WEIGHT = 0.25
# How many ships the wider neighbourhood's answer may count for.
PRIOR_STRENGTHS = 2.0 ** np.arange(-2, 8)
# Within this bandwidth a size has few neighbours, and a few of them may agree by chance.
SISTER_BANDWIDTH = 0.008
MIN_GAIN_STANDARD_ERRORS = 3
SIZES_AT_ONCE = 512


@dataclass(frozen=True)
class SizeClassifier:
    log_sizes: np.ndarray  # of each distinct size
    counts: np.ndarray  # its ships, by class
    prior_strengths: np.ndarray  # one for each bandwidth

    @classmethod
    def fit(
        cls, sizes_m: np.ndarray, labels: np.ndarray, ships: np.ndarray, classes: int
    ) -> "SizeClassifier":
        """A ship counts once, however often it was seen. Leave-one-out chooses the priors."""
        _, ship = np.unique(ships, return_inverse=True)
        once = np.unique(np.column_stack([ship, labels, sizes_m]), axis=0)
        labels = once[:, 1].astype(int)
        log_sizes, size_index = np.unique(_log_sizes(once[:, 2:]), axis=0, return_inverse=True)
        counts = np.zeros((len(log_sizes), classes), dtype=np.float32)
        np.add.at(counts, (size_index, labels), 1)
        own, shares, prior_strengths = np.eye(classes)[labels], _prior(counts), []
        for bandwidth, near in zip(
            BANDWIDTHS, _neighbours(log_sizes, log_sizes, counts), strict=True
        ):
            others = np.maximum(near[size_index] - own, 0)
            tries = [
                _posterior(shares, others, prior_strength) for prior_strength in PRIOR_STRENGTHS
            ]
            errors = np.array([np.square(each - own).sum(axis=1) for each in tries])
            best = _best_prior_strength(errors, needs_proof=bandwidth <= SISTER_BANDWIDTH)
            shares = tries[best]
            prior_strengths.append(PRIOR_STRENGTHS[best])
        return cls(log_sizes, counts, np.array(prior_strengths))

    def __call__(self, sizes_m: np.ndarray) -> np.ndarray:
        """Class probabilities for known sizes."""
        log_sizes, size_index = np.unique(_log_sizes(sizes_m), axis=0, return_inverse=True)
        shares = _prior(self.counts)
        neighbours = _neighbours(log_sizes, self.log_sizes, self.counts)
        for near, prior_strength in zip(neighbours, self.prior_strengths, strict=True):
            shares = _posterior(shares, near, prior_strength)
        return shares[size_index]


def _best_prior_strength(errors: np.ndarray, needs_proof: bool) -> int:
    """The strongest prior, unless a weaker is clearly better. `errors` is (priors, ships)."""
    gains = errors[-1] - errors
    totals, standard_errors = gains.sum(axis=1), gains.std(axis=1) * np.sqrt(gains.shape[1])
    if needs_proof:
        totals[totals < MIN_GAIN_STANDARD_ERRORS * standard_errors] = 0
    return int(np.flatnonzero(totals >= totals.max() - 1)[-1])


def _log_sizes(sizes_m: np.ndarray) -> np.ndarray:
    return (np.log(sizes_m) * (1, WIDTH_WEIGHT)).astype(np.float32)


def _prior(counts: np.ndarray) -> np.ndarray:
    ships = counts.sum(axis=0) + 0.5
    return ships / ships.sum()


def _posterior(shares: np.ndarray, near: np.ndarray, prior_strength: float) -> np.ndarray:
    return (near + prior_strength * shares) / (near.sum(axis=1, keepdims=True) + prior_strength)


def _neighbours(asked: np.ndarray, log_sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(bandwidths, asked, classes): the ships around each size, fading with distance."""
    near = np.zeros((len(BANDWIDTHS), len(asked), counts.shape[1]))
    for start in range(0, len(asked), SIZES_AT_ONCE):
        rows = slice(start, start + SIZES_AT_ONCE)
        gaps = np.hypot(*(asked[rows, None, i] - log_sizes[:, i] for i in range(2)))
        near[:, rows] = [
            np.exp(-np.minimum(gaps / bandwidth, 30)) @ counts for bandwidth in BANDWIDTHS
        ]
    return near
