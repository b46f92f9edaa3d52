"""A network in the form that is served on a CPU: a graph for OpenVINO, which needs no torch."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from sarship_models.errors import reading_model
from sarship_models.form import GRAPH, Form

# Its telemetry has no switch, and is off where its package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

# From this many chips on, each core takes its own. Below, the cores share each chip.
MANY = 8


def has_bf16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class Graph:
    """Takes one chip at a time, so that no answer depends on the rest of its batch."""

    def __init__(self, folder: Path, form: Form) -> None:
        self.folder, self.floats = folder, form.floats if has_bf16() else "f32"
        self._queues: dict[str, Any] = {}

    def infer(self, images: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        queue = self._queue("THROUGHPUT" if len(images) >= MANY else "LATENCY")
        features, logits = (
            np.empty((len(images), *t.shape), "f4") for t in queue[0].output_tensors
        )

        def keep(request: Any, row: int) -> None:
            features[row], logits[row] = (each.data for each in request.output_tensors)

        queue.set_callback(keep)
        for row in range(len(images)):
            queue.start_async([images[row : row + 1], sizes[row : row + 1]], row)
        queue.wait_all()
        return features[:, 0], logits[:, :, 0].swapaxes(0, 1)

    def _queue(self, aim: str) -> Any:
        if aim not in self._queues:
            settings = {
                "PERFORMANCE_HINT": aim,
                "INFERENCE_PRECISION_HINT": self.floats,
                "ENABLE_CPU_PINNING": False,
            }
            with reading_model(self.folder):
                compiled = openvino.Core().compile_model(self.folder / GRAPH, "CPU", settings)
            self._queues[aim] = openvino.AsyncInferQueue(compiled)
        return self._queues[aim]
