"""How long some trials will take, from a few timed steps of each kind of network."""

import math
import time

import torch

from sarship.memory import reusing_freed_memory
from sarship.settings.schema import Compute, Model, Task
from sarship.study.trials import Trial
from sarship.training.data import SplitTensors
from sarship.training.device import choose_device, uses_bf16
from sarship.training.fit import preprocessing_for
from sarship.training.step import Step
from sarship_models.classifier import Classifier

# Scoring a chip, as a share of training on it.
SCORING_SHARE = 0.35
SECONDS_BESIDE_TRAINING = 1.5


def estimate_seconds(trials: list[Trial]) -> float:
    paces: dict[object, float] = {}
    total = 0.0
    for trial in trials:
        task, model = trial.params.tasks[trial.row.data], trial.plan.settings
        size_px = preprocessing_for(task, model).size_px
        kind = model.network.describe(), len(model.network.polarisations), size_px, model.batch_size
        if kind not in paces:
            paces[kind] = seconds_a_step(task, model, trial.params.compute)
        splits = trial.plan.chips["split"].value_counts()
        steps = math.ceil(splits["train"] / model.batch_size)
        steps += SCORING_SHARE * splits["validation"] / model.batch_size
        total += model.epochs * steps * paces[kind] + SECONDS_BESIDE_TRAINING
    return total


@reusing_freed_memory()
def seconds_a_step(task: Task, model: Model, compute: Compute, steps: int = 3) -> float:
    device, shape, count = choose_device(compute), preprocessing_for(task, model), model.batch_size
    classifier = Classifier(model.network.untrained(), 2, shape.size_px, 1)
    classifier.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rows, ones = torch.arange(count, device=device), torch.ones(count, device=device)
    images = torch.rand(count, 2, shape.size_px, shape.size_px, device=device)
    train = SplitTensors(images, ones[:, None], rows % 2, ones, ones)
    bf16 = uses_bf16(compute, model, device)
    step = Step(classifier, train, model, shape, torch.zeros(2), bf16, compute.cuda_graph)
    seconds = []
    for _ in range(steps):
        started = time.perf_counter()
        step(rows, 0.0)
        step.loss_sum.item()  # waits for a GPU
        seconds.append(time.perf_counter() - started)
    return min(seconds)
