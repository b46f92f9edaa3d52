"""What sarnet has besides its network, and how their votes are pooled.

A linear model and trees read the chip's measured shape, and the fleet reads its AIS size. On few
chips the first two beat the network. The validation side says how far each is believed.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import softmax

from sarship_models.chip import has_size
from sarship_models.fleet import Fleet
from sarship_models.forest import Forest

MAX_DEVIATIONS = 6
# So that no member can rule a class out alone.
LEAST_PROBABILITY = 0.01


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
class Trust:
    """A weight for each of `Committee.votes`."""

    with_size: np.ndarray
    without_size: np.ndarray


PARTS: dict[str, Any] = {
    "scale": Scale,
    "linear": Linear,
    "trees": Forest,
    "trust": Trust,
    "fleet": Fleet,
    "log_length": Forest,
}


@dataclass(frozen=True)
class Committee:
    scale: Scale
    linear: Linear
    trees: Forest
    trust: Trust
    fleet: Fleet | None = None
    log_length: Forest | None = None

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Committee":
        parts = {
            name: PARTS[name](*(arrays[f"{name}.{field.name}"] for field in fields(PARTS[name])))
            for name in {key.partition(".")[0] for key in arrays}
        }
        return cls(**parts)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{name}.{key}": np.ascontiguousarray(array)
            for name, part in vars(self).items()
            if part
            for key, array in vars(part).items()
        }

    @property
    def parameters(self) -> int:
        """The fitted numbers. The others only say how the trees are joined."""
        return sum(array.size for array in self.arrays.values() if array.dtype.kind == "f")

    def votes(self, measures: np.ndarray, network: np.ndarray, sizes_m: np.ndarray) -> np.ndarray:
        """Log probabilities, as (chips, classes, [network, linear, trees, fleet])."""
        rows, known = self.scale(measures), has_size(sizes_m)
        by_size = np.ones_like(network)
        if self.fleet:
            by_size[known] = self.fleet(sizes_m[known])
        by_image = [softmax(network, axis=1), softmax(self.linear(rows), axis=1), self.trees(rows)]
        return np.log(np.dstack([*by_image, by_size]) + LEAST_PROBABILITY)

    def logits(self, measures: np.ndarray, network: np.ndarray, sizes_m: np.ndarray) -> np.ndarray:
        """(with and without size, chips, classes)"""
        votes = self.votes(measures, network, sizes_m)
        return np.stack([votes @ self.trust.with_size, votes @ self.trust.without_size])

    def length_m(self, measures: np.ndarray) -> np.ndarray:
        if self.log_length is None:
            return np.full(len(measures), np.nan)
        return np.exp(self.log_length(self.scale(measures))[:, 0])
