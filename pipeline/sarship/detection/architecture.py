"""The network: a small feature pyramid of plain convolutions, which a CPU runs near its peak speed.

It is written once, for PyTorch to train and for OpenVINO to run.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from sarship.detection.ships import MAPS

WIDTHS = (32, 64, 80, 112)  # at strides of 4 to 32


@dataclass(frozen=True)
class Layer:
    inputs: int
    outputs: int
    side: int = 3
    stride: int = 1
    has_norm: bool = True  # batch normalisation, and otherwise a bias


LAYERS = {
    "stem0": Layer(2, 16, stride=2),
    "stem1": Layer(16, WIDTHS[0], stride=2),
    "stem2": Layer(WIDTHS[0], WIDTHS[0]),
    "head": Layer(WIDTHS[0], MAPS, has_norm=False),
}
for _level, (_fine, _coarse) in enumerate(pairwise(WIDTHS)):
    LAYERS |= {
        f"down{_level}": Layer(_fine, _coarse, stride=2),
        f"first{_level}": Layer(_coarse, _coarse),
        f"second{_level}": Layer(_coarse, _coarse),
        f"narrow{_level}": Layer(_coarse, _fine, side=1, has_norm=False),
        f"up{_level}": Layer(_fine, _fine),
    }


def forward[T](
    images: T,
    layer: Callable[[str, T], T],
    relu: Callable[[T], T],
    add: Callable[[T, T], T],
    doubled: Callable[[T], T],
) -> T:
    features, skipped = images, []
    for name in ("stem0", "stem1", "stem2"):
        features = relu(layer(name, features))
    for level in range(len(WIDTHS) - 1):
        skipped.append(features)
        features = relu(layer(f"down{level}", features))
        change = layer(f"second{level}", relu(layer(f"first{level}", features)))
        features = relu(add(features, change))
    for level in reversed(range(len(WIDTHS) - 1)):
        coarse = doubled(layer(f"narrow{level}", features))
        features = relu(layer(f"up{level}", add(skipped[level], coarse)))
    return layer("head", features)
