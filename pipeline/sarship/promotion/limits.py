"""The limits that a model must keep whatever it scores: reloading, calibration and latency."""

import statistics
import time

import numpy as np

from sarship.dataset.columns import class_numbers
from sarship.promotion.inputs import Candidate, GateInputs
from sarship.promotion.verdict import Limit
from sarship.scores import excess_calibration_error
from sarship.store.chips import read_chips

LATENCY = "latency in ms on this CPU"
# A GPU's and a CPU's probabilities differ by less than this; a broken model's by far more.
MAX_RELOAD_GAP = 0.01


def measure_limits(inputs: GateInputs, model: Candidate, evaluated: np.ndarray) -> list[Limit]:
    gate, chips = inputs.params.gate, inputs.split("test")
    fresh = inputs.score(model, chips, model.classes)
    gap = np.abs(fresh - evaluated).max()
    correct = fresh.argmax(axis=2) == class_numbers(chips, model.classes)
    calibration = max(map(excess_calibration_error, fresh.max(axis=2), correct))
    seconds = []
    for chip in read_chips(inputs.store, chips.head(7)):
        if not model.predictor.manifest.refusal(chip):
            started = time.perf_counter()
            model.predictor.predict([chip])
            seconds.append(time.perf_counter() - started)
    latency_ms = 1000 * statistics.median(seconds or [0])
    return [
        Limit(name="gap from its evaluation after reloading", value=gap, limit=MAX_RELOAD_GAP),
        Limit(name="excess calibration error", value=calibration, limit=gate.max_calibration_error),
        Limit(name=LATENCY, value=latency_ms, limit=gate.max_latency_ms),
    ]
