"""LFPF-MFN: learnable front ends, two Swins, and cross-attention with the AIS size as text."""

import torch
from torch import Tensor, nn

from sarship_models.errors import SarshipError
from sarship_models.networks.base import Network, create_backbone
from sarship_models.networks.front_ends import Pauli, Texture
from sarship_models.networks.options import LfpfOptions

STAGES = 3
HEADS = 8


class LfpfMfn(Network):
    """`sizes` holds the frozen BERT's [CLS] vectors, which `SizeEncoder` makes once each."""

    def __init__(self, options: LfpfOptions, classes: int, text_width: int) -> None:
        super().__init__()
        self.pauli, self.texture = Pauli(options.pauli_bound), Texture()
        self.pauli_swin, width = _swin_stages(options)
        self.texture_swin, _ = _swin_stages(options)
        self.project = nn.Sequential(nn.Linear(text_width, width), nn.ReLU())
        self.image_reads_text = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.text_reads_image = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.Linear(width, classes))

    def embed(self, images: Tensor) -> Tensor:
        # The front ends subtract neighbouring pixels, which half precision would blur.
        with torch.autocast(images.device.type, enabled=False):
            scattering, texture = self.pauli(images), self.texture(images)
        return (self.pauli_swin(scattering) + self.texture_swin(texture)).mean(dim=(1, 2))

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        image, text = features[:, None], self.project(sizes)[:, None]
        informed_image = image + self.image_reads_text(image, text, text, need_weights=False)[0]
        informed_text = text + self.text_reads_image(text, image, image, need_weights=False)[0]
        return self.head(torch.cat([informed_image, informed_text], dim=2)[:, 0])

    def parts(self) -> dict[str, list[nn.Module]]:
        return {
            "front_end": [self.pauli, self.texture],
            "backbone": [self.pauli_swin, self.texture_swin],
            "head": [self.project, self.image_reads_text, self.text_reads_image, self.head],
        }

    def constrain(self) -> None:
        self.pauli.constrain()
        self.texture.constrain()


def _swin_stages(options: LfpfOptions) -> tuple[nn.Module, int]:
    if not options.backbone.startswith("swin"):
        raise SarshipError(
            f"LFPF-MFN is built on a Swin, not {options.backbone!r}. "
            "Change `network.backbone` in params.yaml."
        )
    swin = create_backbone(options, img_size=options.input_px)
    width = swin.feature_info[STAGES - 1]["num_chs"]
    return nn.Sequential(swin.patch_embed, *swin.layers[:STAGES]), width
