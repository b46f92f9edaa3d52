"""Backbones from timm."""

import logging
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import timm
from huggingface_hub import hf_hub_download
from timm.models import load_state_dict

from sarship_models.errors import SarshipError
from sarship_models.networks.swin_weights import (
    is_microsofts,
    microsoft_repository,
    under_timm_names,
)

log = logging.getLogger("sarship.backbones")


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
    build = partial(
        timm.create_model, backbone.name, num_classes=0, **arguments | backbone.arguments
    )
    try:
        return _with_weights(build, backbone) if backbone.pretrained else build()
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


def _with_weights(build: Callable[..., Any], backbone: Backbone) -> Any:
    """A Swin comes from timm's copy, or else from Microsoft's. A file may be either's."""
    file = backbone.pretrained
    if not isinstance(file, str):
        try:
            return build(pretrained=True)
        except OSError:
            if not (repository := microsoft_repository(backbone.name)):
                raise
            file = hf_hub_download(repository, "model.safetensors")
            log.info(
                "timm's %s cannot be had, so the weights are those of %s.",
                backbone.name,
                repository,
            )
    if backbone.name.startswith("swin") and is_microsofts(weights := load_state_dict(file)):
        return build(
            pretrained=True, pretrained_cfg_overlay={"state_dict": under_timm_names(weights)}
        )
    return build(pretrained=True, pretrained_cfg_overlay={"file": file})
