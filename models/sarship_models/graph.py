"""An exported network: a graph that OpenVINO runs on a CPU, with no need of torch."""

import hashlib
import os
import sys
import threading
import timeit
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sarship_models.errors import reading_model
from sarship_models.export import Export, with_close_calls_redone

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
        self.exact = _Compiled(folder / export.file, "f32", export.batch)
        is_bf16 = export.floats != "f32" and has_bf16()
        self.first = (
            _Compiled(folder / export.file, export.floats, export.batch) if is_bf16 else self.exact
        )
        self.close_call = export.close_call if is_bf16 else 0.0

    def infer(self, images: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answers = self.first.infer(images, sizes)
        if not self.close_call:
            return answers
        return with_close_calls_redone(answers, self.close_call, self.exact.infer, images, sizes)


def fastest_graph(folder: Path, export: Export) -> Graph:
    """int8 is slower than fp32 on some CPUs. A network is timed once on each kind of CPU."""
    if not export.alternative:
        return Graph(folder, export)
    graphs = [Graph(folder, each) for each in (export, export.alternative)]
    core = openvino.Core()
    cpu = [
        core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    with reading_model(folder):
        facts = cpu, openvino.__version__, (folder / export.file).read_bytes()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "sarship/exports"
    note = cache / hashlib.sha256(repr(facts).encode()).hexdigest()[:20]
    with suppress(OSError, ValueError, IndexError):
        return graphs[int(note.read_text())]
    fastest = int(np.argmin([graph.first.seconds_a_chip() for graph in graphs]))
    with suppress(OSError):  # a server may have no home to write in
        cache.mkdir(parents=True, exist_ok=True)
        note.write_text(str(fastest))
    return graphs[fastest]


class _Compiled:
    """For fixed shapes, which is faster: one chip, and the export's batch. Each when first used."""

    def __init__(self, file: Path, floats: str, batch: int) -> None:
        self.file, self.floats, self.batch = file, floats, batch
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

    def seconds_a_chip(self) -> float:
        inputs = [np.ones(each.shape, np.float32) for each in self._request.input_tensors]
        return min(timeit.repeat(lambda: self.infer(*inputs), number=1, repeat=4))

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
        with reading_model(self.file.parent):
            graph = openvino.Core().read_model(self.file)
            shapes = [[batch, *each.partial_shape.get_min_shape()[1:]] for each in graph.inputs]
            graph.reshape(dict(enumerate(shapes)))
            return openvino.Core().compile_model(graph, "CPU", settings)
