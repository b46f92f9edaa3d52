"""What the gate decided about one model, and on what evidence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from sarship.evaluation.comparison import Comparison, Difference

Outcome = Literal["promoted", "held", "refused"]


class Limit(BaseModel):
    name: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.value <= self.limit


class Verdict(BaseModel):
    outcome: Outcome
    reasons: list[str]
    notes: list[str] = []
    validation: dict[str, float] = {}  # macro-F1 of the challenger and the champion
    comparison: Comparison | None = None  # with the champion, or the majority class
    size_only: Difference | None = None  # with AIS size, over the baseline that has nothing else
    limits: list[Limit] = []


@dataclass(frozen=True)
class Evidence:
    """The test chips of a verdict. Probabilities are (with and without size, chips, classes)."""

    chips: pd.DataFrame
    classes: list[str]
    probabilities: dict[str, np.ndarray]
