"""Trains a detector on labelled images and simulated seas, and calibrates it on held-out images."""

from collections.abc import Callable, Sequence

import torch

from sarship.detection.detector import Calibration, Detector
from sarship.detector_training.examples import MILD, WIDE, Example
from sarship.detector_training.fit import fit
from sarship.detector_training.network import Network
from sarship.detector_training.scoring import calibrate
from sarship.detector_training.simulation import simulated_example
from sarship.hashing import draw
from sarship.settings.schema import Compute
from sarship.training.device import scoring_device
from sarship_models.errors import SarshipError

VALIDATION_SHARE = 0.12
MIN_VALIDATION_SHIPS = 5
MAX_SIMULATED = 1500


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Training and validation images. The tiles of one scene stay together."""
    parts: tuple[list[Example], list[Example]] = [], []
    for each in examples:
        parts[draw("validation", each.name.partition("/")[0]) < VALIDATION_SHARE].append(each)
    if (ships := sum(len(each.ships) for each in parts[1])) < MIN_VALIDATION_SHIPS or not parts[0]:
        raise SarshipError(
            f"The {len(parts[1])} images that are held out to set the threshold show {ships} "
            f"ships, and {MIN_VALIDATION_SHIPS} are needed. Label more images, or more scenes."
        )
    return parts


def train_detector(
    training: Sequence[Example],
    validation: Sequence[Example],
    start: Detector | None,
    steps: int,
    trained_on: str,
    report: Callable[[int, float], object],
) -> Detector:
    """A quarter of each batch is simulated, so that it still finds faint boats on a real sea."""
    simulated = [simulated_example(seed) for seed in range(min(MAX_SIMULATED, steps // 4 + 4))]
    torch.manual_seed(0)
    network = Network(start.weights if start else None)
    rate, changes = (1.2e-3, MILD) if start else (3e-3, WIDE)
    fit(network, training, simulated, steps, rate, changes, scoring_device(Compute()), report)
    return calibrated(Detector(network.weights(), Calibration()), validation, trained_on)


def calibrated(detector: Detector, validation: Sequence[Example], trained_on: str) -> Detector:
    return Detector(detector.weights, calibrate(detector, validation, trained_on))
