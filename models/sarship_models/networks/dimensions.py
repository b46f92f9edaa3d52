"""The sizes that the data, and not params.yaml, gives a network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dimensions:
    classes: int
    side_px: int  # of the images that the network gets
    size_width: int  # of the vector that stands for an AIS size
