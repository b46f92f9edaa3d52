"""A stored model, ready to classify chips.

On disk: `model.json`, `weights.safetensors`, `familiarity.safetensors`, and `text_encoder/`
if the model reads AIS sizes. Nothing is pickled, and nothing is downloaded to load it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import safetensors.torch
import torch
from scipy.special import softmax

from sarship_models.chip import Chip, has_size
from sarship_models.classifier import Classifier
from sarship_models.errors import SarshipError, reading_model
from sarship_models.familiarity import Familiarity
from sarship_models.manifest import FILE, Manifest
from sarship_models.size_encoder import SizeEncoder

WEIGHTS = "weights.safetensors"
FAMILIARITY = "familiarity.safetensors"
TEXT_ENCODER = "text_encoder"
CHUNK = 512


@dataclass(frozen=True)
class Prediction:
    """Calibrated probabilities with each chip's AIS size (where it has one), and without."""

    classes: list[str]
    with_size: np.ndarray
    without_size: np.ndarray
    strangeness: np.ndarray

    def table(self, use_size: bool = True) -> pd.DataFrame:
        probabilities = self.with_size if use_size else self.without_size
        return pd.DataFrame(
            {
                "predicted": np.array(self.classes)[probabilities.argmax(axis=1)],
                "confidence": probabilities.max(axis=1),
                "unfamiliar": self.strangeness > 0,
                **{f"p_{name}": probabilities[:, i] for i, name in enumerate(self.classes)},
            }
        )


@dataclass(frozen=True)
class Predictor:
    manifest: Manifest
    classifier: Classifier
    familiarity: Familiarity
    size_encoder: SizeEncoder | None

    @classmethod
    def load(cls, folder: Path, device: str | torch.device = "cpu") -> "Predictor":
        manifest = Manifest.read(folder)
        options = manifest.network.model_copy(update={"pretrained": False})
        classifier = Classifier(options, len(manifest.classes), manifest.text_width)
        with reading_model(folder):
            classifier.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
            familiarity = Familiarity(safetensors.numpy.load_file(folder / FAMILIARITY))
        return cls(
            manifest,
            classifier.to(device, memory_format=torch.channels_last),  # type: ignore[call-overload]
            familiarity,
            SizeEncoder(str(folder / TEXT_ENCODER)) if manifest.uses_size else None,
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {k: v.cpu().contiguous() for k, v in self.classifier.state_dict().items()}
        safetensors.torch.save_file(weights, folder / WEIGHTS)
        safetensors.numpy.save_file(self.familiarity.arrays, folder / FAMILIARITY)
        if self.size_encoder:
            self.size_encoder.save(folder / TEXT_ENCODER)
        (folder / FILE).write_text(self.manifest.model_dump_json(indent=2), encoding="utf-8")

    def predict(self, chips: Iterable[Chip]) -> Prediction:
        stream = iter(chips)
        chunks = [self._predict(chunk) for chunk in iter(lambda: list(islice(stream, CHUNK)), [])]
        none = np.empty((0, len(self.manifest.classes)))
        columns = zip(*chunks or [(none, none, np.empty(0))], strict=True)
        return Prediction(self.manifest.classes, *map(np.concatenate, columns))

    def _predict(self, chips: Sequence[Chip]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        for chip in chips:
            if refusal := self.manifest.refusal(chip):
                raise SarshipError(refusal)
        images = self.manifest.preprocessing(chips)
        sizes_m = np.array([(chip.length_m, chip.width_m) for chip in chips], dtype=float)
        sizes = self.classifier.encode_sizes(sizes_m, self.size_encoder)
        features, logits = self.classifier.infer(torch.from_numpy(images), sizes)
        temperatures = np.array(self.manifest.temperatures)[:, None, None]
        with_size, without_size = softmax(logits / temperatures, axis=2)
        with_size = np.where(has_size(sizes_m)[:, None], with_size, without_size)
        return with_size, without_size, self.familiarity.score(images, features)
