"""From a split's chips to a calibrated predictor. The test split is never read."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.settings.schema import Compute, Model, Task
from sarship.store.chips import read_chips
from sarship.training.checkpoint import Progress
from sarship.training.data import SplitTensors, size_hiding
from sarship.training.device import choose_device, uses_bf16, uses_graph
from sarship.training.graph_step import GraphStep
from sarship.training.loop import run_epochs
from sarship.training.processes import rank_and_count
from sarship.training.sizes import with_wrong_sizes
from sarship.training.step import Step
from sarship_models.classifier import Classifier
from sarship_models.manifest import Manifest
from sarship_models.noise import ThermalNoise
from sarship_models.ood import OodDetector
from sarship_models.predictor import Predictor
from sarship_models.preprocessing import Preprocessing
from sarship_models.size_encoder import SizeEncoder, encode_sizes

log = logging.getLogger(__name__)
MAX_STATISTICS_CHIPS = 4096


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    classifier: Classifier
    progress: Progress

    @property
    def parameters(self) -> int:
        ensemble = self.predictor.ensemble
        own = sum(p.numel() for p in self.classifier.parameters())
        return own + (ensemble.parameters if ensemble else 0)


def fit(
    chips: pd.DataFrame,
    store: Path,
    task: Task,
    settings: Model,
    compute: Compute,
    checkpoint: Path,
    title: str,
) -> Fitted:
    device = choose_device(compute)
    splits = [chips[chips["split"] == split] for split in ("train", "validation")]
    chips = pd.concat(
        [with_wrong_sizes(split, settings.wrong_size, settings.seed) for split in splits]
    )
    cut, classes = len(splits[0]), sorted(splits[0]["task_class"].unique())
    hiding = size_hiding(chips[:cut], classes, settings.hide_size)
    encoder = None
    if reader := settings.network.size_reader:
        if hiding is None:
            log.info("%s: a class has almost no AIS sizes, so only the image is used.", title)
        else:
            encoder = SizeEncoder(reader)
    size_width = encoder.width if encoder else 1

    torch.manual_seed(settings.seed)
    preprocessing = preprocessing_for(task, settings)
    classifier = Classifier(settings.network, len(classes), preprocessing.size_px, size_width)
    images = preprocessing(read_chips(store, chips))
    sizes = encode_sizes(sizes_m(chips), encoder, size_width)
    _fit_statistics(classifier, images[:cut], sizes[:cut], settings)
    classifier.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    balance = (
        chips[["weight", "sampling_weight"]] if settings.balanced else np.ones((len(chips), 2))
    )
    weights, sampling_weight = torch.tensor(np.array(balance), dtype=torch.float32).T
    labels = class_numbers(chips, classes)
    tensors = [torch.as_tensor(t, device=device) for t in (images, sizes, labels, weights)] + [
        sampling_weight
    ]
    train, validation = (
        SplitTensors(*(t[:cut] for t in tensors)),
        SplitTensors(*(t[cut:] for t in tensors)),
    )
    hiding = torch.zeros(len(classes)) if hiding is None else hiding
    step = create_step(classifier, train, settings, preprocessing, hiding, compute)
    progress = run_epochs(step, validation, checkpoint, title)

    features, logits = classifier.infer(images, sizes)
    logits, ensemble = logits[:, cut:], None
    if settings.network.has_ensemble:
        from sarship.training.ensemble import fit_ensemble

        ensemble, logits = fit_ensemble(chips, images, logits[1], classes, settings)
    with_size, without_size = (temperature(each, labels[cut:]) for each in logits)
    manifest = Manifest(
        classes=classes,
        sensor=task.sensor,
        simulated=bool(chips["simulated"].any()),
        preprocessing=preprocessing,
        network=settings.network,
        size_width=size_width,
        uses_size=bool(encoder or (ensemble and ensemble.size_classifier)),
        temperatures=(with_size, without_size),
        thermal_noise=_thermal_noise(chips),
    )
    ood_detector = OodDetector.fit(images, features, np.arange(len(chips)) < cut)
    return Fitted(
        Predictor(manifest, classifier, ood_detector, encoder, ensemble), classifier, progress
    )


def create_step(
    classifier: Classifier,
    train: SplitTensors,
    settings: Model,
    preprocessing: Preprocessing,
    hiding: torch.Tensor,
    compute: Compute,
) -> Step:
    device, processes = train.images.device, rank_and_count()[1]
    kind = GraphStep if uses_graph(compute, device, processes) else Step
    bf16 = uses_bf16(compute, settings, device, processes)
    return kind(classifier, train, settings, preprocessing, hiding, bf16)


def _thermal_noise(chips: pd.DataFrame) -> ThermalNoise:
    kinds = set(chips.get("thermal_noise", [])) - {""}
    return kinds.pop() if len(kinds) == 1 else ""


def preprocessing_for(task: Task, settings: Model) -> Preprocessing:
    """Never more pixels than the task's spacing or the network's input calls for."""
    size_px = max(8, round(settings.window_m / task.pixel_m))
    if resized_px := settings.network.resized_px:
        size_px = resized_px if settings.framing == "resize" else min(size_px, resized_px)
    return Preprocessing(
        task.radiometry,
        size_px,
        settings.window_m / size_px,
        settings.framing,
        settings.values,
        settings.network.polarisations,
    )


def temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits that makes confidence match accuracy."""

    def nll(log_temperature: float) -> float:
        logs = log_softmax(logits / np.exp(log_temperature), axis=1)
        # The prior keeps a few chips that are all right from making the model certain.
        return float(log_temperature**2 - logs[np.arange(len(labels)), labels].sum())

    return round(float(np.exp(minimize_scalar(nll, bounds=(-3, 4)).x)), 4)


def _fit_statistics(
    classifier: Classifier, images: np.ndarray, sizes: np.ndarray, settings: Model
) -> None:
    some = images[:: len(images) // MAX_STATISTICS_CHIPS + 1]
    for channel in range(2):
        if (band := some[~np.isnan(some[:, channel, 0, 0]), channel]).size:
            classifier.pixel_mean[channel] = float(band.mean(dtype=float))
            classifier.pixel_std[channel] = max(float(band.std(dtype=float)), 1e-6)
    if sizes.any() and settings.standardise_text:
        vectors = torch.from_numpy(sizes[sizes.any(axis=1)])
        spread = max(float(vectors.var(dim=0, correction=0).mean().sqrt()), 1e-2)
        # Centred on one, so that an average size is far from the zeros of an unknown one.
        classifier.size_mean.copy_(vectors.mean(dim=0) - spread)
        classifier.size_std.fill_(spread)
