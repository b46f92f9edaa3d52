"""What the gate decided about one model, and on what evidence."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from sarship.promotion.comparison import Comparison, Difference
from sarship.settings.schema import Params
from sarship.training.record import TrainingRecord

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
    policy: Literal["first model", "clear win", "retrain"] = "clear win"
    settings: dict[str, Any] = {}  # the gate's, as they were
    tested_on: str = ""
    left_out: int = 0  # test chips that a fair comparison could not use
    may_pass: bool = False  # a refusal's cause may be gone at the next run, with nothing changed
    # A retrain's gains over the champion and the best champion so far, by their versions.
    retrain_gains: dict[int, Difference] = {}
    validation: Difference | None = None  # over the champion
    comparison: Comparison | None = None  # with the champion, or the majority class
    size_only: Difference | None = None  # with AIS size, over the baseline that has nothing else
    limits: list[Limit] = []

    def settings_text(self) -> str:
        return describe_settings(self.settings)


def gate_settings(params: Params) -> dict[str, Any]:
    """Every setting that a verdict depends on, by its key in params.yaml."""
    own = {f"gate.{key}": value for key, value in params.gate.model_dump().items()}
    return own | {"split.min_test_ships": params.split.min_test_ships}


def unusual_settings(settings: dict[str, Any]) -> dict[str, Any]:
    usual = gate_settings(Params.model_construct(tasks={}, models={}))
    return {key: value for key, value in settings.items() if value != usual.get(key, value)}


def describe_settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {'null' if v is None else v}" for key, v in settings.items())


@dataclass(frozen=True)
class Evidence:
    """The test chips of a verdict. Probabilities are (with and without size, chips, classes)."""

    chips: pd.DataFrame
    classes: list[str]
    probabilities: dict[str, np.ndarray]


@dataclass(frozen=True)
class GateResult:
    """A judged version of a registered model."""

    name: str
    version: int
    commit: str
    record: TrainingRecord
    champion_version: int | None
    champion_record: TrainingRecord | None
    verdict: Verdict
    evidence: Evidence
