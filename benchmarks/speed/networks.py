"""The two published networks at full size. Times are for one chip.

Rivals get tensors that are ready on the device, and no BERT. Ours starts from stored chips.
"""

import os
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from sarship.settings.schema import Compute
from sarship.training.export import save_graph, to_graph, to_int8
from sarship.training.fit import preprocessing_for
from sarship.training.timing import random_step, seconds_a_step
from sarship_models.chip import Chip
from sarship_models.classifier import Classifier
from sarship_models.export import Export
from sarship_models.graph import Graph, has_bf16, openvino
from sarship_models.manifest import Manifest
from sarship_models.ood import OodDetector
from sarship_models.predictor import Predictor
from speed import Row, median_seconds, stock
from speed.stock import MODELS, TASK, TITLES, plain, stirred


def training(scratch, large):
    for name, title in TITLES.items():
        batch = MODELS[name].batch_size
        ours = seconds_a_step(random_step(TASK, MODELS[name], Compute(device="cpu")), steps=6)
        theirs = plain_step_seconds(name, batch)
        yield Row(f"CPU training, {title}", "eager fp32", theirs / batch, ours / batch, "3")


@cache
def plain_step_seconds(name, batch):
    return median_seconds(stock.training_step(name, batch, "cpu"))


def eager_seconds(name, batch):
    return median_seconds(stock.prediction(name, batch, "cpu")) / batch


def prediction(scratch, large):
    for name, title in TITLES.items():
        exports = _our_exports(name, scratch / name)
        rivals = _plain_exports(name, scratch / f"{name}.onnx")
        for count, many in ((1, "one chip"), (8, "batches")):
            eager = eager_seconds(name, count)
            rival, best = min(rivals(count), key=lambda each: each[1])
            for export, predictor in exports.items():
                work, ours = f"CPU, {title} as {export}, {many}", _our_seconds(predictor, count)
                yield Row(work, "eager", eager, ours, "5")
                yield Row(work, rival, best, ours, "2")


def _chips(count):
    pixels = np.random.default_rng(0).gamma(4, 0.01, (count, 2, 64, 64)).astype(np.float32)
    return [Chip(*bands, "calibrated", (10, 10)) for bands in pixels]


def _our_seconds(predictor, count):
    chips = _chips(count)
    return median_seconds(lambda: predictor.predict(chips)) / count


def _our_exports(name, folder):
    options, shape = MODELS[name].network.untrained(), preprocessing_for(TASK, MODELS[name])
    classifier = stirred(Classifier(options, 6, shape.size_px, 768)).eval()
    images, sizes = shape(_chips(4)), np.ones((4, 768), np.float32)
    facts = {"classes": list(TASK.classes), "sensor": TASK.sensor, "simulated": True}
    facts |= {"size_width": 768, "uses_size": False, "temperatures": (1, 1)}
    manifest = Manifest(preprocessing=shape, network=options, **facts)
    ood_detector = OodDetector.fit(images, classifier.infer(images, sizes)[0], np.arange(4) < 3)
    exact, exports = Predictor(manifest, classifier, ood_detector, None, None), {}
    graph = to_graph(classifier, images[:1], sizes[:1], any_batch=False)
    floats = "bf16" if has_bf16() else "f32"
    for export, each in (("int8", to_int8(graph, [(images[:1], sizes[:1])])), (floats, graph)):
        (folder / export).mkdir(parents=True)
        save_graph(each, folder / export)
        engine = Graph(folder / export, Export(int8=export == "int8", floats=floats))
        exports[export] = replace(exact, engine=engine)
    return exports


def _plain_exports(name, path):
    """Each runtime with its defaults, which for OpenVINO means bf16 where the CPU has it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    network, inputs = plain(name, 2)
    names = ["images", "sizes"]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        axes = {each: {0: "chips"} for each in names}
        torch.onnx.export(
            network.eval(), tuple(inputs), path, input_names=names, dynamic_axes=axes, dynamo=False
        )
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

    def timings(count):
        feed = {
            each.name: np.random.default_rng(0).random((count, *each.shape[1:]), np.float32)
            for each in session.get_inputs()
        }
        yield "ONNX Runtime", median_seconds(lambda: session.run(None, feed)) / count
        graph = openvino.Core().read_model(path)
        graph.reshape({key: list(value.shape) for key, value in feed.items()})
        compiled = openvino.Core().compile_model(graph, "CPU")
        yield "OpenVINO", median_seconds(lambda: compiled(feed)) / count

    return timings
