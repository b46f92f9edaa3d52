"""Microsoft's copies of the Swin weights, which are laid out for the Transformers library."""

import re

import torch
from torch import Tensor

RENAMED = {
    "swin.embeddings.patch_embeddings.projection": "patch_embed.proj",
    "swin.embeddings": "patch_embed",
    "swin.encoder.": "",
    "swin.layernorm": "norm",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "attention.self.query": "attn.qkv",
    "attention.self": "attn",
    "attention.output.dense": "attn.proj",
    "intermediate.dense": "mlp.fc1",
    "output.dense": "mlp.fc2",
    "classifier": "head",
}


def microsoft_repository(name: str) -> str:
    """Or "" for a model that Microsoft has not published under timm's name."""
    is_published = re.fullmatch(r"swin_(tiny|small|base|large)_patch4_window7_224", name)
    return f"microsoft/{name.replace('_', '-')}" if is_published else ""


def is_microsofts(weights: dict[str, Tensor]) -> bool:
    return any(name.startswith("swin.") for name in weights)


def under_timm_names(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """As in the first Swin checkpoints, which timm converts further."""
    renamed = {}
    for name, tensor in weights.items():
        if ".query." in name:
            parts = (weights[name.replace("query", each)] for each in ("query", "key", "value"))
            tensor = torch.cat(list(parts))
        if not re.search(r"\.(key|value)\.", name):
            for old, new in RENAMED.items():
                name = name.replace(old, new)
            renamed[name] = tensor
    return renamed
