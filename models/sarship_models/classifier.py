"""A network together with the statistics that its inputs are standardised by."""

import threading
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from sarship_models.errors import reading_model
from sarship_models.manifest import WEIGHTS, Manifest
from sarship_models.networks.options import Dimensions, Options

PIXELS_PER_BATCH = 32 * 256 * 256
_ONE_AT_A_TIME = threading.Lock()  # each batch takes every core, and cuDNN's flags are global


class Classifier(nn.Module):
    """Takes what `Preprocessing` and `encode_sizes` give, in training and in prediction."""

    pixel_mean: Tensor
    pixel_std: Tensor
    size_mean: Tensor
    size_std: Tensor

    def __init__(self, options: Options, classes: int, side_px: int, size_width: int) -> None:
        super().__init__()
        self.input_px = options.resized_px or side_px
        self.network = options.build(Dimensions(classes, self.input_px, size_width))
        self.register_buffer("pixel_mean", torch.zeros(2, 1, 1))
        self.register_buffer("pixel_std", torch.ones(2, 1, 1))
        self.register_buffer("size_mean", torch.zeros(size_width))
        self.register_buffer("size_std", torch.ones(size_width))

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "Classifier":
        manifest = Manifest.read(folder)
        shape = len(manifest.classes), manifest.preprocessing.size_px, manifest.size_width
        classifier = cls(manifest.network.untrained(), *shape)
        with reading_model(folder):
            classifier.load_state_dict(load_file(folder / WEIGHTS))
        return classifier.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def save(self, folder: Path) -> None:
        save_file({k: v.cpu().contiguous() for k, v in self.state_dict().items()}, folder / WEIGHTS)

    def forward(self, images: Tensor, sizes: Tensor) -> Tensor:
        return self.network(self._pixels(images), self._sizes(sizes))

    def answer(self, images: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """Image features, and logits stacked as (with size, without), from one pass."""
        features = self.network.embed(self._pixels(images))
        both = self._sizes(sizes), torch.zeros_like(sizes)
        return features, torch.stack([self.network.classify(features, each) for each in both])

    @torch.no_grad()
    def infer(
        self, images: np.ndarray | Tensor, sizes: np.ndarray | Tensor
    ) -> tuple[np.ndarray, np.ndarray]:
        """`answer`, for any number of chips."""
        self.eval()
        batch = max(1, min(128, PIXELS_PER_BATCH // self.input_px**2))
        parts = [torch.as_tensor(each).split(batch) for each in (images, sizes)]
        # Without TF32, a GPU answers as a CPU does.
        with _ONE_AT_A_TIME, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            answers = [
                self.answer(*(each.to(self.pixel_mean) for each in pair))
                for pair in zip(*parts, strict=True)
            ]
        features, logits = zip(*answers, strict=True)
        return torch.cat(features).float().cpu().numpy(), torch.cat(logits, 1).float().cpu().numpy()

    def _pixels(self, images: Tensor) -> Tensor:
        """A missing polarisation becomes all zeros."""
        images = torch.where(images.isnan(), 0.0, (images - self.pixel_mean) / self.pixel_std)
        if images.shape[-1] == self.input_px:
            return images
        return F.interpolate(images, self.input_px, mode="bilinear")

    def _sizes(self, sizes: Tensor) -> Tensor:
        known = sizes.abs().sum(dim=1, keepdim=True) > 0
        return torch.where(known, (sizes - self.size_mean) / self.size_std, 0.0)
