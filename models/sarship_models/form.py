"""`graph.json`: the form that a model is served in, and how that compared with its exact form."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from sarship_models.errors import reading_model

FORM = "graph.json"
GRAPH = "graph.xml"


class Form(BaseModel):
    int8: bool
    floats: Literal["f32", "bf16"]
    batch: int = 1  # chips that the graph takes at once, when there are many
    close_call: float = 0.0  # a lead in logits, below which a chip is answered again in fp32
    answers: int = 0  # that were compared
    agreement: float = 1.0
    macro_f1_loss: float = 0.0

    @classmethod
    def read(cls, folder: Path) -> "Form | None":
        """None for a model that is served by torch, in its exact form."""
        if not (folder / FORM).is_file():
            return None
        with reading_model(folder):
            return cls.model_validate_json((folder / FORM).read_bytes())

    def __str__(self) -> str:
        name = "int8" if self.int8 else self.floats
        return (
            f"{name}{' with close calls in f32' * bool(self.close_call)} on OpenVINO, which gives "
            f"{self.agreement:.1%} of {self.answers:,} validation answers as the exact form does"
        )
