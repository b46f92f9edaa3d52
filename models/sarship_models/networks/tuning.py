"""Makes a mobile backbone train faster. Its weights, their names and its answers stay the same."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class StridedDepthwise(nn.Module):
    """Trains in fp32 on a CPU, where this layer's gradient takes five times as long in bf16."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.geometry: tuple[Any, ...] = layer.stride, layer.padding, layer.dilation, layer.groups

    def forward(self, images: Tensor) -> Tensor:
        if images.is_cuda or not self.training:
            return F.conv2d(images, self.weight, self.bias, *self.geometry)
        with torch.autocast("cpu", enabled=False):
            exact = F.conv2d(images.to(self.weight.dtype), self.weight, self.bias, *self.geometry)
        return exact.to(images.dtype)


def tuned(backbone: nn.Module) -> nn.Module:
    for parent in list(backbone.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.SiLU):
                layer.inplace = False  # autograd would first copy its input
            elif type(layer) is nn.Conv2d and layer.groups > 1 and max(layer.stride) > 1:
                setattr(parent, name, StridedDepthwise(layer))
    return backbone
