"""A split for PyTorch."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.utils.data import Dataset

from sarship.dataset.columns import class_numbers
from sarship.settings.schema import Task
from sarship.store.chips import chip_reader
from sarship_models.preprocessing import Preprocessing


class ChipDataset(Dataset[tuple[torch.Tensor, int]]):
    """Images are (2, side, side) at the task's spacing, in dB, or from 0 to 1 if they are 8-bit.

    A missing polarisation is all zeros. `chips` has a row for each item.
    """

    def __init__(
        self, chips: pd.DataFrame, store: Path, task: Task, classes: list[str], window_m: float
    ) -> None:
        self.chips, self.classes, self._store = chips, classes, store
        self._labels = class_numbers(chips, classes)
        self._prepare = Preprocessing(task.radiometry, round(window_m / task.pixel_m), task.pixel_m)
        self._chip_at = chip_reader(store, chips)

    def __len__(self) -> int:
        return len(self.chips)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = np.nan_to_num(self._prepare([self._chip_at(index)])[0], copy=False)
        return torch.from_numpy(image), int(self._labels[index])

    # A DataLoader's workers get a pickled copy, and open the store for themselves.
    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_chip_at": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._chip_at = chip_reader(self._store, self.chips)
