"""DPSSMobileViTv2: a MobileViTv2 for each polarisation, their features concatenated."""

import torch
from torch import Tensor, nn

from sarship_models.networks.backbones import Backbone, create_backbone
from sarship_models.networks.base import Network
from sarship_models.networks.separable import with_separable_blocks
from sarship_models.networks.tuning import tuned

# For each layout, the first and one-past-last input channel of each branch.
BRANCHES = {
    "auto": [(0, 1), (1, 2)],
    "dual": [(0, 1), (1, 2)],
    "co_pol": [(0, 1)],
    "cross_pol": [(1, 2)],
    "mixed": [(0, 1)],
    "stacked": [(0, 2)],
}


class DpssMobileVit(Network):
    def __init__(self, backbone: Backbone, layout: str, fusion: str, classes: int) -> None:
        super().__init__()
        self.spans, self.mixed = BRANCHES[layout], layout == "mixed"
        branches = [create_backbone(backbone, in_chans=stop - start) for start, stop in self.spans]
        self.branches = nn.ModuleList(tuned(with_separable_blocks(each)) for each in branches)
        self.fusion = fusion
        width = branches[0].head_hidden_size
        joined = width * len(branches)
        # On pooled features, a 1x1 convolution is a linear layer.
        self.mix = nn.Linear(joined, width) if self.fusion == "convolution" else nn.Identity()
        self.head = nn.Linear(joined if self.fusion == "concatenation" else width, classes)

    def embed(self, images: Tensor) -> Tensor:
        images = self._either(images) if self.mixed else images
        bands = [
            images[:, start:stop].contiguous(memory_format=torch.channels_last)
            for start, stop in self.spans
        ]
        features = self.run_branches(list(self.branches), bands)
        if self.fusion in ("sum", "mean"):
            return torch.stack(features).sum(0) / (len(features) if self.fusion == "mean" else 1)
        return torch.cat(features, dim=1)

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        return self.head(self.mix(features))

    def parts(self) -> dict[str, list[nn.Module]]:
        return {"backbone": [self.branches], "head": [self.mix, self.head]}

    def _either(self, images: Tensor) -> Tensor:
        """One band that the chip has: at random in training, and otherwise co-pol."""
        has = (images.abs().amax(dim=(2, 3), keepdim=True) > 0).float()
        co_pol, cross_pol = (has * torch.rand_like(has) if self.training else has).split(1, dim=1)
        return torch.where(co_pol >= cross_pol, images[:, :1], images[:, 1:])
