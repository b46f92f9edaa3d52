"""AIS length and width as a vector: plain numbers, or a sentence read by a frozen BERT."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from sarship_models.chip import has_size
from sarship_models.errors import SarshipError, reading_model
from sarship_models.networks.options import NUMBERS

BATCH = 128
KNOWN = "sizes.safetensors"


def sentence(length_m: int, width_m: int) -> str:
    return f"length is {length_m}, width is {width_m}, aspect ratio is {length_m / width_m:.2f}"


class SizeEncoder:
    """BERT is loaded when first needed. It reads a size once, and a stored model keeps those."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._vectors: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    @classmethod
    def load(cls, folder: Path) -> "SizeEncoder":
        encoder = cls(str(folder))
        with reading_model(folder):
            encoder._vectors = load_file(folder / KNOWN)
        return encoder

    @cached_property
    def bert(self) -> tuple[Any, Any]:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            tokenizer = transformers.BertTokenizer.from_pretrained(self.source)
            model = transformers.BertModel.from_pretrained(self.source)
        except (OSError, ValueError) as error:
            raise SarshipError(
                f"The pretrained BERT {self.source!r} cannot be had. In params.yaml, set "
                "`network.text_encoder` to a hub name that this machine reaches, or to a folder."
            ) from error
        return tokenizer, model.eval().requires_grad_(False)

    @property
    def width(self) -> int:
        return 3 if self.source == NUMBERS else int(self.bert[1].config.hidden_size)

    def __call__(self, sizes_m: np.ndarray) -> np.ndarray:
        """One vector for each known (length, width) row."""
        if self.source == NUMBERS:
            return np.log1p(np.column_stack([sizes_m, sizes_m[:, 0] / sizes_m[:, 1]]))
        sentences = [sentence(*size) for size in np.rint(sizes_m).astype(int).tolist()]
        with self._lock:
            self._read(sorted(set(sentences) - set(self._vectors)))
        return np.stack([self._vectors[text] for text in sentences])

    def _read(self, sentences: list[str]) -> None:
        for start in range(0, len(sentences), BATCH):
            tokenizer, model = self.bert
            batch = sentences[start : start + BATCH]
            states = model(**tokenizer(batch, padding=True, return_tensors="pt")).last_hidden_state
            self._vectors.update(zip(batch, states[:, 0].numpy().copy(), strict=True))

    def save(self, folder: Path) -> None:
        if self.source != NUMBERS:
            for part in self.bert:
                part.save_pretrained(folder)
            save_file(self._vectors, folder / KNOWN)


def encode_sizes(sizes_m: np.ndarray, encoder: SizeEncoder | None, width: int) -> np.ndarray:
    """An unknown size becomes all zeros, as does every size when there is no encoder."""
    vectors, known = np.zeros((len(sizes_m), width), dtype=np.float32), has_size(sizes_m)
    if encoder and known.any():
        vectors[known] = encoder(sizes_m[known])
    return vectors
