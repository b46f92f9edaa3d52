"""Exports a network to OpenVINO, in the fastest precision that answers as it does in torch.

The test split is never read.
"""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.scores import mean_macro_f1
from sarship.store.chips import read_chips
from sarship_models.chip import Chip
from sarship_models.classifier import Classifier
from sarship_models.export import EXPORT_FILE, GRAPH, INT8_GRAPH, Export
from sarship_models.graph import Graph, has_bf16, openvino
from sarship_models.predictor import Predictor
from sarship_models.size_encoder import encode_sizes

log = logging.getLogger(__name__)
MAX_DISAGREEMENT = 0.01
MAX_MACRO_F1_LOSS = 0.003
# A backbone that sees fewer pixels takes about a millisecond anyway, as sarnet does.
MIN_QUANTISED_PX = 128
SMALL_BATCH = 16
CHECKED_CHIPS = 1000
CALIBRATION_CHIPS = 64
# In int8 these save little time, and make most of the error.
FLOAT_LAYERS = [r".*\.(front_ends|stem|stages\.0|swins\.\w+\.0|reduction|fusion|head)\b.*"]
FLOAT_OPERATIONS = [
    "ScaledDotProductAttention",
    "GroupConvolution",
    "Multiply",
    "Add",
    "Interpolate",
]
MIRRORS = ((), (0,), (1,), (0, 1))


class Answering(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, images: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        return self.classifier.answer(images, sizes)


def export_model(
    exact: Predictor, chips: pd.DataFrame, store: Path, folder: Path, title: str
) -> None:
    """Tries int8, and then bf16 and fp32 until one passes. If none does, torch serves the model."""
    checked, labels = _checked_chips(exact, chips[chips["split"] == "validation"], store)
    reference = _answers(exact, checked)
    passed = []
    for export in _exports(exact, chips[chips["split"] == "train"], store, folder):
        answers = _answers(replace(exact, engine=Graph(folder, export)), checked)
        differ = int((answers.argmax(axis=2) != reference.argmax(axis=2)).sum(axis=1).max())
        export.answers, export.agreement = len(checked), 1 - differ / len(checked)
        export.macro_f1_loss = mean_macro_f1(labels, reference) - mean_macro_f1(labels, answers)
        # One more is counted against int8 and bf16, so that few chips cannot pass them by luck.
        counted = differ + (export.int8 or export.floats != "f32")
        if counted <= MAX_DISAGREEMENT * len(checked) and export.macro_f1_loss <= MAX_MACRO_F1_LOSS:
            passed.append(export)
            if not export.int8:
                break
        else:
            log.info("%s: not served as %s.", title, export)
    kept = {Path(export.file).stem for export in passed}
    for file in folder.glob("graph.*"):
        if file.stem not in kept:
            file.unlink()
    if passed:
        passed[0].alternative = next(iter(passed[1:]), None)
        (folder / EXPORT_FILE).write_text(passed[0].model_dump_json(indent=2), "utf-8")


def _checked_chips(
    exact: Predictor, validation: pd.DataFrame, store: Path
) -> tuple[list[Chip], np.ndarray]:
    """Mirrored too, where they are few."""
    labels = class_numbers(validation, exact.manifest.classes)
    pairs = zip(read_chips(store, validation.head(CHECKED_CHIPS)), labels, strict=False)
    usable = [(chip, label) for chip, label in pairs if not exact.manifest.refusal(chip)]
    usable = [(_mirrored(c, axes), label) for axes in MIRRORS for c, label in usable][
        :CHECKED_CHIPS
    ]
    return [chip for chip, _ in usable], np.array([label for _, label in usable])


def _mirrored(chip: Chip, axes: tuple[int, ...]) -> Chip:
    co_pol, cross_pol = (
        b if b is None else np.flip(b, axes) for b in (chip.co_pol, chip.cross_pol)
    )
    return replace(chip, co_pol=co_pol, cross_pol=cross_pol)


def _answers(predictor: Predictor, chips: list[Chip]) -> np.ndarray:
    prediction = predictor.predict(chips)
    return np.stack([prediction.with_size, prediction.without_size])


def _exports(exact: Predictor, train: pd.DataFrame, store: Path, folder: Path) -> Iterator[Export]:
    """Each export, with its graph in the folder."""
    some, classifier = train.head(CALIBRATION_CHIPS), Classifier.load(folder)
    images = exact.manifest.preprocessing(read_chips(store, some))
    sizes = encode_sizes(sizes_m(some), exact.size_encoder, exact.manifest.size_width)
    inputs = list(zip(images[:, None], sizes[:, None], strict=True))
    is_large = (exact.manifest.network.resized_px or 0) >= MIN_QUANTISED_PX
    if any(map(_is_misread, classifier.modules())):
        log.warning("OpenVINO computes this network's attention wrongly, so torch will serve it.")
        return
    try:
        graph = to_graph(classifier, *inputs[0], any_batch=not is_large)
    except Exception as error:  # exporting and converting each raise their own
        log.warning("OpenVINO cannot take this network, so torch will serve it: %.200s", error)
        return
    if is_large:
        save_graph(to_int8(graph, inputs), folder, INT8_GRAPH)
        yield Export(int8=True, floats="bf16" if has_bf16() else "f32", file=INT8_GRAPH)
    save_graph(graph, folder)
    if is_large and has_bf16():
        export = Export(int8=False, floats="bf16")
        errors = (
            Graph(folder, export).infer(images, sizes)[1] - exact.engine.infer(images, sizes)[1]
        )
        # The most that bf16 moved one class against another.
        export.close_call = float(np.ptp(errors, axis=2).max())
        yield export
    yield Export(int8=False, floats="f32", batch=1 if is_large else SMALL_BATCH)


def _is_misread(module: nn.Module) -> bool:
    """OpenVINO 2026.5 mixes up the axes of a Swin window that has as many pixels as heads."""
    return getattr(module, "window_area", None) == getattr(module, "num_heads", 0)


def save_graph(graph: Any, folder: Path, file: str = GRAPH) -> None:
    openvino.save_model(graph, folder / file, compress_to_fp16=False)


def to_graph(classifier: Classifier, image: np.ndarray, size: np.ndarray, any_batch: bool) -> Any:
    # torch.export would take a batch size of one for a constant.
    chips = 2 if any_batch else 1
    example = tuple(torch.from_numpy(each.repeat(chips, axis=0)) for each in (image, size))
    batch = [{0: torch.export.Dim.DYNAMIC}] * 2 if any_batch else None
    shapes = [[-1 if any_batch else 1, *each.shape[1:]] for each in example]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(Answering(classifier).eval(), example, dynamic_shapes=batch)
        graph = openvino.convert_model(program, input=list(map(openvino.PartialShape, shapes)))
    _name_by_layer(graph, program)
    return graph


def _name_by_layer(graph: Any, program: torch.export.ExportedProgram) -> None:
    """Prefixes each convolution and matrix product with its module's path, for `FLOAT_LAYERS`."""
    layers = {
        node.name: [*stack.values()][-1][0]
        for node in program.graph.nodes
        if (stack := node.meta.get("nn_module_stack"))
    }
    for operation in reversed(graph.get_ordered_ops()):
        name = operation.friendly_name
        layer = layers.get(name.partition("/")[0])
        if layer is None and (readers := operation.output(0).get_target_inputs()):
            # A convolution with its batch norm folded in has lost its name. The next has not.
            layer = layers[min(each.get_node().friendly_name for each in readers)]
        layers[name] = layer or ""
    for operation in graph.get_ordered_ops():
        if operation.get_type_name() in ("Convolution", "MatMul"):
            operation.friendly_name = f"{layers[operation.friendly_name]}/{operation.friendly_name}"


def to_int8(graph: Any, inputs: list[tuple[np.ndarray, np.ndarray]]) -> Any:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    import nncf

    nncf.disable_logging()
    # Its progress bars would go to standard output.
    with redirect_stdout(sys.stderr):
        return nncf.quantize(
            graph,
            nncf.Dataset(inputs),
            subset_size=len(inputs),
            model_type=nncf.ModelType.TRANSFORMER,
            ignored_scope=nncf.Scope(patterns=FLOAT_LAYERS, types=FLOAT_OPERATIONS, validate=False),
        )
