"""One optimiser step, written so that it can be captured as a CUDA graph.

Shapes are fixed, inputs and learning rates are tensors changed in place, and nothing is read
back to the host.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sarship.settings.schema import Model
from sarship.training import augment
from sarship.training.data import SplitTensors
from sarship.training.footprint import fit_in_memory
from sarship.training.processes import rank_and_count, shared
from sarship_models.classifier import Classifier
from sarship_models.preprocessing import Preprocessing


def focal_loss(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float) -> Tensor:
    """With `gamma` 0 this is weighted cross-entropy."""
    nll = F.cross_entropy(logits.float(), labels, reduction="none")
    # The floor keeps the gradient finite for a gamma below 1.
    miss_probability = (-torch.expm1(-nll)).clamp(min=1e-12)
    focal_weight = miss_probability**gamma
    return (weights * focal_weight * nll).mean()


class Step:
    def __init__(
        self,
        classifier: Classifier,
        train: SplitTensors,
        settings: Model,
        preprocessing: Preprocessing,
        size_hiding: Tensor,
        bf16: bool,
    ) -> None:
        self.classifier, self.train, self.settings = classifier, train, settings
        self.preprocessing, self.bf16 = preprocessing, bf16
        self.device = device = train.images.device
        self.size_hiding = size_hiding.to(device)
        self.rows = torch.zeros(min(settings.batch_size, len(train.labels)), device=device).long()
        self.chips_at_once = len(self.rows)
        self.loss_sum = torch.zeros((), device=device)
        factors = {
            "backbone": 1.0,
            "head": settings.head_learning_rate_factor,
            "front_end": settings.front_end_learning_rate_factor,
        }
        groups = [
            {
                "params": [p for module in modules for p in module.parameters()],
                "lr": torch.zeros((), device=device),
                "peak_lr": settings.learning_rate * factors[part],
            }
            for part, modules in classifier.network.parts().items()
        ]
        self.rank, self.processes = rank_and_count()
        self.forward = shared(classifier, device) if self.processes > 1 else classifier
        self.optimiser = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)

    def prepare(self, steps: int, title: str) -> None:
        """Called once the weights and the optimiser's state are loaded, with the steps to come."""
        if self.device.type == "cpu" and self.processes == 1:
            with self.autocast():
                self.chips_at_once = fit_in_memory(
                    self.classifier, self.train, len(self.rows), title
                )

    def __call__(self, rows: Tensor, rate_share: float) -> None:
        self.rows.copy_(rows)
        for group in self.optimiser.param_groups:
            group["lr"].fill_(group["peak_lr"] * rate_share)
        self.take()

    def take(self) -> None:
        self.run()

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.bf16, cache_enabled=False)

    def run(self) -> None:
        train, settings = self.train, self.settings
        images, labels = train.images[self.rows].float(), train.labels[self.rows]
        if settings.augment == "ground":
            images = augment.keep_ground_scale(images, self.preprocessing)
        elif settings.augment == "paper":
            images = augment.as_published(images)
        images = augment.hide_polarisation(images, settings.hide_polarisation)
        shown = torch.rand(len(labels), device=self.device) >= self.size_hiding[labels]
        # Every process draws the whole batch's augmentation, so that their number changes nothing.
        own = slice(self.rank, None, self.processes)
        batch = images, train.sizes[self.rows] * shown[:, None], labels, train.weights[self.rows]
        gamma = settings.focal_gamma if settings.loss == "focal" else 0.0
        self.optimiser.zero_grad()
        parts = zip(*(each[own].split(self.chips_at_once) for each in batch), strict=True)
        for part_images, sizes, part_labels, weights in parts:
            with self.autocast():
                logits = self.forward(part_images, sizes)
            loss = focal_loss(logits, part_labels, weights, gamma)
            loss = loss * (len(logits) / len(labels[own]))
            loss.backward()
            self.loss_sum += loss.detach()
        self.optimiser.step()
        self.classifier.network.constrain()
