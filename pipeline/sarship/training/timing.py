"""A training step on random chips, to time this machine with."""

import time

import torch

from sarship.memory import reusing_freed_memory
from sarship.settings.schema import Compute, Model, Task
from sarship.training.data import SplitTensors
from sarship.training.device import choose_device
from sarship.training.fit import create_step, preprocessing_for
from sarship.training.step import Step
from sarship_models.classifier import Classifier


def random_step(task: Task, model: Model, compute: Compute, run_steps: int = 0) -> Step:
    """In the form that a run of `run_steps` steps would get."""
    device, shape, count = choose_device(compute), preprocessing_for(task, model), model.batch_size
    classifier = Classifier(model.network.untrained(), 2, shape.size_px, 1)
    classifier.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    labels, ones = torch.arange(count, device=device) % 2, torch.ones(count, device=device)
    images = torch.rand(count, 2, shape.size_px, shape.size_px, device=device)
    train = SplitTensors(images, ones[:, None], labels, ones, ones)
    step = create_step(classifier, train, model, shape, torch.zeros(2), compute)
    step.prepare(run_steps, model.network.family)
    return step


@reusing_freed_memory()
def seconds_a_step(step: Step, steps: int = 3) -> float:
    rows, seconds = torch.arange(len(step.rows), device=step.device), []
    for _ in range(steps):
        started = time.perf_counter()
        step(rows, 0.0)
        step.loss_sum.item()  # waits for a GPU
        seconds.append(time.perf_counter() - started)
    return min(seconds)
