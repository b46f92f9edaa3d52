"""sarnet's image members in PyTorch's operations, since only those can be exported to ONNX.

This follows `sarship_models.shape` and `.ensemble`, whose NumPy and SciPy calls cannot be traced.
Each export checks that the two agree.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from sarship_models import shape
from sarship_models.ensemble import LEAST_PROBABILITY, MAX_DEVIATIONS, Ensemble
from sarship_models.forest import Forest


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.long if array.dtype.kind == "i" else torch.float32)


class ImageEnsemble(nn.Module):
    def __init__(self, ensemble: Ensemble, side: int) -> None:
        super().__init__()
        self.side, self.depth = side, _depth(ensemble.trees)
        sea, regions = shape.regions(side)
        arrays = {"sea": sea, "regions": regions, "blur": shape.blur(side)}
        arrays |= {"nearness": shape.nearness(side), "places": shape.distances(side)}
        arrays |= {
            "levels": np.array(shape.LEVELS),
            "weights": ensemble.stacking_weights.without_size[:3],
        }
        for part in ("scale", "linear", "trees"):
            arrays |= {f"{part}_{name}": v for name, v in vars(getattr(ensemble, part)).items()}
        self.known = {name: _tensor(array) for name, array in arrays.items()}

    def forward(self, images: Tensor, network: Tensor) -> Tensor:
        known = self.known
        rows = (self._measure(images) - known["scale_mean"]) / known["scale_spread"]
        rows = torch.where(rows.isnan(), 0.0, rows).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        linear = rows @ known["linear_slopes"].T + known["linear_intercepts"]
        nodes = known["trees_roots"].expand(rows.shape[0], -1)
        for _ in range(self.depth):
            right = (
                rows.gather(1, known["trees_features"][nodes]) > known["trees_thresholds"][nodes]
            )
            nodes = known["trees_children"].flatten()[2 * nodes + right.long()]
        votes = [network.softmax(1), linear.softmax(1), known["trees_values"][nodes].mean(dim=1)]
        return (torch.stack(votes, dim=2) + LEAST_PROBABILITY).log() @ known["weights"]

    def _measure(self, images: Tensor) -> Tensor:
        sea, missing = self.known["sea"], images[:, :, :1, 0].isnan()
        pixels = torch.where(missing, 0.0, images.flatten(2))
        level = (pixels * sea).sum(dim=2, keepdim=True) / sea.sum()
        contrast = (pixels.amax(dim=2, keepdim=True) - level).clamp(1e-6)
        bands = (pixels - level) / contrast
        both = torch.where(missing.any(dim=1), bands.sum(dim=1), bands.amin(dim=1))
        flat = torch.cat([bands, both[:, None]], dim=1)
        rows = torch.cat(
            [flat @ self.known["regions"], self._speckle(flat), self._hulls(flat)], dim=2
        )
        own = torch.where(
            missing, torch.nan, torch.cat([level, contrast.log(), rows[:, :2]], dim=2)
        )
        return torch.cat([own.flatten(1), rows[:, 2]], dim=1)

    def _speckle(self, flat: Tensor) -> Tensor:
        sea = self.known["sea"]
        waves = (flat - (flat * sea).sum(dim=2, keepdim=True) / sea.sum()) * sea
        power = waves.square().sum(dim=2) + 1e-6
        spread = (power / sea.sum()).sqrt()
        grain = [(waves[..., n:] * waves[..., :-n]).sum(dim=2) / power for n in (self.side, 1)]
        skew = (waves * waves * waves).sum(dim=2) / power / spread
        return torch.stack([(spread + 0.01).log(), *grain, skew], dim=2)

    def _hulls(self, flat: Tensor) -> Tensor:
        side, blur = self.side, self.known["blur"]
        smooth = blur @ flat.unflatten(2, (side, side)) @ blur.T
        bright = (smooth[:, :, None] > self.known["levels"][:, None, None]).float().flatten(1, 2)
        numbers = torch.arange(1.0, side * side + 1)
        labels = _blob_labels(bright, numbers.view(side, side)).flatten(2)
        weights = bright.flatten(2) * self.known["nearness"]
        nearness = torch.zeros_like(labels).scatter_add(2, (labels.long() - 1).clamp(0), weights)
        central = (labels == nearness.argmax(dim=2, keepdim=True) + 1).float()
        area, (y, x) = central.sum(dim=2), self.known["places"]
        my, mx, yy, xx, xy = (
            central @ each / area.clamp(1) for each in (y, x, y * y, x * x, x * y)
        )
        yy, xx, xy = yy - my * my + 1 / 12, xx - mx * mx + 1 / 12, xy - mx * my
        middle, half_gap = (yy + xx) / 2, (((yy - xx) / 2).square() + xy.square()).sqrt()
        sizes = [each.log() for each in (1 + area, middle - half_gap, middle + half_gap, yy, xx)]
        blobs = (1 + (labels == numbers).float().sum(dim=2)).log()
        measures = torch.stack([*sizes, xy.abs() / (yy * xx).sqrt(), blobs], dim=2)
        return measures.unflatten(1, (3, -1)).flatten(2)


def _blob_labels(bright: Tensor, numbers: Tensor) -> Tensor:
    """Each bright pixel gets the highest number in its blob."""

    def spread(labels: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        wider = max_pool2d(labels, 3, stride=1, padding=1) * bright
        return wider, (wider - labels).sum()

    start = (bright * numbers, torch.ones(()))
    return torch.while_loop(lambda _, change: change > 0, spread, start)[0]


def _depth(forest: Forest) -> int:
    nodes, depth = forest.roots, 0
    while not np.array_equal(below := np.unique(forest.children[nodes]), nodes):
        nodes, depth = below, depth + 1
    return depth
