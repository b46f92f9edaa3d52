"""One split of a split as tensors, and how often each class's AIS size is hidden."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from sarship.training.sizes import MIN_VISIBLE_SIZE_SHARE, known_size_shares


@dataclass(frozen=True)
class SplitTensors:
    images: Tensor
    sizes: Tensor
    labels: Tensor
    weights: Tensor
    sampling_weight: Tensor


def size_hiding(chips: pd.DataFrame, classes: list[str], least: float) -> Tensor | None:
    """For each class, the share of its known sizes to hide; None if too few would be left.

    Afterwards every class lacks a size equally often, so the lack says nothing of the class.
    """
    known = known_size_shares(chips)
    if least == 0:
        return torch.zeros(len(classes)) if known.any() else None
    visible = min(1 - least, known.min())
    if visible < MIN_VISIBLE_SIZE_SHARE:
        return None
    return torch.tensor((1 - visible / known[classes]).to_numpy(), dtype=torch.float32)
