"""A MobileViTv2 block that leaves its pixels where they lie, with the channels last."""

from typing import Any

import torch.nn.functional as F
from timm.layers import GroupNorm1
from timm.models.mobilevit import MobileVitV2Block
from torch import Tensor, nn

from sarship_models.networks.separable import SeparableBlock

# Tokens are (batch, patch row, row in the patch, patch column, column in the patch, channel).
PATCHES = (1, 3)


class TokenBlock(nn.Module):
    """Gives what timm's block gives, without unfolding the map into patches and folding it back."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    @staticmethod
    def fits(block: nn.Module) -> bool:
        return (
            type(block) is MobileVitV2Block
            and type(block.norm) is GroupNorm1
            and all(type(layer) is SeparableBlock for layer in block.transformer)
        )

    def forward(self, maps: Tensor) -> Tensor:
        block, (rows, cols) = self.block, self.block.patch_size
        if maps.shape[2] % rows or maps.shape[3] % cols:
            return block(maps)
        pixels = block.conv_1x1(block.conv_kxk(maps)).permute(0, 2, 3, 1)
        tokens = pixels.unflatten(2, (-1, cols)).unflatten(1, (-1, rows))
        for layer in block.transformer:
            tokens = tokens + layer.drop_path(_attend(layer.attn, _norm(layer.norm1, tokens)))
            tokens = tokens + layer.drop_path(_mlp(layer.mlp, _norm(layer.norm2, tokens)))
        return block.conv_proj(_norm(block.norm, tokens).reshape(pixels.shape).permute(0, 3, 1, 2))


def _attend(attention: Any, tokens: Tensor) -> Tensor:
    widths = [1, attention.embed_dim, attention.embed_dim]
    weights = attention.qkv_proj.weight.flatten(1).split(widths)
    biases = attention.qkv_proj.bias.split(widths)
    # The scores' bias is the same for every patch, so the softmax cancels it.
    scores = (tokens * weights[0][0]).sum(-1, keepdim=True)
    scores = (scores - scores.detach().amax(PATCHES, keepdim=True)).exp()
    average = (tokens * scores).sum(PATCHES, keepdim=True) / scores.sum(PATCHES, keepdim=True)
    context = F.linear(average, weights[1], biases[1])
    return _linear(attention.out_proj, F.linear(tokens, weights[2], biases[2]).relu() * context)


def _mlp(mlp: Any, tokens: Tensor) -> Tensor:
    return _linear(mlp.fc2, mlp.drop(mlp.act(_linear(mlp.fc1, tokens))))


def _linear(convolution: nn.Conv2d, tokens: Tensor) -> Tensor:
    return F.linear(tokens, convolution.weight.flatten(1), convolution.bias)


def _norm(norm: nn.GroupNorm, tokens: Tensor) -> Tensor:
    tokens = tokens.float()
    axes = tuple(range(1, tokens.ndim))
    variance, mean = tokens.var(axes, correction=0, keepdim=True), tokens.mean(axes, keepdim=True)
    return (tokens - mean) * (variance + norm.eps).rsqrt() * norm.weight + norm.bias
