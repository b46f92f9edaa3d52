"""DPSSMobileViTv2: a MobileViTv2 for each polarisation, their features concatenated."""

import torch
from torch import Tensor, nn

from sarship_models.networks.base import Network, create_backbone
from sarship_models.networks.options import DpssOptions

# For each form, the first and one-past-last input channel of each branch.
BRANCHES = {
    "auto": [(0, 1), (1, 2)],
    "dual": [(0, 1), (1, 2)],
    "co_pol": [(0, 1)],
    "cross_pol": [(1, 2)],
    "stacked": [(0, 2)],
}


class DpssMobileVit(Network):
    def __init__(self, options: DpssOptions, classes: int) -> None:
        super().__init__()
        self.spans = BRANCHES[options.branches]
        branches = [create_backbone(options, in_chans=stop - start) for start, stop in self.spans]
        self.branches = nn.ModuleList(branches)
        self.head = nn.Linear(sum(branch.head_hidden_size for branch in branches), classes)

    def embed(self, images: Tensor) -> Tensor:
        features = [
            branch(images[:, start:stop].contiguous(memory_format=torch.channels_last))
            for branch, (start, stop) in zip(self.branches, self.spans, strict=True)
        ]
        return torch.cat(features, dim=1)

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        return self.head(features)

    def parts(self) -> dict[str, list[nn.Module]]:
        return {"backbone": [self.branches], "head": [self.head]}
