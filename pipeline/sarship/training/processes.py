"""Several processes that share each batch: one for each GPU of a machine."""

import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

T = TypeVar("T")


def in_processes(count: int, cuda: bool, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` here and in `count - 1` new processes, and give this one's result.

    Only this process has a log handler, so there is one set of logs.
    """
    if count == 1:
        return function(*arguments)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        common = (count, cuda, f"file://{scratch}/meeting", function, arguments)
        others = torch.multiprocessing.spawn(_assist, common, count - 1, join=False)
        try:
            result: T = _take_part(0, *common)
            while not others.join():
                pass
            return result
        finally:
            for process in others.processes:
                process.kill()


def rank_and_count() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def shared(model: nn.Module, device: torch.device) -> nn.Module:
    """Averages gradients, and on GPUs batch statistics too, over the processes."""
    if device.type == "cuda":
        nn.SyncBatchNorm.convert_sync_batchnorm(model)
    return DistributedDataParallel(model)


def mean_over_processes(value: Tensor) -> float:
    if dist.is_initialized():
        dist.all_reduce(value := value / dist.get_world_size())
    return value.item()


def _assist(index: int, *common: Any) -> None:
    _take_part(index + 1, *common)


def _take_part(
    rank: int, count: int, cuda: bool, meeting: str, function: Callable[..., T], arguments: Any
) -> T:
    for library in ("GLOO", "NCCL"):
        os.environ.setdefault(
            f"{library}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo"
        )
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // count))
    if cuda:
        torch.cuda.set_device(rank)
    dist.init_process_group("nccl" if cuda else "gloo", meeting, world_size=count, rank=rank)
    try:
        return function(*arguments)
    finally:
        dist.destroy_process_group()
        torch.set_num_threads(threads)
