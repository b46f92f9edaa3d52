"""A network together with the statistics that its inputs are standardised by."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sarship_models.chip import has_size
from sarship_models.networks.options import Options
from sarship_models.size_encoder import SizeEncoder

PIXELS_PER_BATCH = 32 * 256 * 256


class Classifier(nn.Module):
    """Takes what `Preprocessing` gives. Training and prediction both go through it."""

    pixel_mean: Tensor
    pixel_std: Tensor
    text_mean: Tensor
    text_std: Tensor

    def __init__(self, options: Options, classes: int, text_width: int) -> None:
        super().__init__()
        self.input_px = options.input_px
        self.network = options.build(classes, text_width)
        self.register_buffer("pixel_mean", torch.zeros(2, 1, 1))
        self.register_buffer("pixel_std", torch.ones(2, 1, 1))
        self.register_buffer("text_mean", torch.zeros(text_width))
        self.register_buffer("text_std", torch.ones(text_width))

    def standardise(self, images: Tensor) -> Tensor:
        """A missing polarisation becomes all zeros."""
        images = ((images - self.pixel_mean) / self.pixel_std).nan_to_num(0.0)
        if images.shape[-1] == self.input_px:
            return images
        return F.interpolate(images, self.input_px, mode="bilinear")

    def encode_sizes(self, sizes_m: np.ndarray, encoder: SizeEncoder | None) -> Tensor:
        """An unknown size becomes all zeros, as does every size when there is no encoder."""
        vectors = self.text_mean.new_zeros(len(sizes_m), len(self.text_mean))
        known = has_size(sizes_m)
        if encoder is not None and known.any():
            encoded = encoder(sizes_m[known]).to(vectors.device)
            vectors[torch.from_numpy(known)] = (encoded - self.text_mean) / self.text_std
        return vectors

    def forward(self, images: Tensor, sizes: Tensor) -> Tensor:
        return self.network(self.standardise(images), sizes)

    @torch.no_grad()
    @torch.backends.cudnn.flags(
        enabled=True, allow_tf32=False
    )  # so that a GPU answers as a CPU does
    def infer(self, images: Tensor, sizes: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Image features, and logits stacked as (with size, without), from one pass."""
        self.eval()
        batch = max(1, min(128, PIXELS_PER_BATCH // self.input_px**2))
        features, logits = [], []
        for some_images, some_sizes in zip(images.split(batch), sizes.split(batch), strict=True):
            seen = self.network.embed(self.standardise(some_images.to(sizes.device).float()))
            both = (some_sizes, torch.zeros_like(some_sizes))
            logits.append(torch.stack([self.network.classify(seen, size) for size in both]))
            features.append(seen)
        return torch.cat(features).cpu().numpy(), torch.cat(logits, dim=1).cpu().numpy()
