"""Augments a whole batch on its device, with fixed shapes and no reads back to the host."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sarship_models.preprocessing import Preprocessing

MAX_SHIFT_SHARE = 0.07
MAX_GAIN_DB = 1.0


def keep_ground_scale(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Flips, whole-pixel shifts and a small gain. A ship keeps its size and its speckle."""
    size = images.shape[-1]
    reach = round(MAX_SHIFT_SHARE * size)
    flips = _signs(images, 0.5), _signs(images, 0.5)
    x, y = (_uniform(images, -reach - 0.5, reach + 0.5).round() * 2 / size for _ in range(2))
    images = _warp(images, *flips, x, y, mode="nearest")
    gain_db = _uniform(images, -MAX_GAIN_DB, MAX_GAIN_DB)[:, None, None, None]
    if preprocessing.radiometry == "stretched":
        return (images * 10 ** (gain_db / 20)).clamp(max=1)
    return images + gain_db if preprocessing.values == "db" else images * 10 ** (gain_db / 20)


def as_published(images: Tensor) -> Tensor:
    """DPSSMobileViTv2's table 2: a random resized crop, flips, brightness and contrast."""
    area = _uniform(images, 0.6, 1.0)
    aspect = _uniform(images, math.log(0.8), math.log(1.2)).exp()
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    images = _warp(
        images,
        width * _signs(images, 0.5),
        height * _signs(images, 0.2),
        (1 - width) * _uniform(images, -1, 1),
        (1 - height) * _uniform(images, -1, 1),
        mode="bilinear",
    )
    images = images * _uniform(images, 0.9, 1.1)[:, None, None, None]
    mean = images.mean(dim=(2, 3), keepdim=True)
    return mean + (images - mean) * _uniform(images, 0.85, 1.15)[:, None, None, None]


def hide_polarisation(images: Tensor, share: float) -> Tensor:
    """Marks one band of some two-band chips missing: mostly cross-pol, as in real products."""
    has_both = ~images[:, :, 0, 0].isnan().any(dim=1)
    draws = _uniform(images, 0, 1)
    co_pol = draws < share / 4
    hidden = torch.stack([co_pol, ~co_pol & (draws < share)], dim=1) & has_both[:, None]
    return images.masked_fill(hidden[:, :, None, None], math.nan)


def _warp(
    images: Tensor, x_scale: Tensor, y_scale: Tensor, x: Tensor, y: Tensor, mode: str
) -> Tensor:
    size = images.shape[-1]
    steps = (torch.arange(size, device=images.device) * 2 + 1) / size - 1
    across = (steps * x_scale[:, None] + x[:, None])[:, None, :].expand(-1, size, -1)
    down = (steps * y_scale[:, None] + y[:, None])[:, :, None].expand(-1, -1, size)
    grid = torch.stack([across, down], dim=3)
    return F.grid_sample(images, grid, mode=mode, padding_mode="reflection", align_corners=False)


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(len(images), device=images.device)


def _signs(images: Tensor, flip_share: float) -> Tensor:
    return 1 - 2 * (_uniform(images, 0, 1) < flip_share).float()
