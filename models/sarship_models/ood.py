"""The out-of-distribution score: how far a chip lies from the training data.

A chip is described twice: by the network's features, which notice an odd ship, and by plain
pixel statistics, which notice odd imaging that a network may be blind to. Its score is the
larger of the two Mahalanobis distances, each scaled by its spread over the validation chips.
"""

from dataclasses import dataclass

import numpy as np

FALSE_ALARM_SHARE = 0.05
SHRINKAGE = 0.1
MAX_FITTED_CHIPS = 20_000


@dataclass(frozen=True)
class OodDetector:
    arrays: dict[str, np.ndarray]

    @classmethod
    def fit(cls, images: np.ndarray, features: np.ndarray, is_train: np.ndarray) -> "OodDetector":
        """Fit on the training chips, and set the threshold on the others."""
        arrays = {"threshold": np.zeros(1)}
        for name, values in _views(images, features).items():
            train = values[is_train]
            train = train[:: len(train) // MAX_FITTED_CHIPS + 1]
            spread = train.std(axis=0) + 1e-3 * train.std() + 1e-9
            correlation = np.cov(train / spread, rowvar=False)
            shrunk = (1 - SHRINKAGE) * correlation + SHRINKAGE * np.eye(len(spread))
            whitening = np.linalg.inv(np.linalg.cholesky(shrunk)).T / spread[:, None]
            arrays[f"{name}.mean"] = train.mean(axis=0).astype(np.float32)
            arrays[f"{name}.whitening"] = np.ascontiguousarray(whitening, dtype=np.float32)
            held_out = _log_distance(arrays, name, values[~is_train])
            arrays[f"{name}.scale"] = np.array([held_out.mean(), max(held_out.std(), 0.05)])
        scores = cls(arrays).score(images[~is_train], features[~is_train])
        threshold = np.quantile(scores, 1 - FALSE_ALARM_SHARE, method="higher")
        return cls(arrays | {"threshold": np.array([threshold + 1e-3])})

    def score(self, images: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Above zero, a chip is unfamiliar."""
        scores = []
        for name, values in _views(images, features).items():
            centre, spread = self.arrays[f"{name}.scale"]
            scores.append((_log_distance(self.arrays, name, values) - centre) / spread)
        return np.max(scores, axis=0) - self.arrays["threshold"][0]


def _views(images: np.ndarray, features: np.ndarray) -> dict[str, np.ndarray]:
    statistics = [_pixel_statistics(images[i : i + 1024]) for i in range(0, len(images), 1024)]
    return {"features": features, "pixels": np.concatenate(statistics)}


def _pixel_statistics(images: np.ndarray) -> np.ndarray:
    """Sea level, contrast, peak and grain of the co-pol band, or of the only band there is."""
    band = np.where(np.isnan(images[:, 0]), images[:, 1], images[:, 0]).astype(np.float32)
    ranked = np.sort(band.reshape(len(band), -1))
    low, sea, high, peak = ranked[
        :, (np.array([0.1, 0.5, 0.9, 1]) * (band[0].size - 1)).astype(int)
    ].T
    grain = np.abs(np.diff(band, axis=2)).mean(axis=(1, 2)) / (high - low + 1e-3)
    return np.stack([sea, high - low, peak, grain], axis=1)


def _log_distance(arrays: dict[str, np.ndarray], name: str, values: np.ndarray) -> np.ndarray:
    whitened = (values - arrays[f"{name}.mean"]) @ arrays[f"{name}.whitening"]
    return np.log1p(np.linalg.norm(whitened, axis=1))
