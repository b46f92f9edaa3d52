"""Everything needed to go on after a kill, in one safetensors file that is replaced whole."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from sarship.files.atomic import replacing

QUICK_SAVE_S = 0.5
MAX_SHARE_SPENT_SAVING = 0.1


@dataclass
class Progress:
    curves: list[dict[str, float]] = field(default_factory=list)  # one entry an epoch
    kept_epoch: int = 0
    kept_weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass
class CheckpointSchedule:
    """On a GPU, saving a large network can take longer than an epoch, so not every one is saved."""

    next_due: float = -math.inf

    def is_due(self) -> bool:
        return time.monotonic() >= self.next_due

    @contextmanager
    def saving(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        if (seconds := time.monotonic() - started) > QUICK_SAVE_S:
            self.next_due = started + seconds / MAX_SHARE_SPENT_SAVING


def save_checkpoint(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, progress: Progress
) -> None:
    parts = {"model": model.state_dict(), "kept": progress.kept_weights}
    parts |= {str(index): state for index, state in optimiser.state_dict()["state"].items()}
    tensors = {
        f"{part}/{name}": tensor.cpu().contiguous()
        for part, named in parts.items()
        for name, tensor in named.items()
    }
    with replacing(path) as partial:
        save_file(
            tensors, partial, {"progress": json.dumps([progress.curves, progress.kept_epoch])}
        )


def load_checkpoint(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> Progress:
    if not path.is_file():
        return Progress()
    parts: dict[str, dict[str, Tensor]] = {}
    with safe_open(path, "pt") as file:
        curves, kept_epoch = json.loads(file.metadata()["progress"])
        for key in file.offset_keys():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = file.get_tensor(key)
    model.load_state_dict(parts.pop("model"))
    kept = parts.pop("kept")
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    for index, state in parts.items():
        parameter = parameters[int(index)]
        # The fused optimiser needs each moment laid out in memory as its parameter is.
        optimiser.state[parameter] = {
            name: torch.empty_like(parameter).copy_(t)
            if name != "step"
            else t.to(parameter.device, copy=True)
            for name, t in state.items()
        }
    return Progress(curves, kept_epoch, kept)
