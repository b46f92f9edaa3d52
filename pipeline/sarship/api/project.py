"""A project's chips, splits and champions."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from sarship import layout
from sarship.api.models import STORE_COLUMN, Model, models_of
from sarship.api.paths import OnePath
from sarship.dataset.identity import join_ais, with_usable_sizes
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.settings.file import read_params
from sarship.store.chips import Store, read_chips
from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    from sarship.api.dataset import ChipDataset

type SplitName = Literal["train", "validation", "test"]
FIRST_COLUMNS = ["chip_id", "task_class", "split", "label", "mmsi", "name", "length_m", "width_m"]


class Project(layout.Project):
    """Get one from `open_project`. It reads what the last run left, and changes nothing."""

    @property
    def tasks(self) -> list[str]:
        """The names of its tasks."""
        return list(read_params(self.params).tasks)

    def chips(self, task: str | None = None, split: SplitName | None = None) -> pd.DataFrame:
        """Every readable chip. With a task or a split, those in use, with their class and split."""
        if task is None and split is None:
            store = Store.open(self.store)
            table = join_ais(store.chips.query("problem == ''"), with_usable_sizes(store.ais))
        elif split not in (None, "train", "validation", "test"):
            raise SarshipError(f"There is no split {split!r}. Use train, validation or test.")
        else:
            SplitSummary.read(folder := self.split(self._task(task)))
            table = used(read_split(folder))
            table = table[table["split"] == split] if split else table
        first = [name for name in FIRST_COLUMNS if name in table]
        table = table[[*first, *table.columns.drop(first)]].reset_index(drop=True)
        return table.assign(**{STORE_COLUMN: str(self.store)})

    def pixels(self, chips: pd.DataFrame) -> list[np.ndarray]:
        """For each row of `chips()`, its stored pixels as (polarisations, rows, columns)."""
        return [np.stack(chip.bands) for chip in read_chips(self.store, chips)]

    def dataset(
        self, task: str | None = None, split: SplitName = "train", window_m: float = 640
    ) -> "ChipDataset":
        """A split as a PyTorch dataset of (image, class number)."""
        from sarship.api.dataset import ChipDataset

        name = self._task(task)
        classes = SplitSummary.read(self.split(name)).classes
        settings = read_params(self.params).tasks[name]
        return ChipDataset(self.chips(name, split), self.store, settings, classes, window_m)

    def champion(self, task: str | None = None) -> Model:
        """The task's model in use."""
        name = self._task(task)
        names = [layout.registered_name(name, simulated) for simulated in (False, True)]
        for model in models_of(None, self):
            if model.uri.split("/")[1] in names:
                return model
        raise SarshipError(f"{name} has no champion. See `sarship registry list`.")

    def _task(self, task: str | None) -> str:
        names = read_params(self.params).task_names([task] if task else [])
        if len(names) != 1:
            known = f"Name one of {', '.join(names)}." if names else "Run `sarship run` first."
            raise SarshipError(f"The project has {len(names)} tasks. {known}")
        return names[0]


def open_project(folder: OnePath = ".") -> Project:
    """The project in this folder, or around it."""
    return Project.here(Path(folder).expanduser())
