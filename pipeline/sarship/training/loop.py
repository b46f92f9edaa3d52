"""The training loop."""

import logging
import math
import time
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor

from sarship.memory import reusing_freed_memory
from sarship.scores import mean_macro_f1
from sarship.training.checkpoint import (
    CheckpointSchedule,
    Progress,
    load_checkpoint,
    save_checkpoint,
)
from sarship.training.data import SplitTensors
from sarship.training.processes import mean_over_processes
from sarship.training.step import Step
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 5


@reusing_freed_memory()
def run_epochs(step: Step, validation: SplitTensors, checkpoint: Path, title: str) -> Progress:
    """Train, going on from `checkpoint` if it exists. Leaves the kept epoch's weights loaded."""
    classifier, settings = step.classifier, step.settings
    progress = load_checkpoint(checkpoint, classifier, step.optimiser)
    if progress.curves:
        log.info("%s: resuming after epoch %d.", title, len(progress.curves))
    if epochs_left := settings.epochs - len(progress.curves):
        step.prepare(epochs_left * math.ceil(len(step.train.labels) / len(step.rows)), title)
    console, last_line, schedule = Console(stderr=True), -math.inf, CheckpointSchedule()
    for epoch in range(len(progress.curves), settings.epochs):
        started = time.monotonic()
        # Seeded by epoch, so that a resumed run draws what an unbroken one would.
        torch.manual_seed(settings.seed * 100_003 + epoch + 1)
        batches = epoch_batches(step.train.sampling_weight, len(step.rows)).to(step.device)
        classifier.train()
        step.loss_sum.zero_()
        bar = {
            "console": console,
            "transient": True,
            "disable": step.rank > 0 or not console.is_terminal,
        }
        for i, rows in enumerate(track(batches, f"{title}: epoch {epoch + 1}", **bar)):  # type: ignore[arg-type]
            step(rows, rate_share(epoch + (i + 0.5) / len(batches), step))
        loss = mean_over_processes(step.loss_sum) / len(batches)
        if not math.isfinite(loss):
            raise SarshipError(f"{title} diverged. Lower its `learning_rate` in params.yaml.")

        with step.autocast():
            _, logits = classifier.infer(validation.images, validation.sizes)
        score = mean_macro_f1(validation.labels.cpu().numpy(), logits)
        best = max((point["validation_macro_f1"] for point in progress.curves), default=0)
        progress.curves.append({"epoch": epoch + 1, "loss": loss, "validation_macro_f1": score})
        if score >= best or settings.checkpoint == "last":
            progress.kept_epoch = epoch + 1
            state = classifier.state_dict()
            progress.kept_weights = {name: t.to("cpu", copy=True) for name, t in state.items()}
        left = settings.epochs - epoch - 1
        if step.rank == 0 and (schedule.is_due() or not left):
            with schedule.saving():
                save_checkpoint(checkpoint, classifier, step.optimiser, progress)

        if (now := time.monotonic()) - last_line > SECONDS_BETWEEN_LINES or not left:
            last_line = now
            log.info(
                "%s: epoch %d/%d, loss %.3f, validation macro-F1 %.3f, %.0f s to go",
                *(title, epoch + 1, settings.epochs, loss, score, (now - started) * left),
            )
    classifier.load_state_dict(progress.kept_weights)
    return progress


def rate_share(epochs_done: float, step: Step) -> float:
    warmup, epochs = step.settings.warmup_epochs, step.settings.epochs
    if epochs_done < warmup:
        return epochs_done / warmup
    if step.settings.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (epochs_done - warmup) / (epochs - warmup))) / 2


def epoch_batches(sampling_weight: Tensor, batch_size: int) -> Tensor:
    """An epoch's rows. The last batch is filled up from the first, so that all have one shape."""
    count = math.ceil(len(sampling_weight) / batch_size) * batch_size
    if sampling_weight.min() < sampling_weight.max():
        return torch.multinomial(sampling_weight, count, replacement=True).view(-1, batch_size)
    return torch.randperm(len(sampling_weight)).repeat(2)[:count].view(-1, batch_size)
