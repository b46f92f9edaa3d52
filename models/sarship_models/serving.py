"""The MLflow pyfunc loader. MLflow imports this module; it does not import MLflow.

A request has one row for each chip: `co_pol` and `cross_pol` as rows of pixels, and
optionally `units`, `pixel_m`, `pixel_across_m`, `length_m`, `width_m` and `thermal_noise`. A chip
that cannot be classified gets no answer, and the cause under `problem`.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sarship_models.chip import Chip, make_chip
from sarship_models.errors import SarshipError
from sarship_models.manifest import Manifest
from sarship_models.predictor import Predictor
from sarship_models.visibility import NO_SHIP, shows_a_ship

COLUMNS = (
    "co_pol",
    "cross_pol",
    "units",
    "pixel_m",
    "pixel_across_m",
    "length_m",
    "width_m",
    "thermal_noise",
)
UNITS_AS_KEPT = {"calibrated": "sigma0", "stretched": "8bit", "uncalibrated": "dn"}
DEFAULT_PIXEL_M = {"sentinel1": 10.0}


class ServedModel:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, request: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        chips, problems = chips_of(pd.DataFrame(request), self.predictor.manifest)
        answers = self.predictor.predict(chips.values()).table().set_axis(list(chips))
        answers = answers.reindex(range(len(problems))).assign(problem=problems)
        return answers.astype(object).where(answers.notna(), None) if any(problems) else answers


def chips_of(request: pd.DataFrame, manifest: Manifest) -> tuple[dict[int, Chip], list[str]]:
    """The chips that can be classified, by their positions, and each row's problem or ""."""
    chips, problems = {}, []
    for index, row in enumerate(request.to_dict("records")):
        try:
            chips[index] = _chip(row, manifest)
            problems.append("")
        except (SarshipError, TypeError, ValueError) as error:
            # MLflow's server would hide a raised error's message, and fail the other chips.
            problems.append(str(error))
    return chips, problems


def _chip(row: dict[Any, Any], manifest: Manifest) -> Chip:
    given = {k: v for k, v in row.items() if not (pd.api.types.is_scalar(v) and pd.isna(v))}
    pixel_m = given.get("pixel_m", DEFAULT_PIXEL_M.get(manifest.sensor))
    if pixel_m is None:
        raise SarshipError("This sensor's pixel spacing varies. Give `pixel_m` in metres.")
    chip = make_chip(
        _band(given.get("co_pol")),
        _band(given.get("cross_pol")),
        (float(pixel_m), float(given.get("pixel_across_m", pixel_m))),
        str(given.get("units", "")),
        str(given.get("thermal_noise", "")),
    )
    if refusal := manifest.refusal(chip):
        raise SarshipError(refusal)
    if not shows_a_ship(chip):
        raise SarshipError(NO_SHIP)
    length_m, width_m = (float(given.get(key, math.nan)) for key in ("length_m", "width_m"))
    return replace(chip, length_m=length_m, width_m=width_m)


def _band(rows: Any) -> np.ndarray | None:
    if rows is None:
        return None
    try:
        band = rows if isinstance(rows, np.ndarray) and rows.ndim == 2 else np.array(list(rows))
        return band if band.dtype.kind in "uif" else band.astype(float)
    except (TypeError, ValueError) as error:
        raise SarshipError("A polarisation must be equally long rows of numbers.") from error


def as_request(chips: list[Chip]) -> pd.DataFrame:
    """The request that asks a served model about these chips."""
    rows = [
        (
            *(None if band is None else band.tolist() for band in (chip.co_pol, chip.cross_pol)),
            UNITS_AS_KEPT[chip.radiometry],
            *chip.pixel_m,
            chip.length_m,
            chip.width_m,
            chip.thermal_noise,
        )
        for chip in chips
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(Predictor.load(Path(path)))
