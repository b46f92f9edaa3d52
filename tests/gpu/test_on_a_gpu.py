"""These need a GPU, and no more packages than `make gpu-check` does: run them with --noconftest."""

import numpy as np
import pytest
import torch
from steps import make_step

from sarship.training import graph_step
from sarship.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from sarship.training.graph_step import GraphStep
from sarship.training.step import Step
from sarship_models.gpu import engine
from sarship_models.gpu.twin import twin_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SWIN = {"embed_dim": 32, "depths": [2, 2, 2], "num_heads": [1, 2, 4]}
NETWORKS = {
    "sarnet": {"family": "sarnet", "width": 8},
    "dpss": {"family": "dpss", "backbone": "mobilevitv2_050", "pretrained": False, "input_px": 128},
    "lfpf": {"family": "lfpf", "backbone_args": SWIN, "pretrained": False, "input_px": 112},
}
LONG = 10**7


def step_of(name, kind=GraphStep):
    return make_step({"network": NETWORKS[name], "learning_rate": 3e-4}, "cuda", True, kind)


def losses(step, seed=1):
    torch.manual_seed(seed)
    step.loss_sum.zero_()
    for i in range(12):
        step(torch.arange(4, device="cuda") + 4 * (i % 2), 1 - i / 12)
    return step.loss_sum.item()


def weights(step):
    return {name: tensor.clone() for name, tensor in step.classifier.state_dict().items()}


@pytest.mark.parametrize(
    ("name", "steps", "form"),
    [(name, 10, "graph") for name in NETWORKS]
    + [("dpss", LONG, "compiled graph"), ("lfpf", LONG, "compiled graph")],
)
def test_the_fast_step_learns_as_the_eager_one_does(name, steps, form):
    fast, eager = step_of(name), step_of(name, Step)
    start = weights(fast)
    fast.prepare(steps, name)
    assert fast.form == form
    torch.testing.assert_close(weights(fast), start, rtol=0, atol=0)
    assert losses(fast) == pytest.approx(losses(eager), rel=0.05)
    moves = [
        torch.cat([(p - start[key]).flatten() for key, p in step.classifier.named_parameters()])
        for step in (fast, eager)
    ]
    assert torch.cosine_similarity(*moves, dim=0) > 0.7


def test_a_resumed_run_goes_on_as_the_unbroken_one_does(tmp_path):
    unbroken, resumed = step_of("lfpf"), step_of("lfpf")
    unbroken.prepare(10, "")
    losses(unbroken)
    progress = Progress([], 1, weights(unbroken))
    save_checkpoint(tmp_path / "file", unbroken.classifier, unbroken.optimiser, progress)
    load_checkpoint(tmp_path / "file", resumed.classifier, resumed.optimiser)
    resumed.prepare(10, "")
    states = [each.optimiser.state_dict()["state"] for each in (resumed, unbroken)]
    torch.testing.assert_close(*states, rtol=0, atol=0)
    assert losses(resumed, 2) == pytest.approx(losses(unbroken, 2), rel=0.02)


FAULTS = {
    "its gradients differ": lambda logits: 3 * logits - 2 * logits.detach(),
    "its loss is nan": lambda logits: logits * torch.nan,
    "capture": lambda logits: logits + 0 * logits.sum().item(),
    "no faster": lambda logits: (torch.cuda._sleep(10**9), logits)[1],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_fast_step_gives_way_to_the_eager_one(fault, monkeypatch, caplog):
    def faulty(classifier):
        twin = twin_of(classifier)
        twin.register_forward_hook(lambda module, inputs, logits: FAULTS[fault](logits))
        return twin

    monkeypatch.setattr(graph_step, "twin_of", faulty)
    step, eager = step_of("lfpf"), step_of("lfpf", Step)
    step.prepare(10, "ships/lfpf")
    (line,) = caplog.messages
    assert line.startswith("ships/lfpf: using the eager step,") and fault in line
    assert losses(step) == pytest.approx(losses(eager), rel=0.05)


def test_a_failing_compiler_leaves_the_graph(monkeypatch, caplog):
    monkeypatch.setattr(graph_step, "compile_parts", lambda twin: __import__("no_triton"))
    step = step_of("lfpf")
    step.prepare(LONG, "")
    assert step.form == "graph" and len(caplog.messages) == 1
    assert losses(step) == pytest.approx(losses(step_of("lfpf", Step)), rel=0.05)


@pytest.mark.parametrize("name", ["dpss", "lfpf"])
def test_compiled_prediction_gives_the_classes_of_fp32(name):
    step = step_of(name, Step)
    losses(step)
    inputs = torch.randn(150, 2, 32, 32).numpy(), torch.randn(150, 16).numpy()
    compiled = engine.CompiledEngine(step.classifier)
    fast, exact = compiled.infer(*inputs)[1], step.classifier.infer(*inputs)[1]
    assert compiled.twin is not None
    assert (fast.argmax(2) == exact.argmax(2)).all()
    np.testing.assert_allclose(fast, exact, atol=0.02)


def test_wrong_compiled_prediction_gives_way_to_fp32(monkeypatch, caplog):
    def faulty(twin):
        twin.network.head.register_forward_hook(lambda module, inputs, logits: logits + 1)

    monkeypatch.setattr(engine, "compile_parts", faulty)
    classifier = step_of("dpss", Step).classifier
    inputs = torch.randn(5, 2, 32, 32).numpy(), torch.randn(5, 16).numpy()
    logits = engine.CompiledEngine(classifier).infer(*inputs)[1]
    np.testing.assert_array_equal(logits, classifier.infer(*inputs)[1])
    assert "Predicting in fp32" in caplog.text
