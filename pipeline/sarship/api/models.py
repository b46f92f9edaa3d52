"""Models, and what they say of chips."""

import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from shutil import rmtree
from typing import Any

import numpy as np
import pandas as pd

from sarship import layout
from sarship.api.chips import from_chips_at
from sarship.api.paths import OnePath, Paths
from sarship.dataset.identity import join_ais, with_usable_sizes
from sarship.inference.model_choice import StoredModel, candidates
from sarship.inference.predict import predict_request, predict_stored
from sarship.store.chips import Store
from sarship_models.errors import SarshipError

type Chips = np.ndarray | pd.DataFrame | Paths
STORE_COLUMN = "store"


class Model:
    """A trained classifier. Get one from `Project.champion` or `load_model`."""

    def __init__(
        self, stored: StoredModel, project: layout.Project | None, scratch: "_Scratch"
    ) -> None:
        self._stored, self._project, self._scratch = stored, project, scratch
        self.uri: str = stored.uri
        self.classes: list[str] = stored.manifest.classes
        self.simulated: bool = stored.manifest.simulated

    def __repr__(self) -> str:
        return f"<sarship.Model {self._stored}: {', '.join(self.classes)}>"

    def predict(
        self,
        chips: Chips,
        *,
        ais: bool = True,
        explain: OnePath | None = None,
        units: str | None = None,
        pixel_m: float | None = None,
        length_m: Sequence[float] | np.ndarray | None = None,
        width_m: Sequence[float] | np.ndarray | None = None,
    ) -> pd.DataFrame:
        """A row for each chip, with its class or else a `problem`.

        `chips` is an array of (chips, 2, rows, columns) with co-pol first, some paths, rows of
        `Project.chips`, or a table with the columns `co_pol` and `cross_pol`. The last four
        arguments describe an array. `explain` names a page to write.
        """
        about = {"units": units, "pixel_m": pixel_m, "length_m": length_m, "width_m": width_m}
        about = {name: value for name, value in about.items() if value is not None}
        if hasattr(chips, "shape") and len(chips.shape) > 1 and not isinstance(chips, pd.DataFrame):
            chips = _as_request(np.asarray(chips), about)
        elif about:
            raise SarshipError(
                f"`{min(about)}` describes an array. Files and tables have their own."
            )
        return _predict([self._stored], self._project, chips, ais, explain)


def load_model(uri: OnePath) -> Model:
    """The model in a folder, or at an MLflow URI such as `models:/sentinel1@champion`."""
    project = layout.Project.around()
    return models_of(str(uri), project)[0]


def models_of(uri: str | None, project: layout.Project | None) -> list[Model]:
    """What is downloaded stays for as long as any of the models does."""
    scratch = _Scratch()
    return [Model(each, project, scratch) for each in candidates(uri, project, scratch.path)]


class _Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="sarship-"))
        weakref.finalize(self, rmtree, self.path, ignore_errors=True)


def predict(
    paths: Paths, model: OnePath | None = None, *, ais: bool = True, explain: OnePath | None = None
) -> pd.DataFrame:
    """Classifies the chips at these paths, by default with the champion that fits them."""
    project = layout.Project.around()
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        models = candidates(str(model) if model else None, project, Path(scratch))
        return _predict(models, project, paths, ais, explain)


def _predict(
    models: list[StoredModel],
    project: layout.Project | None,
    chips: Any,
    ais: bool,
    explain: OnePath | None,
) -> pd.DataFrame:
    options = project, ais, None if explain is None else Path(explain)

    def of_store(store: Store) -> pd.DataFrame:
        table = join_ais(store.chips, with_usable_sizes(store.ais))
        return predict_stored(models, table, store.folder, *options)

    if not isinstance(chips, pd.DataFrame):
        return from_chips_at(chips, project, of_store)
    table = chips.reset_index(drop=True)
    table = with_usable_sizes(
        table.assign(**{c: table.get(c, np.nan) for c in ("length_m", "width_m")}).astype(
            {"length_m": float, "width_m": float}
        )
    )
    if "co_pol" in table or "cross_pol" in table:
        answers = predict_request(models[0], table, *options)
    elif STORE_COLUMN in table and table[STORE_COLUMN].nunique() <= 1:
        store = Path(*table[STORE_COLUMN][:1])
        answers = predict_stored(models, table.assign(problem="", remedy=""), store, *options)
    else:
        raise SarshipError(
            "The table says nothing of the chips' pixels. Give rows of one project's `chips()` "
            "with all their columns, or the columns `co_pol` and `cross_pol`, or paths."
        )
    return answers.set_axis(chips.index)


def _as_request(images: np.ndarray, about: dict[str, Any]) -> pd.DataFrame:
    if images.ndim != 4 or images.shape[1] != 2 or images.dtype.kind not in "uif":
        raise SarshipError(
            f"The array is {images.dtype} of shape {images.shape}. Give numbers as (chips, 2, "
            "rows, columns), with co-pol first. Fill a missing polarisation with NaN."
        )
    for name in about.keys() & {"length_m", "width_m"}:
        if np.shape(about[name]) != images.shape[:1]:
            raise SarshipError(f"`{name}` needs one value for each of the {len(images)} chips.")
        about[name] = np.asarray(about[name], float)
    is_missing = np.isnan(images).all(axis=(2, 3))
    bands = {
        name: pd.Series(
            [
                None if lacks else band
                for band, lacks in zip(images[:, i], is_missing[:, i], strict=True)
            ],
            dtype=object,
        )
        for i, name in enumerate(("co_pol", "cross_pol"))
    }
    return pd.DataFrame(bands | about)
