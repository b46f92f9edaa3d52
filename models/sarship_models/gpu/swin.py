"""A Swin block that neither shifts nor partitions its tokens in memory."""

from typing import Any

import torch
import torch.nn.functional as F
from timm.models.swin_transformer import SwinTransformerBlock, window_partition
from torch import Tensor, nn

from sarship_models.gpu.window_attention import window_attention

PADDING_BIAS = -1e4
HEAD_WIDTHS = (16, 32, 64)
PADDED_AREA = 64


class WindowBlock(nn.Module):
    """Gives what timm's block gives. A stage's blocks differ only in tensors, so that they are
    compiled once."""

    windows: Tensor
    mask: Tensor

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.body = _Body(block)
        self.drop_path = block.drop_path1
        device, area = block.norm1.weight.device, block.window_area
        rows, cols = block.input_resolution
        tokens = torch.arange(rows * cols, device=device).view(1, rows, cols, 1)
        tokens = tokens.roll([-each for each in block.shift_size], (1, 2))
        windows = window_partition(tokens, block.window_size).view(-1, area).int()
        self.register_buffer("windows", F.pad(windows, (0, PADDED_AREA - area), value=-1))
        unmasked = torch.zeros(len(windows), area, area, device=device)
        self.register_buffer("mask", unmasked if block.attn_mask is None else block.attn_mask)

    @staticmethod
    def fits(block: Any) -> bool:
        if type(block).forward is not SwinTransformerBlock.forward:
            return False
        sides = zip(block.input_resolution, block.window_size, strict=True)
        return (
            all(side % window == 0 for side, window in sides)
            and block.window_area <= PADDED_AREA
            and block.attn.proj.in_features // block.attn.num_heads in HEAD_WIDTHS
            and not block.attn.attn_drop.p
        )

    def forward(self, maps: Tensor) -> Tensor:
        kept = [self.drop_path(maps.new_ones(len(maps), 1, 1)) for _ in range(2)]
        return self.body(maps, self.windows, self.mask, *kept)


class _Body(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.norm1, self.attn, self.norm2, self.mlp = (
            block.norm1,
            block.attn,
            block.norm2,
            block.mlp,
        )

    def forward(
        self, maps: Tensor, windows: Tensor, mask: Tensor, attended_kept: Tensor, mlp_kept: Tensor
    ) -> Tensor:
        attention, tokens = self.attn, maps.flatten(1, 2)
        qkv = attention.qkv(self.norm1(tokens)).unflatten(2, (3, attention.num_heads, -1))
        bias = attention.relative_position_bias_table[attention.relative_position_index]
        padding = (0, PADDED_AREA - attention.window_area) * 2
        bias = F.pad(bias.permute(2, 0, 1) + mask[:, None], padding, value=PADDING_BIAS)
        attended = window_attention(qkv, bias, windows).flatten(2)
        tokens = tokens + attended_kept * attention.proj_drop(attention.proj(attended))
        return (tokens + mlp_kept * self.mlp(self.norm2(tokens))).view_as(maps)
