import re

import numpy as np
import pytest
import timm
import torch
from helpers import (
    CNN,
    LFPF,
    call,
    editing,
    make_project,
    run_data_stages,
    run_stages,
    shell,
    write_chips,
)
from speed.stock import stirred

from sarship.dataset.split import read_split
from sarship.settings.file import read_params
from sarship.settings.schema import Model
from sarship.store.chips import read_chips
from sarship.training import export
from sarship.training.train import train
from sarship_models import predictor
from sarship_models.export import Export
from sarship_models.graph import Graph, _Compiled, has_bf16
from sarship_models.networks.separable import with_separable_blocks
from sarship_models.networks.tuning import tuned
from sarship_models.predictor import Predictor


def chips_of(project):
    return list(read_chips(project.store, read_split(project.split("sentinel1"))))


def test_the_graph_answers_as_torch_does_in_any_batch(promoted_original, monkeypatch):
    folder, chips = promoted_original.model("sentinel1", "sarnet"), chips_of(promoted_original)
    assert Export.read(folder).agreement == 1
    served, exact = Predictor.load(folder), Predictor.load(folder, "cpu").predict(chips)
    monkeypatch.setattr(predictor, "CHUNK", 23)
    for count in (1, 7, 17, len(chips)):
        answers = served.predict(chips[:count])
        assert np.allclose(answers.with_size, exact.with_size[:count], atol=1e-4)
        assert np.allclose(answers.ood_score, exact.ood_score[:count], atol=1e-2)


@pytest.mark.skipif(not has_bf16(), reason="needs a CPU with bf16")
def test_only_close_calls_are_answered_again_in_fp32(promoted_original):
    folder = promoted_original.model("sentinel1", "sarnet")
    images = Predictor.load(folder).manifest.preprocessing(chips_of(promoted_original))

    def logits(floats, close_call=0):
        graph = Graph(folder, Export(int8=False, floats=floats, close_call=close_call))
        return graph.infer(images, np.zeros((len(images), 1), np.float32))[1][0]

    exact, rounded = logits("f32"), logits("bf16")
    leads = np.diff(np.sort(rounded)[:, -2:])
    mended = logits("bf16", close_call := float(np.median(leads)))
    assert np.abs(exact - rounded).max() > 1e-3
    assert np.allclose(mended, np.where(leads < close_call, exact, rounded), atol=1e-5)


@pytest.fixture
def rounding(tmp_path, monkeypatch):
    """A project whose small network is treated as a large one."""
    monkeypatch.setattr(export, "MIN_QUANTISED_PX", 32)
    project = make_project(tmp_path, chips=0, models={"cnn": CNN})
    with editing(write_chips(project.data / "chips/first", 300) / "labels.csv") as table:
        del table["length_m"], table["width_m"]
    return project


@pytest.mark.slow
def test_int8_is_served_where_it_passes_and_is_faster(rounding, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(export, "MAX_DISAGREEMENT", 0.1)
    monkeypatch.setattr(export, "MAX_MACRO_F1_LOSS", 0.1)
    assert run_stages(rounding)["sentinel1"].champion == 1
    assert "int8 on OpenVINO" in call(rounding, "registry", "show")
    folder, chips = rounding.model("sentinel1", "cnn"), chips_of(rounding)
    exact, answers = Predictor.load(folder, "cpu").predict(chips).with_size, {}
    for faster in ("graph.int8.xml", "graph.xml"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / faster))
        monkeypatch.setattr(
            _Compiled, "seconds_a_chip", lambda own, name=faster: own.file.name != name
        )
        answers[faster] = Predictor.load(folder).predict(chips).with_size
        monkeypatch.setattr(_Compiled, "seconds_a_chip", None)  # it is timed only once
        assert Predictor.load(folder).engine.first.file.name == faster
    assert np.abs(answers["graph.int8.xml"] - exact).max() > 1e-3
    assert has_bf16() or np.allclose(answers["graph.xml"], exact, atol=1e-4)
    assert all(
        (each.argmax(axis=1) == exact.argmax(axis=1)).mean() > 0.9 for each in answers.values()
    )


@pytest.mark.slow
def test_a_form_that_answers_otherwise_is_not_served(rounding, monkeypatch, caplog):
    def of_other_weights(graph, inputs):
        other = export.Classifier(read_params(rounding.params).models["cnn"].network, 3, 32, 1)
        return export.to_graph(other, *inputs[0], any_batch=True)

    monkeypatch.setattr(export, "to_int8", of_other_weights)
    run_data_stages(rounding)
    train(rounding, read_params(rounding.params), "sentinel1", "cnn")
    form = Export.read(rounding.model("sentinel1", "cnn"))
    assert "not served as int8" in caplog.text
    assert not form.int8 and form.agreement >= 0.99 and form.macro_f1_loss <= 0.003


def test_a_network_that_cannot_be_converted_stays_with_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "to_graph", lambda *_, **__: 1 / 0)
    assert run_stages(project := make_project(tmp_path))["sentinel1"].champion == 1
    assert "fp32 on torch" in call(project, "registry", "show")


def test_a_tuned_backbone_gives_timms_answers_and_gradients():
    torch.manual_seed(0)
    network = timm.create_model("mobilevitv2_050").double()
    images = torch.randn(2, 3, 64, 64).double()
    names, results = list(network.state_dict()), []
    for _ in range(2):
        answers = network(images)
        results.append(
            [answers, *torch.autograd.grad(answers.square().sum(), list(network.parameters()))]
        )
        tuned(with_separable_blocks(network))
    assert "SeparableBlock" in repr(network) and "StridedDepthwise" in repr(network)
    assert list(network.state_dict()) == names
    assert all(torch.allclose(a, b, atol=1e-8) for a, b in zip(*results, strict=True))


def test_openvino_loads_without_its_telemetry(tmp_path):
    code = "import sys, sarship_models.graph; print(*(m for m in sys.modules if 'telemetry.' in m))"
    assert shell(tmp_path, "python", "-c", code).stdout == "\n"


@pytest.mark.parametrize("heads", [2, 4])
def test_a_swin_is_served_as_it_was_trained(tmp_path, heads):
    """Its last windows have four pixels."""
    shape = {"embed_dim": 8, "depths": [1, 1, 1], "num_heads": [1, 2, heads]}
    network = LFPF["network"] | {"backbone_args": shape, "sizes": "none"}
    project = make_project(tmp_path, chips=100, models={"lfpf": LFPF | {"network": network}})
    run_data_stages(project)
    train(project, read_params(project.params), "sentinel1", "lfpf")
    folder, chips = project.model("sentinel1", "lfpf"), chips_of(project)
    served, exact = (Predictor.load(folder, device).predict(chips) for device in (None, "cpu"))
    assert np.allclose(served.with_size, exact.with_size, atol=1e-5)
    assert bool(Export.read(folder)) == (heads == 2)


@pytest.mark.parametrize(
    ("network", "floats", "rounded"),
    [
        (
            {"family": "dpss", "backbone": "mobilevitv2_050", "branches": "co_pol"},
            {"stem": 1, "stages.0": 2, "head": 1},
            "stages.2.1",
        ),
        (LFPF["network"], {"front_ends": 1, "swins.pauli.0": 1, "reduction": 4}, "mlp"),
    ],
)
def test_the_layers_that_int8_leaves_alone_are_found_in_the_graph(network, floats, rounded):
    options = Model(network=network | {"pretrained": False, "input_px": 64}).network
    classifier = stirred(export.Classifier(options, 3, 32, 8))
    inputs = np.zeros((1, 2, 32, 32), np.float32), np.ones((1, 8), np.float32)
    operations = export.to_graph(classifier, *inputs, any_batch=False).get_ordered_ops()
    names = [o.friendly_name for o in operations if o.get_type_name() in ("Convolution", "MatMul")]
    kept = [name for name in names if re.match(export.FLOAT_LAYERS[0], name)]
    assert {layer: sum(layer in name for name in kept) for layer in floats} == floats
    assert any(rounded in name for name in names) and not any(rounded in name for name in kept)
