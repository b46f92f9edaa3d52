import platform
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
import torch.nn.functional as F
from helpers import CNN, LFPF, SARNET
from steps import SHAPE, make_step
from torch.utils._python_dispatch import TorchDispatchMode

from sarship.memory import reusing_freed_memory
from sarship.training import augment, checkpoint, footprint, loop
from sarship.training.data import size_hiding
from sarship.training.fit import temperature
from sarship.training.loop import epoch_batches
from sarship.training.step import focal_loss
from sarship_models.errors import SarshipError


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.calls.append((str(function), [a.shape for a in args if isinstance(a, torch.Tensor)]))
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("fields", [CNN, CNN | {"augment": "paper", "loss": "focal"}, LFPF, SARNET])
def test_a_step_has_what_a_cuda_graph_needs(fields):
    """The same operations on the same shapes each time, and no value passed through the host."""
    step = make_step(fields, bf16=True)
    step(torch.arange(4), 1.0)
    recordings = []
    for rows in torch.arange(8).view(2, 4):
        step.rows.copy_(rows)
        with Recorder() as recorder:
            step.run()
        recordings.append(recorder.calls)
    assert recordings[0] == recordings[1]
    through_host = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "lift_fresh")
    assert [name for name, _ in recordings[0] if any(op in name for op in through_host)] == []


def test_losses():
    logits, labels, weights = torch.randn(9, 3), torch.arange(9) % 3, torch.rand(9)
    right = logits.softmax(1)[range(9), labels]
    focal = (-weights * (1 - right) ** 2 * right.log()).mean()
    assert focal_loss(logits, labels, weights, 2).item() == pytest.approx(focal.item(), rel=1e-5)
    assert focal_loss(logits, labels, torch.ones(9), 0).item() == pytest.approx(
        F.cross_entropy(logits, labels).item()
    )


def test_ground_augmentation_moves_a_ship_without_resizing_or_blurring_it():
    torch.manual_seed(0)
    images = torch.full((64, 2, 32, 32), -20.0)
    images[:, :, 12:15, 10:20] = 10
    moved = augment.keep_ground_scale(images, SHAPE)
    assert set((moved > 0).sum(dim=(2, 3)).flatten().tolist()) == {30}
    assert torch.equal(moved[:, 0], moved[:, 1])
    assert len((moved > 0).unique(dim=0)) > 20


def test_a_chip_never_loses_its_only_polarisation():
    torch.manual_seed(0)
    images = torch.ones(2000, 2, 2, 2)
    images[:1000, 1] = torch.nan
    missing = augment.hide_polarisation(images, 0.4)[:, :, 0, 0].isnan()
    assert not missing.all(dim=1).any()
    assert missing[1000:].float().mean(dim=0).tolist() == pytest.approx([0.1, 0.3], abs=0.04)


def test_every_class_lacks_its_size_equally_often():
    lengths = [np.nan] * 65 + [30] * 35 + [np.nan] * 3 + [200] * 97
    chips = pd.DataFrame(
        {"task_class": ["fishing"] * 100 + ["cargo"] * 100, "length_m": lengths, "width_m": 8}
    )
    cargo, fishing = size_hiding(chips, ["cargo", "fishing"], 0.3).tolist()
    assert 0.97 * (1 - cargo) == pytest.approx(0.35 * (1 - fishing)) == pytest.approx(0.35)
    assert size_hiding(chips.assign(length_m=np.nan), ["cargo", "fishing"], 0.3) is None


def test_an_epoch_sees_every_chip_or_follows_the_sampler():
    torch.manual_seed(0)
    assert set(epoch_batches(torch.ones(10), 4).flatten().tolist()) == set(range(10))
    sampling_weight = torch.tensor([1 / 900] * 900 + [1 / 100] * 100)
    assert (epoch_batches(sampling_weight, 10) >= 900).float().mean() == pytest.approx(
        0.5, abs=0.06
    )


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(3000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert temperature(4 * logits, labels) == pytest.approx(4, rel=0.1)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tunes glibc")
def test_memory_that_training_reuses_is_returned_after_it():
    def resident_mb():
        return psutil.Process().memory_info().rss / 2**20

    with reusing_freed_memory():
        torch.ones(100 * 2**20)
        held_mb = resident_mb()
    assert resident_mb() < held_mb - 300


def test_a_batch_in_parts_gives_the_whole_batchs_gradients(monkeypatch):
    network = LFPF["network"] | {
        "backbone_args": LFPF["network"]["backbone_args"] | {"drop_path_rate": 0}
    }
    results = []
    for limit in (footprint.MAX_ACTIVATION_BYTES, 1):
        monkeypatch.setattr(footprint, "MAX_ACTIVATION_BYTES", limit)
        torch.manual_seed(0)
        (step := make_step(LFPF | {"network": network}, bf16=False)).prepare(1, "lfpf")
        step(torch.arange(4), 0.0)
        gradients = [each.grad for each in step.classifier.parameters() if each.grad is not None]
        results.append((step.chips_at_once, step.loss_sum, gradients))
    assert (results[0][0], results[1][0]) == (4, 1)
    torch.testing.assert_close(results[0][1:], results[1][1:], atol=1e-5, rtol=1e-3)
    (with_batch_statistics := make_step(CNN, bf16=False)).prepare(1, "cnn")
    assert with_batch_statistics.chips_at_once == 4


def test_too_little_memory_is_said_before_training(monkeypatch):
    monkeypatch.setattr(footprint, "COPIES_OF_WEIGHTS", 10**9)
    with pytest.raises(SarshipError, match=r"cnn needs at least [\d.]+ GB more memory"):
        make_step(CNN, bf16=False).prepare(1, "cnn")


@pytest.mark.parametrize(("save_s", "saved"), [(0.2, list(range(1, 13))), (1.0, [1, 6, 11, 12])])
def test_a_slow_checkpoint_is_saved_less_often(save_s, saved, monkeypatch, tmp_path):
    """Each epoch takes two seconds by this clock."""
    step, clock, epochs = make_step(CNN | {"epochs": 12}), SimpleNamespace(now=0.0), []

    def save(path, model, optimiser, progress):
        epochs.append(len(progress.curves))
        clock.now += save_s

    def score(labels, logits):
        clock.now += 2
        return 0.5

    monkeypatch.setattr(checkpoint, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(loop, "save_checkpoint", save)
    monkeypatch.setattr(loop, "mean_macro_f1", score)
    loop.run_epochs(step, step.train, tmp_path / "checkpoint", "cnn")
    assert epochs == saved
