"""`graph.json`: the precision of a model's export, and how it compared with the torch model."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from sarship_models.errors import reading_model

EXPORT_FILE = "graph.json"
GRAPH = "graph.xml"
INT8_GRAPH = "graph.int8.xml"
Answers = tuple[np.ndarray, np.ndarray]  # features and logits


class Export(BaseModel):
    int8: bool
    floats: Literal["f32", "bf16"]
    batch: int = 1  # chips that the graph takes at once, when there are many
    close_call: float = 0.0  # a lead in logits, below which a chip is answered again in fp32
    answers: int = 0  # that were compared
    agreement: float = 1.0
    macro_f1_loss: float = 0.0
    file: str = GRAPH
    # Beside int8, a graph in floating point that passed too, for CPUs on which that is faster.
    alternative: "Export | None" = None

    @classmethod
    def read(cls, folder: Path) -> "Export | None":
        """None for a model that has no export, and is served by torch."""
        if not (folder / EXPORT_FILE).is_file():
            return None
        with reading_model(folder):
            return cls.model_validate_json((folder / EXPORT_FILE).read_bytes())

    def __str__(self) -> str:
        name: str = "int8" if self.int8 else self.floats
        if self.close_call:
            name += " with close calls in f32"
        return (
            f"{name} on OpenVINO, which gives "
            f"{self.agreement:.1%} of {self.answers:,} validation answers as the torch model does"
        ) + (f"; or, on a CPU where it is faster, {self.alternative}" if self.alternative else "")


def with_close_calls_redone(
    answers: Answers,
    margin: float,
    exact: Callable[[np.ndarray, np.ndarray], Answers],
    images: np.ndarray,
    sizes: np.ndarray,
) -> Answers:
    """Asks `exact` again where the two best logits are within `margin`, or have overflowed."""
    features, logits = answers
    ranked = np.sort(logits, axis=2)
    is_clear = (ranked[..., -1] - ranked[..., -2] >= margin) & np.isfinite(logits).all(axis=2)
    if (close := ~is_clear.all(axis=0)).any():
        features[close], logits[:, close] = exact(images[close], sizes[close])
    return features, logits
