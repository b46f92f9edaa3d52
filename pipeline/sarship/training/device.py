"""Where to compute, and in what precision."""

import logging
import math
import platform
import re
import warnings
from functools import cache

import torch

from sarship.settings.schema import Compute, Model
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
# Below this size, converting to bf16 costs a timm backbone more than it saves.
MIN_CPU_BF16_PX = 96
# A GPU with a smaller batch waits on kernel launches, which bf16 adds to and a graph removes.
LARGE_GPU_BATCH = 64
NEEDS = "The pinned PyTorch needs NVIDIA driver 580 and compute capability 7.5, or later."


def choose_device(compute: Compute) -> torch.device:
    if compute.device == "cuda":
        require_gpu("params.yaml sets `compute.device: cuda`, and this machine")
    return scoring_device(compute)


def scoring_device(compute: Compute) -> torch.device:
    """`cuda` binds training alone: the project's own machine, which scores, need have no GPU."""
    return torch.device("cuda" if compute.device != "cpu" and _has_usable_gpu() else "cpu")


def describe_hardware(compute: Compute) -> str:
    if choose_device(compute).type == "cuda":
        return f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}"
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"


def require_gpu(subject: str) -> None:
    if (problem := gpu_problem()) is not None:
        raise SarshipError(f"{subject} has no usable GPU. {problem or 'It shows none.'} {NEEDS}")


@cache
def gpu_problem() -> str | None:
    """None if a kernel runs on every GPU. Otherwise why not, which is empty if there is no GPU."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            if torch.cuda.is_available():
                for index in range(torch.cuda.device_count()):
                    torch.ones(1, device=f"cuda:{index}").add(1).item()
                return None
            # torch tells of a driver that is too old only by a warning.
            cause = str(caught[0].message) if caught else ""
        except RuntimeError as error:
            cause = str(error)
    return cause and re.split(r"\. |\n", cause.strip())[0] + "."


@cache
def _has_usable_gpu() -> bool:
    if problem := gpu_problem():
        log.warning("Using the CPU, since this machine's GPU cannot be used. %s %s", problem, NEEDS)
    return problem is None


def process_count(compute: Compute, batch_size: int) -> int:
    """As many as were asked for, or as there are GPUs worth using, that share a batch evenly."""
    gpus = torch.cuda.device_count() if choose_device(compute).type == "cuda" else 0
    # Several processes cannot replay a graph, which on a small batch gains more than they do.
    worth_using = min(gpus, batch_size // LARGE_GPU_BATCH) if compute.cuda_graph else gpus
    most = min(compute.processes or worth_using or 1, gpus or batch_size, batch_size // 2)
    return max(count for count in range(1, max(most, 1) + 1) if batch_size % count == 0)


def uses_graph(compute: Compute, device: torch.device, processes: int) -> bool:
    return compute.cuda_graph and device.type == "cuda" and processes == 1


def uses_bf16(compute: Compute, model: Model, device: torch.device, processes: int = 1) -> bool:
    if compute.precision != "auto":
        return compute.precision == "bf16"
    if device.type == "cuda":
        is_large = model.batch_size // processes >= LARGE_GPU_BATCH
        pays = is_large or uses_graph(compute, device, processes)
        return pays and torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    # torch may have been held to fewer instructions than the CPU has.
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return (
        bool(native) and uses_avx512 and (model.network.resized_px or math.inf) >= MIN_CPU_BF16_PX
    )
