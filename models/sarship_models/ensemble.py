"""sarnet's ensemble: the members besides its network, and how their votes are stacked.

A linear model and trees read the chip's measured shape, and the size classifier reads its AIS size.
On few chips the first two beat the network. The stacking weights are fitted on validation chips.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import softmax

from sarship_models.chip import has_size
from sarship_models.forest import Forest
from sarship_models.size_classifier import SizeClassifier

MAX_DEVIATIONS = 6
# So that no member can rule a class out alone.
LEAST_PROBABILITY = 0.01
MEMBERS = ("network", "linear", "trees", "size")


@dataclass(frozen=True)
class Scale:
    mean: np.ndarray
    spread: np.ndarray

    def __call__(self, measures: np.ndarray) -> np.ndarray:
        """What could not be measured passes for average."""
        scaled = np.nan_to_num((measures - self.mean) / self.spread)
        return scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


@dataclass(frozen=True)
class Linear:
    slopes: np.ndarray
    intercepts: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.slopes.T + self.intercepts


@dataclass(frozen=True)
class StackingWeights:
    """A weight for each of `Ensemble.votes`."""

    with_size: np.ndarray
    without_size: np.ndarray


# Each part's class, and the keys of its fields in a stored model.
STORED: dict[str, tuple[Any, str]] = {
    "scale": (Scale, "scale.mean scale.spread"),
    "linear": (Linear, "linear.slopes linear.intercepts"),
    "trees": (Forest, " ".join(f"trees.{each.name}" for each in fields(Forest))),
    "stacking_weights": (StackingWeights, "trust.with_size trust.without_size"),
    "size_classifier": (SizeClassifier, "fleet.places fleet.counts fleet.doubts"),
    "log_length": (Forest, " ".join(f"log_length.{each.name}" for each in fields(Forest))),
}


@dataclass(frozen=True)
class Ensemble:
    scale: Scale
    linear: Linear
    trees: Forest
    stacking_weights: StackingWeights
    size_classifier: SizeClassifier | None = None
    log_length: Forest | None = None

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Ensemble":
        parts = {
            name: kind(*(arrays[key] for key in keys.split()))
            for name, (kind, keys) in STORED.items()
            if keys.split()[0] in arrays
        }
        return cls(**parts)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {
            key: np.ascontiguousarray(array)
            for name, part in vars(self).items()
            if part
            for key, array in zip(STORED[name][1].split(), vars(part).values(), strict=True)
        }

    @property
    def parameters(self) -> int:
        """The fitted numbers. The others only say how the trees are joined."""
        return sum(array.size for array in self.arrays.values() if array.dtype.kind == "f")

    def votes(self, measures: np.ndarray, network: np.ndarray, sizes_m: np.ndarray) -> np.ndarray:
        """Log probabilities, as (chips, classes, `MEMBERS`)."""
        rows, known = self.scale(measures), has_size(sizes_m)
        by_size = np.ones_like(network)
        if self.size_classifier:
            by_size[known] = self.size_classifier(sizes_m[known])
        by_image = [softmax(network, axis=1), softmax(self.linear(rows), axis=1), self.trees(rows)]
        return np.log(np.dstack([*by_image, by_size]) + LEAST_PROBABILITY)

    def logits(self, votes: np.ndarray) -> np.ndarray:
        """(with and without size, chips, classes)"""
        return np.stack(
            [votes @ self.stacking_weights.with_size, votes @ self.stacking_weights.without_size]
        )

    def length_m(self, measures: np.ndarray) -> np.ndarray:
        if self.log_length is None:
            return np.full(len(measures), np.nan)
        return np.exp(self.log_length(self.scale(measures))[:, 0])
