"""A stored model, ready to classify chips. Nothing in it is pickled, or downloaded to load it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import batched, chain, islice
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file
from scipy.special import softmax
from threadpoolctl import ThreadpoolController

from sarship_models.chip import Chip, has_size
from sarship_models.ensemble import LEAST_PROBABILITY, MEMBERS, Ensemble
from sarship_models.errors import SarshipError, reading_model
from sarship_models.export import Export
from sarship_models.manifest import FILE, TEXT_ENCODER, Manifest
from sarship_models.networks.options import NUMBERS
from sarship_models.ood import OodDetector
from sarship_models.shape import measure
from sarship_models.size_encoder import SizeEncoder, encode_sizes

OOD_FILE = "familiarity.safetensors"
ENSEMBLE_FILE = "committee.safetensors"
CHUNK = 256
THREADS = min(3, os.cpu_count() or 1)


class Engine(Protocol):
    def infer(self, images: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The network's features, and its logits as (with size, without)."""


@dataclass(frozen=True)
class Prediction:
    """Calibrated probabilities with each chip's AIS size (where it has one), and without."""

    classes: list[str]
    with_size: np.ndarray
    without_size: np.ndarray
    ood_score: np.ndarray
    length_m: np.ndarray  # from the image; NaN from a model that does not estimate it
    votes: dict[str, np.ndarray]  # each ensemble member's probabilities; NaN where it had no say
    features: np.ndarray  # the network's, if they were asked for

    def table(self, use_size: bool = True) -> pd.DataFrame:
        probabilities = self.with_size if use_size else self.without_size
        return pd.DataFrame(
            {
                "predicted": np.array(self.classes)[probabilities.argmax(axis=1)],
                "confidence": probabilities.max(axis=1),
                "unfamiliar": self.ood_score > 0,
                **{f"p_{name}": probabilities[:, i] for i, name in enumerate(self.classes)},
            }
            | ({"estimated_length_m": self.length_m} if np.isfinite(self.length_m).any() else {})
        )


@dataclass(frozen=True)
class Predictor:
    manifest: Manifest
    engine: Engine
    ood_detector: OodDetector
    size_encoder: SizeEncoder | None
    ensemble: Ensemble | None

    @classmethod
    def load(cls, folder: Path, device: str | None = None, compiled: bool = False) -> "Predictor":
        """With its export, if it has one. With a `device`, torch runs the network as trained.

        On a GPU, `compiled` spends up to a minute on the first chips, to be faster on many.
        """
        manifest, ensemble = Manifest.read(folder), None
        with reading_model(folder):
            ood_detector = OodDetector(load_file(folder / OOD_FILE))
            if manifest.network.has_ensemble:
                ensemble = Ensemble.from_arrays(load_file(folder / ENSEMBLE_FILE))
        engine = _engine(folder, device, compiled)
        return cls(manifest, engine, ood_detector, _size_encoder(manifest, folder), ensemble)

    def save(self, folder: Path) -> None:
        """All but the network, which saves itself."""
        save_file(self.ood_detector.arrays, folder / OOD_FILE)
        if self.ensemble:
            save_file(self.ensemble.arrays, folder / ENSEMBLE_FILE)
        if self.size_encoder:
            self.size_encoder.save(folder / TEXT_ENCODER)
        (folder / FILE).write_text(self.manifest.model_dump_json(indent=2), encoding="utf-8")

    def predict(self, chips: Iterable[Chip], features: bool = False) -> Prediction:
        # After each product, BLAS's own threads would spin on the cores that the network needs.
        with _thread_pools().limit(limits=1, user_api="blas"):
            chunks = _overlapped(partial(self._predict, features), batched(chips, CHUNK))
        classes, members = self.manifest.classes, MEMBERS if self.ensemble else ()
        none = np.empty((0, len(classes)))
        nothing = (none, none, np.empty(0), np.empty(0), none, *[none] * len(members))
        with_size, without_size, ood_score, length_m, embedded, *votes = map(
            np.concatenate, zip(*chunks or [nothing], strict=True)
        )
        by_member = dict(zip(members, votes, strict=True))
        return Prediction(
            classes, with_size, without_size, ood_score, length_m, by_member, embedded
        )

    def _predict(self, keep_features: bool, chips: Sequence[Chip]) -> tuple[np.ndarray, ...]:
        for chip in chips:
            if refusal := self.manifest.refusal(chip):
                raise SarshipError(refusal)
        images, length_m = self.manifest.preprocessing(chips), np.full(len(chips), np.nan)
        sizes_m = np.array([(chip.length_m, chip.width_m) for chip in chips], dtype=float)
        sizes = encode_sizes(sizes_m, self.size_encoder, self.manifest.size_width)
        features, logits = self.engine.infer(images, sizes)
        members = []
        if self.ensemble:
            measures = measure(images)
            votes = self.ensemble.votes(measures, logits[1], sizes_m)
            logits, length_m = self.ensemble.logits(votes), self.ensemble.length_m(measures)
            members = list(np.exp(votes.transpose(2, 0, 1)) - LEAST_PROBABILITY)
            members[-1][~(has_size(sizes_m) & self.manifest.uses_size)] = np.nan
        temperatures = np.array(self.manifest.temperatures)[:, None, None]
        with_size, without_size = softmax(logits / temperatures, axis=2)
        with_size = np.where(has_size(sizes_m)[:, None], with_size, without_size)
        ood_score = self.ood_detector.score(images, features)
        kept = features if keep_features else np.empty((len(chips), 0))
        return with_size, without_size, ood_score, length_m, kept, *members


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _overlapped[T](
    work: Callable[[Sequence[Chip]], T], chunks: Iterator[Sequence[Chip]]
) -> list[T]:
    """`map` in threads, so that one chunk is measured while another is in the network."""
    first = list(islice(chunks, 2))
    if len(first) < 2:
        return list(map(work, first))
    with ThreadPoolExecutor(THREADS) as pool:
        futures = []
        for chunk in chain(first, chunks):
            futures.append(pool.submit(work, chunk))
            if len(futures) > THREADS:
                futures[-THREADS - 1].result()  # so that few chunks wait in memory
        return [future.result() for future in futures]


def _engine(folder: Path, device: str | None, compiled: bool) -> Engine:
    if device is None and (export := Export.read(folder)):
        from sarship_models.graph import fastest_graph

        return fastest_graph(folder, export)
    from sarship_models.classifier import Classifier

    classifier = Classifier.load(folder, device or "cpu")
    if compiled and classifier.pixel_mean.is_cuda:
        from sarship_models.gpu.engine import CompiledEngine

        return CompiledEngine(classifier)
    return classifier


def _size_encoder(manifest: Manifest, folder: Path) -> SizeEncoder | None:
    reader = manifest.network.size_reader
    if not (manifest.uses_size and reader):
        return None
    return SizeEncoder(NUMBERS) if reader == NUMBERS else SizeEncoder.load(folder / TEXT_ENCODER)
