"""Makes a mobile backbone train faster. Its weights, their names and its answers stay the same."""

import torch
from torch import Tensor, nn


class StridedDepthwise(nn.Conv2d):
    """In bf16 on a CPU, this layer's gradient takes five times as long as in fp32."""

    def forward(self, images: Tensor) -> Tensor:
        if images.is_cuda or not self.training:
            return super().forward(images)
        with torch.autocast("cpu", enabled=False):
            return super().forward(images.to(self.weight.dtype)).to(images.dtype)


def tuned(backbone: nn.Module) -> nn.Module:
    for layer in backbone.modules():
        if isinstance(layer, nn.SiLU):
            layer.inplace = False  # autograd would first copy its input
        elif type(layer) is nn.Conv2d and layer.groups > 1 and max(layer.stride) > 1:
            layer.__class__ = StridedDepthwise
    return backbone
