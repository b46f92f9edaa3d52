"""Backbones from timm."""

import textwrap
from dataclasses import dataclass
from typing import Any

import timm

from sarship_models.errors import SarshipError


@dataclass(frozen=True)
class Backbone:
    name: str
    arguments: dict[str, Any]
    pretrained: bool | str  # the hub's weights, or a file of them


def create_backbone(backbone: Backbone, **arguments: Any) -> Any:
    """A timm model without its classifier, with the weights that `backbone.pretrained` names."""
    if not timm.is_model(backbone.name):
        raise SarshipError(
            f"timm has no model {backbone.name!r}. Change `network.backbone` in params.yaml."
        )
    arguments.update(backbone.arguments)
    if isinstance(backbone.pretrained, str):
        arguments["pretrained_cfg_overlay"] = {"file": backbone.pretrained}
    try:
        return timm.create_model(
            backbone.name, pretrained=bool(backbone.pretrained), num_classes=0, **arguments
        )
    except Exception as error:  # the hub, the file system and torch each raise their own
        cause = textwrap.shorten(str(error).partition(". ")[0], 160)
        if not backbone.pretrained:
            raise SarshipError(
                f"{backbone.name} cannot be built ({cause}). "
                "Check `network.backbone_args` and `network.input_px` in params.yaml."
            ) from error
        raise SarshipError(
            f"The pretrained weights of {backbone.name} cannot be had ({cause}). In "
            "params.yaml, set `network.pretrained` to a weights file, or to false to train "
            "from scratch."
        ) from error
