"""What training and prediction ask of every network."""

import textwrap
from typing import Any

import timm
from torch import Tensor, nn

from sarship_models.errors import SarshipError
from sarship_models.networks.options import Options


class Network(nn.Module):
    """Takes standardised (co-pol, cross-pol) images, and one vector for each AIS size."""

    def embed(self, images: Tensor) -> Tensor:
        """One feature vector for each image."""
        raise NotImplementedError

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        """Logits. A row of zeros in `sizes` means that the size is unknown."""
        raise NotImplementedError

    def parts(self) -> dict[str, list[nn.Module]]:
        """The modules of the `backbone`, the `head` and the `front_end`, which learn apart."""
        raise NotImplementedError

    def constrain(self) -> None:
        """Bring bounded weights back into range. Called after each optimiser step."""

    def forward(self, images: Tensor, sizes: Tensor) -> Tensor:
        return self.classify(self.embed(images), sizes)


def create_backbone(options: Options, **arguments: Any) -> Any:
    """A timm model without its classifier, with the weights that `options.pretrained` names."""
    if not timm.is_model(options.backbone):
        raise SarshipError(
            f"timm has no model {options.backbone!r}. Change `network.backbone` in params.yaml."
        )
    arguments.update(options.backbone_args)
    if isinstance(options.pretrained, str):
        arguments["pretrained_cfg_overlay"] = {"file": options.pretrained}
    try:
        return timm.create_model(
            options.backbone,
            pretrained=bool(options.pretrained),
            num_classes=0,
            **arguments,
        )
    except Exception as error:  # the hub, the file system and torch each raise their own
        cause = textwrap.shorten(str(error).partition(". ")[0], 160)
        if not options.pretrained:
            raise SarshipError(
                f"{options.backbone} cannot be built ({cause}). "
                "Check `network.backbone_args` and `network.input_px` in params.yaml."
            ) from error
        raise SarshipError(
            f"The pretrained weights of {options.backbone} cannot be had ({cause}). In "
            "params.yaml, set `network.pretrained` to a weights file, or to false to train "
            "from scratch."
        ) from error
