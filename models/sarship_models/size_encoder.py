"""AIS length and width as a sentence, read by a frozen BERT."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sarship_models.errors import SarshipError

BATCH = 128


def sentence(length_m: int, width_m: int) -> str:
    return f"length is {length_m}, width is {width_m}, aspect ratio is {length_m / width_m:.2f}"


class SizeEncoder:
    """Gives each size's [CLS] vector. BERT is loaded when first needed and reads a size once."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._vectors: dict[str, torch.Tensor] = {}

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

    def __call__(self, sizes_m: np.ndarray) -> torch.Tensor:
        """One vector for each known (length, width) row."""
        sentences = [sentence(*size) for size in np.rint(sizes_m).astype(int).tolist()]
        new = sorted(set(sentences) - set(self._vectors))
        for start in range(0, len(new), BATCH):
            tokenizer, model = self.bert
            batch = new[start : start + BATCH]
            states = model(**tokenizer(batch, padding=True, return_tensors="pt")).last_hidden_state
            self._vectors.update(zip(batch, states[:, 0].clone(), strict=True))
        return torch.stack([self._vectors[text] for text in sentences])

    def save(self, folder: Path) -> None:
        for part in self.bert:
            part.save_pretrained(folder)
