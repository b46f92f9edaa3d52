"""The detector's network in PyTorch."""

from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sarship.detection.architecture import LAYERS, Layer, forward

PRIOR_LOGIT = -4.5


class Network(nn.Module):
    def __init__(self, weights: dict[str, np.ndarray] | None = None) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({name: _module(layer) for name, layer in LAYERS.items()})
        state = self.layers.state_dict()
        state["head.0.weight"].normal_(std=0.01)
        state["head.0.bias"].zero_()[0] = PRIOR_LOGIT
        for name, values in (weights or {}).items():
            state[name].copy_(torch.tensor(values))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        doubled = partial(functional.interpolate, scale_factor=2)
        return forward(
            images, lambda name, x: self.layers[name](x), torch.relu_, torch.add, doubled
        )

    def weights(self) -> dict[str, np.ndarray]:
        """The kernels are in half precision, which halves the file."""
        return {
            name: np.ascontiguousarray((values.half() if values.ndim > 1 else values).cpu().numpy())
            for name, values in self.layers.state_dict().items()
            if values.ndim
        }


def _module(layer: Layer) -> nn.Sequential:
    convolution = nn.Conv2d(
        layer.inputs,
        layer.outputs,
        layer.side,
        layer.stride,
        layer.side // 2,
        bias=not layer.has_norm,
    )
    return nn.Sequential(convolution, *[nn.BatchNorm2d(layer.outputs)] * layer.has_norm)
