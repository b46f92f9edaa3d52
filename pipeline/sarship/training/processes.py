"""Several processes that share each batch: one for each GPU of a machine."""

import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from sarship_models.errors import SarshipError

SECONDS_TO_EXIT = 2


def in_processes[T](count: int, cuda: bool, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` here and in `count - 1` new processes, and give this one's result.

    Only this process has a log handler, so there is one set of logs.
    """
    if count == 1:
        return function(*arguments)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        common = (count, cuda, Path(scratch), function, arguments)
        others = torch.multiprocessing.spawn(_assist, common, count - 1, join=False)
        try:
            result: T = _take_part(0, *common)
            while not others.join():
                pass
            return result
        except Exception as error:
            # When another process fails first, this one sees only a lost connection.
            if cause := _earlier_failure(Path(scratch), others.processes):
                raise SarshipError(cause) from error
            raise
        finally:
            for process in others.processes:
                process.kill()


def rank_and_count() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def shared(model: nn.Module, device: torch.device) -> nn.Module:
    """Averages gradients, and on GPUs batch statistics too, over the processes."""
    return DistributedDataParallel(with_sync_batch_norm(model) if device.type == "cuda" else model)


def with_sync_batch_norm(model: nn.Module) -> nn.Module:
    """PyTorch's own converter would drop the activation that timm keeps inside each norm layer."""
    from timm.layers import convert_sync_batchnorm

    return convert_sync_batchnorm(model)


def mean_over_processes(value: Tensor) -> float:
    if dist.is_initialized():
        dist.all_reduce(value := value / dist.get_world_size())
    return value.item()


def _earlier_failure(scratch: Path, others: list[Any]) -> str:
    """Why another process failed, if one did so before this one."""
    notes = sorted(scratch.glob("failure-*"))
    if notes and not notes[0].name.endswith("-0"):
        return notes[0].read_text("utf-8")
    ended = wait([process.sentinel for process in others], SECONDS_TO_EXIT)
    for rank, process in enumerate(others, 1):
        if process.sentinel in ended:
            process.join()
            if process.exitcode == -signal.SIGKILL:
                return f"Training process {rank} was killed. It may have run out of memory."
            if process.exitcode < 0 and not list(scratch.glob(f"failure-*-{rank}")):
                return f"Training process {rank} crashed: {signal.strsignal(-process.exitcode)}."
    return ""


def _note_failure(scratch: Path, rank: int, error: Exception) -> None:
    """Called before the process leaves its group, so that the first note names the cause."""
    is_first = not list(scratch.glob("failure-*"))
    note = scratch / f"failure-{time.time_ns()}-{rank}"
    note.write_text(f"Training process {rank} failed: {type(error).__name__}: {error}", "utf-8")
    if rank and is_first and not isinstance(error, SarshipError):
        # Printed at once, since on GPUs the others may wait minutes before they notice.
        traceback.print_exception(error)


def _assist(index: int, *common: Any) -> None:
    _take_part(index + 1, *common)


def _take_part[T](
    rank: int, count: int, cuda: bool, scratch: Path, function: Callable[..., T], arguments: Any
) -> T:
    for library in ("GLOO", "NCCL"):
        os.environ.setdefault(
            f"{library}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo"
        )
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // count))
    if cuda:
        torch.cuda.set_device(rank)
    meeting = f"file://{scratch}/meeting"
    dist.init_process_group("nccl" if cuda else "gloo", meeting, world_size=count, rank=rank)
    try:
        return function(*arguments)
    except Exception as error:
        _note_failure(scratch, rank, error)
        raise
    finally:
        dist.destroy_process_group()
        torch.set_num_threads(threads)
