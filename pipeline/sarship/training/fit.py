"""From a split's chips to a calibrated predictor. The test side is never read."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.settings.schema import Compute, Model, Task
from sarship.store import read_chips
from sarship.training.checkpoint import Progress
from sarship.training.data import Side, size_hiding
from sarship.training.device import choose_device, uses_bf16
from sarship.training.loop import run_epochs
from sarship.training.step import Step
from sarship_models.chip import has_size
from sarship_models.classifier import Classifier
from sarship_models.familiarity import Familiarity
from sarship_models.manifest import Manifest
from sarship_models.predictor import Predictor
from sarship_models.preprocessing import Preprocessing
from sarship_models.size_encoder import SizeEncoder

log = logging.getLogger(__name__)
BERT_BASE_WIDTH = 768
MAX_STATISTICS_CHIPS = 4096


def fit(
    chips: pd.DataFrame,
    store: Path,
    task: Task,
    settings: Model,
    compute: Compute,
    checkpoint: Path,
    title: str,
) -> tuple[Predictor, Progress]:
    device = choose_device(compute)
    chips = pd.concat([chips[chips["side"] == side] for side in ("train", "validation")])
    is_train = (chips["side"] == "train").to_numpy()
    cut, classes = int(is_train.sum()), sorted(chips.loc[is_train, "task_class"].unique())
    hiding = size_hiding(chips[:cut], classes, settings.hide_size)
    encoder = None
    if reader := settings.network.size_reader:
        if hiding is None:
            log.info("%s: a class has almost no AIS sizes, so only the image is used.", title)
        else:
            encoder = SizeEncoder(reader)
    text_width = encoder.bert[1].config.hidden_size if encoder else BERT_BASE_WIDTH

    torch.manual_seed(settings.seed)
    classifier = Classifier(settings.network, len(classes), text_width)
    preprocessing = preprocessing_for(task, settings)
    images = preprocessing(read_chips(store, chips))
    _fit_statistics(classifier, images[:cut], sizes_m(chips[:cut]), encoder, settings)
    classifier.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    balance = chips[["weight", "odds"]] if settings.balanced else np.ones((len(chips), 2))
    weights, odds = torch.tensor(np.array(balance), dtype=torch.float32).T
    pixels, sizes = torch.from_numpy(images), classifier.encode_sizes(sizes_m(chips), encoder)
    labels = class_numbers(chips, classes)
    tensors = [t.to(device) for t in (pixels, sizes, torch.tensor(labels), weights)] + [odds]
    train, validation = Side(*(t[:cut] for t in tensors)), Side(*(t[cut:] for t in tensors))
    step = Step(
        classifier,
        train,
        settings,
        preprocessing,
        torch.zeros(len(classes)) if hiding is None else hiding,
        uses_bf16(compute, settings, device),
        compute.cuda_graph,
    )
    progress = run_epochs(step, validation, checkpoint, title)

    features, logits = classifier.infer(pixels, sizes)
    with_size, without_size = (temperature(each[cut:], labels[cut:]) for each in logits)
    manifest = Manifest(
        classes=classes,
        sensor=task.sensor,
        simulated=bool(chips["simulated"].any()),
        preprocessing=preprocessing,
        network=settings.network,
        text_width=text_width,
        uses_size=encoder is not None,
        temperatures=(with_size, without_size),
    )
    familiarity = Familiarity.fit(images, features, is_train)
    return Predictor(manifest, classifier, familiarity, encoder), progress


def preprocessing_for(task: Task, settings: Model) -> Preprocessing:
    """Never more pixels than the task's spacing or the network's input calls for."""
    size_px = settings.network.input_px
    if settings.framing != "resize":
        size_px = max(8, min(size_px, round(settings.window_m / task.pixel_m)))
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

    def surprise(log_temperature: float) -> float:
        logs = log_softmax(logits / np.exp(log_temperature), axis=1)
        # The prior keeps a few chips that are all right from making the model certain.
        return float(log_temperature**2 - logs[np.arange(len(labels)), labels].sum())

    return round(float(np.exp(minimize_scalar(surprise, bounds=(-3, 4)).x)), 4)


def _fit_statistics(
    classifier: Classifier,
    images: np.ndarray,
    sizes: np.ndarray,
    encoder: SizeEncoder | None,
    settings: Model,
) -> None:
    some = images[:: len(images) // MAX_STATISTICS_CHIPS + 1]
    for channel in range(2):
        if (band := some[~np.isnan(some[:, channel, 0, 0]), channel]).size:
            classifier.pixel_mean[channel] = float(band.mean(dtype=float))
            classifier.pixel_std[channel] = max(float(band.std(dtype=float)), 1e-6)
    if encoder and settings.standardise_text:
        vectors = encoder(sizes[has_size(sizes)])
        spread = max(float(vectors.var(dim=0, correction=0).mean().sqrt()), 1e-2)
        # Centred on one, so that an average size is far from the zeros of an unknown one.
        classifier.text_mean.copy_(vectors.mean(dim=0) - spread)
        classifier.text_std.fill_(spread)
