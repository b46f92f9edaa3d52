"""A training step on random data, in a module that a spawned process can import."""

import os
import signal

import torch

from sarship.settings.schema import Model
from sarship.training.data import SplitTensors
from sarship.training.step import Step
from sarship_models.classifier import Classifier
from sarship_models.preprocessing import Preprocessing

SHAPE = Preprocessing("calibrated", 32, 10)


def make_step(fields, device="cpu", bf16=False, kind=Step):
    torch.manual_seed(0)
    settings = Model.model_validate(fields | {"batch_size": 4})
    tensors = torch.randn(8, 2, 32, 32), torch.randn(8, 16), torch.arange(8) % 3, torch.rand(8)
    train = SplitTensors(*(t.to(device) for t in tensors), torch.ones(8))
    classifier = Classifier(settings.network, 3, 32, 16).to(device)
    return kind(classifier, train, settings, SHAPE, torch.zeros(3), bf16)


def gradients_of_a_step(fields):
    step = make_step(fields)
    step(torch.arange(4), 1.0)
    return torch.cat([p.grad.flatten() for p in step.classifier.parameters()])


def fail_in(failing_rank, killed):
    if torch.distributed.get_rank() == failing_rank:
        if killed:
            os.kill(os.getpid(), signal.SIGKILL)
        raise MemoryError("the batch does not fit")
    torch.distributed.all_reduce(torch.zeros(1))
