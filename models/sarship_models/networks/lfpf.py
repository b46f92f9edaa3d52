"""LFPF-MFN: learnable front ends, two Swins, and cross-attention with the AIS size as text."""

import torch
from torch import Tensor, nn

from sarship_models.errors import SarshipError
from sarship_models.networks.backbones import Backbone, create_backbone
from sarship_models.networks.base import Network
from sarship_models.networks.dimensions import Dimensions
from sarship_models.networks.front_ends import Pauli, Plain, Texture

STAGES = 3
HEADS = 8
PATCH_BIAS_SD = 3


class LfpfMfn(Network):
    """`sizes` holds what `SizeEncoder` makes: the frozen BERT's [CLS] vectors, or numbers."""

    def __init__(
        self,
        backbone: Backbone,
        dimensions: Dimensions,
        front_ends: str,
        pauli_bound: float,
        sizes: str,
        fusion: str,
    ) -> None:
        super().__init__()
        fronts = {
            "pauli": Pauli(pauli_bound),
            "texture": Texture(),
            "co_pol": Plain(0),
            "cross_pol": Plain(1),
        }
        names = ("pauli", "texture") if front_ends == "both" else (front_ends,)
        self.front_ends = nn.ModuleDict({name: fronts[name] for name in names})
        self.swins = nn.ModuleDict()
        for name in names:
            self.swins[name], width = _swin_stages(backbone, dimensions.side_px)
        self.fusion = None
        if sizes != "none":
            self.fusion = Fusion(fusion, sizes == "mlp", dimensions.size_width, width)
        joined = self.fusion.width if self.fusion else width
        self.head = nn.Sequential(nn.Linear(joined, width), nn.Linear(width, dimensions.classes))

    def embed(self, images: Tensor) -> Tensor:
        # The front ends subtract neighbouring pixels, which half precision would blur.
        with torch.autocast(images.device.type, enabled=False):
            views = [front(images) for front in self.front_ends.values()]
        maps = self.run_branches(list(self.swins.values()), views)
        return sum(maps[1:], maps[0]).mean(dim=(1, 2))

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        return self.head(self.fusion(features, sizes) if self.fusion else features)

    def parts(self) -> dict[str, list[nn.Module]]:
        head: list[nn.Module] = [self.fusion, self.head] if self.fusion else [self.head]
        return {"front_end": [self.front_ends], "backbone": [self.swins], "head": head}

    def constrain(self) -> None:
        for front in self.front_ends.values():
            if isinstance(front, Pauli | Texture):
                front.constrain()


class Fusion(nn.Module):
    def __init__(self, kind: str, is_mlp: bool, size_width: int, width: int) -> None:
        super().__init__()
        self.kind, self.width = kind, width if kind == "sum" else 2 * width
        self.project = nn.Sequential(nn.Linear(size_width, width), nn.ReLU())
        if is_mlp:
            self.project.extend([nn.Linear(width, width), nn.ReLU()])
        if self.kind.endswith("attention"):
            self.for_image = nn.MultiheadAttention(width, HEADS, batch_first=True)
            self.for_text = nn.MultiheadAttention(width, HEADS, batch_first=True)

    def forward(self, image: Tensor, sizes: Tensor) -> Tensor:
        text = self.project(sizes)
        if self.kind == "sum":
            return image + text
        if self.kind.endswith("attention"):
            read = (text, image) if self.kind == "cross_attention" else (image, text)
            image = image + _attend(self.for_image, read[0])
            text = text + _attend(self.for_text, read[1])
        return torch.cat([image, text], dim=1)


def _attend(attention: nn.MultiheadAttention, token: Tensor) -> Tensor:
    """With one token to attend to, its weight is 1 whatever the query: only the value is left."""
    values = slice(2 * attention.embed_dim, None)
    weight, bias = attention.in_proj_weight[values], attention.in_proj_bias[values]
    return attention.out_proj(nn.functional.linear(token, weight, bias))


def _swin_stages(backbone: Backbone, side_px: int) -> tuple[nn.Module, int]:
    if not backbone.name.startswith("swin"):
        raise SarshipError(
            f"LFPF-MFN is built on a Swin, not {backbone.name!r}. "
            "Change `network.backbone` in params.yaml."
        )
    swin = create_backbone(backbone, img_size=side_px)
    if not backbone.pretrained:
        # The layer norm that follows would make a patch of speckle as loud as a patch of ship.
        # With a large bias it passes small values on small, and the network can start to learn.
        nn.init.normal_(swin.patch_embed.proj.bias, std=PATCH_BIAS_SD)
    width = swin.feature_info[STAGES - 1]["num_chs"]
    return nn.Sequential(swin.patch_embed, *swin.layers[:STAGES]), width
