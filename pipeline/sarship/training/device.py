"""Where to compute, and in what precision."""

import math

import torch

from sarship.settings.schema import Compute, Model
from sarship_models.errors import SarshipError

# Below these sizes, converting to bf16 costs a timm backbone more than it saves.
MIN_CPU_BF16_PX = 96
MIN_CUDA_BF16_BATCH = 64


def choose_device(compute: Compute) -> torch.device:
    if compute.device == "cuda" and not torch.cuda.is_available():
        raise SarshipError(
            "params.yaml sets `compute.device: cuda`, and this machine has no usable GPU. "
            "Run on one that has, or set it to auto."
        )
    return scoring_device(compute)


def scoring_device(compute: Compute) -> torch.device:
    """`cuda` binds training alone: the project's own machine, which scores, need have no GPU."""
    return torch.device("cuda" if compute.device != "cpu" and torch.cuda.is_available() else "cpu")


def process_count(compute: Compute, batch_size: int) -> int:
    """As many as were asked for, or as there are GPUs, that can share a batch evenly."""
    gpus = torch.cuda.device_count() if choose_device(compute).type == "cuda" else 0
    most = min(compute.processes or gpus or 1, gpus or batch_size, batch_size // 2)
    return max(count for count in range(1, max(most, 1) + 1) if batch_size % count == 0)


def uses_bf16(compute: Compute, model: Model, device: torch.device) -> bool:
    if compute.precision != "auto":
        return compute.precision == "bf16"
    if device.type == "cuda":
        # A small batch waits on kernel launches, which bf16 adds to and a graph removes.
        pays = compute.cuda_graph or model.batch_size >= MIN_CUDA_BF16_BATCH
        return pays and torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return bool(native) and (model.network.resized_px or math.inf) >= MIN_CPU_BF16_PX
