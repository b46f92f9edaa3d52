"""An exported network: a graph that OpenVINO runs on a CPU, with no need of torch."""

import sys
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sarship_models.errors import reading_model
from sarship_models.export import GRAPH, Export, with_close_calls_redone

# Its telemetry has no switch, and is off where its package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

# From this many chips on, each core takes its own. Below, the cores share each chip.
MANY = 8


def has_bf16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class Graph:
    """bf16 changes only close calls, so an export may have those answered again in fp32."""

    def __init__(self, folder: Path, export: Export) -> None:
        self.exact = _Compiled(folder, "f32", export.batch)
        is_bf16 = export.floats != "f32" and has_bf16()
        self.first = _Compiled(folder, export.floats, export.batch) if is_bf16 else self.exact
        self.close_call = export.close_call if is_bf16 else 0.0

    def infer(self, images: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answers = self.first.infer(images, sizes)
        if not self.close_call:
            return answers
        return with_close_calls_redone(answers, self.close_call, self.exact.infer, images, sizes)


class _Compiled:
    """For fixed shapes, which is faster: one chip, and the export's batch. Each when first used."""

    def __init__(self, folder: Path, floats: str, batch: int) -> None:
        self.folder, self.floats, self.batch = folder, floats, batch
        self._lock = threading.Lock()

    def infer(self, images: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, answers = len(images), {}

        def keep(request: Any, first: int) -> None:
            answers[first] = [each.data.copy() for each in request.output_tensors]

        with self._lock:
            if count < MANY:
                for row in range(count):
                    self._request.infer([images[[row]], sizes[[row]]], share_outputs=True)
                    keep(self._request, row)
            else:
                self._queue.set_callback(keep)
                for first in range(0, count, self.batch):
                    rows = np.arange(first, first + self.batch) % count
                    self._queue.start_async([images[rows], sizes[rows]], first)
                self._queue.wait_all()
        features, logits = zip(*(answers[first] for first in sorted(answers)), strict=True)
        return np.concatenate(features)[:count], np.concatenate(logits, axis=1)[:, :count]

    @cached_property
    def _request(self) -> Any:
        return self._compiled("LATENCY", 1).create_infer_request()

    @cached_property
    def _queue(self) -> Any:
        return openvino.AsyncInferQueue(self._compiled("THROUGHPUT", self.batch))

    def _compiled(self, aim: str, batch: int) -> Any:
        settings = {
            "PERFORMANCE_HINT": aim,
            "INFERENCE_PRECISION_HINT": self.floats,
            "ENABLE_CPU_PINNING": False,
        }
        with reading_model(self.folder):
            graph = openvino.Core().read_model(self.folder / GRAPH)
            shapes = [[batch, *each.partial_shape.get_min_shape()[1:]] for each in graph.inputs]
            graph.reshape(dict(enumerate(shapes)))
            return openvino.Core().compile_model(graph, "CPU", settings)
