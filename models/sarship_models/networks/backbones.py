"""Backbones from timm."""

import textwrap
from typing import Any

import timm

from sarship_models.errors import SarshipError
from sarship_models.networks.options import BackboneOptions


def create_backbone(options: BackboneOptions, **arguments: Any) -> Any:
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
            options.backbone, pretrained=bool(options.pretrained), num_classes=0, **arguments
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
