"""sarnet's network: a few convolutions on the chip's own pixels."""

import math

import torch
from torch import Tensor, nn

from sarship_models.networks.base import Network

BASE_PX = 64
DROPOUT = 0.2


class Sarnet(Network):
    def __init__(self, width: int, classes: int, side_px: int) -> None:
        super().__init__()
        # A finer sensor's chip is halved until it is as large as Sentinel-1's.
        halvings = max(0, round(math.log2(side_px / BASE_PX)))
        plan = [(width // 2, 2)] * halvings
        plan += [(width, 2), (width, 1), (2 * width, 2), (2 * width, 1), (3 * width, 2)]
        self.body, before = nn.Sequential(), 2
        for channels, stride in plan:
            convolution = nn.Conv2d(before, channels, 3, stride, padding=1, bias=False)
            self.body.extend([convolution, nn.BatchNorm2d(channels), nn.ReLU()])
            before = channels
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(2 * before, classes))
        self.margin = max(0, (math.ceil(side_px / 2 ** (halvings + 3)) - 2) // 2)

    def embed(self, images: Tensor) -> Tensor:
        """The mean over the whole chip, and over its centre, where the ship is."""
        maps = self.body(images.contiguous(memory_format=torch.channels_last))
        centre = maps[..., self.margin : -self.margin, self.margin : -self.margin]
        return torch.cat([maps.mean((2, 3)), (centre if self.margin else maps).mean((2, 3))], 1)

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        return self.head(features)

    def parts(self) -> dict[str, list[nn.Module]]:
        return {"backbone": [self.body], "head": [self.head]}
