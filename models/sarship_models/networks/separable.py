"""MobileViTv2's transformer, computed with less work from timm's own weights."""

from typing import Any

import torch.nn.functional as F
from timm.models.mobilevit import LinearTransformerBlock
from torch import Tensor, nn


class SeparableBlock(nn.Module):
    """Gives what `LinearTransformerBlock` gives, on (batch, channels, places, patches).

    The keys are only ever averaged, with weights that sum to one. So the tokens are averaged
    first, and one key is made where timm makes one for each patch.
    """

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.norm1 = block.norm1
        self.attn = block.attn
        self.norm2 = block.norm2
        self.mlp = block.mlp
        self.drop_path = block.drop_path1

    def forward(self, tokens: Tensor) -> Tensor:
        attention, normed = self.attn, self.norm1(tokens)
        widths = [1, attention.embed_dim, attention.embed_dim]
        weights, biases = (each.split(widths) for each in attention.qkv_proj.parameters())
        scores = F.conv2d(normed, weights[0], biases[0]).softmax(dim=3)
        context = F.conv2d((normed * scores).sum(dim=3, keepdim=True), weights[1], biases[1])
        values = F.conv2d(normed, weights[2], biases[2]).relu()
        tokens = tokens + self.drop_path(attention.out_proj(values * context))
        return tokens + self.drop_path(self.mlp(self.norm2(tokens)))


def with_separable_blocks(backbone: Any) -> Any:
    for parent in list(backbone.modules()):
        for name, child in parent.named_children():
            if isinstance(child, LinearTransformerBlock):
                setattr(parent, name, SeparableBlock(child))
    return backbone
