"""What can be known of the GPU's code without a GPU."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import timm
import torch
from helpers import CNN
from steps import make_step

from sarship.settings.schema import Compute, Model
from sarship.training import device
from sarship.training.graph_step import GraphStep
from sarship.training.step import Step
from sarship_models.errors import SarshipError
from sarship_models.gpu.mobilevit import TokenBlock
from sarship_models.networks.separable import with_separable_blocks

ROOT = Path(__file__).parents[2]
SWIN_IN_TRITONS_INTERPRETER = """
import timm, torch
from sarship_models.gpu.swin import WindowBlock
swin = timm.models.SwinTransformer(img_size=56, embed_dim=32, num_heads=[2] * 4)
block, maps = swin.layers[0].blocks[1].eval(), torch.randn(2, 14, 14, 32, requires_grad=True)
block.attn.relative_position_bias_table.data.normal_()
assert any(block.shift_size) and WindowBlock.fits(block)
answers = [each(maps) for each in (block, WindowBlock(block))]
slopes = [torch.autograd.grad(a.square().sum(), [maps, *block.parameters()]) for a in answers]
torch.testing.assert_close(*answers)
torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-3)
"""


@pytest.mark.parametrize("side", [8, 7])
def test_the_token_block_gives_timms_answers_and_gradients(side):
    backbone = with_separable_blocks(timm.create_model("mobilevitv2_050"))
    block = backbone.stages[2][1]
    maps = torch.randn(2, 128, side, side, requires_grad=True)
    assert TokenBlock.fits(block)
    answers = [each(maps) for each in (block, TokenBlock(block))]
    toward = torch.randn_like(answers[0])
    slopes = [torch.autograd.grad(each, [maps, *block.parameters()], toward) for each in answers]
    torch.testing.assert_close(*answers, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-3)


def test_the_window_block_gives_timms_answers_and_gradients():
    pytest.importorskip("triton")
    command = [sys.executable, "-c", SWIN_IN_TRITONS_INTERPRETER]
    subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_graph_that_cannot_be_captured_leaves_training_as_it_was(caplog):
    steps = make_step(CNN, kind=GraphStep), make_step(CNN, kind=Step)
    for step in steps:
        torch.manual_seed(0)
        step(torch.arange(4), 1.0)  # as if resumed, with the optimiser's state
        step.prepare(10, "ships/cnn")
        torch.manual_seed(1)
        step(torch.arange(4, 8), 1.0)
    (line,) = caplog.messages
    assert line.startswith("ships/cnn: using the eager step,")
    torch.testing.assert_close(*(each.classifier.state_dict() for each in steps), rtol=0, atol=0)


@pytest.mark.slow
def test_the_check_of_a_gpu_host_runs():
    command = [sys.executable, ROOT / "benchmarks/gpu_check.py", "--cpu"]
    table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert table.count("| yes |") == 2


@pytest.fixture
def fresh():
    caches = device.gpu_problem, device._has_usable_gpu
    [each.cache_clear() for each in caches]
    yield
    [each.cache_clear() for each in caches]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("fault", ["none", "old driver", "no kernel"])
def test_a_gpu_that_cannot_be_used_is_named(fault, fresh, monkeypatch, caplog):
    def is_available():
        if fault == "old driver":
            warnings.warn("The NVIDIA driver is too old. Update it.", stacklevel=1)
        return fault == "no kernel"

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert device.choose_device(Compute()).type == "cpu"
    assert ("GPU cannot be used" in caplog.text) == (fault != "none")
    assert ("driver is too old." in caplog.text) == (fault == "old driver")
    with pytest.raises(SarshipError, match=r"no usable GPU.*driver 580"):
        device.choose_device(Compute(device="cuda"))


@pytest.mark.parametrize(
    ("settings", "batch", "processes", "bf16"),
    [
        ({}, 16, 1, True),
        ({}, 256, 4, True),
        ({"processes": 4}, 16, 4, False),
        ({"cuda_graph": False}, 16, 4, False),
    ],
)
def test_four_gpus_never_get_eager_bf16_on_a_small_batch(
    settings, batch, processes, bf16, monkeypatch
):
    monkeypatch.setattr(device, "_has_usable_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    compute, model = Compute(**settings), Model(network={"family": "sarnet"}, batch_size=batch)
    assert device.process_count(compute, batch) == processes
    assert device.uses_bf16(compute, model, torch.device("cuda"), processes) == bf16
