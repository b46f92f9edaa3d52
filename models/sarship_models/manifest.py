"""`model.json`: everything about a stored model but its weights. Reading it needs no torch."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json
from safetensors import safe_open

from sarship_models.chip import RADIOMETRIES, Chip, has_data
from sarship_models.errors import SarshipError, check_format, reading_model
from sarship_models.networks.options import NetworkOptions, OwnOptions
from sarship_models.noise import ThermalNoise
from sarship_models.preprocessing import POLARISATIONS, Preprocessing

FORMAT = 1
FILE = "model.json"
WEIGHTS = "weights.safetensors"
TEXT_ENCODER = "text_encoder"
TRUST = "SARSHIP_TRUST_CODE"
MAX_CHIP_M = 50_000


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    classes: list[str]
    sensor: str
    simulated: bool
    preprocessing: Preprocessing
    network: NetworkOptions
    size_width: int
    uses_size: bool
    temperatures: tuple[float, float]  # with the AIS size, and without
    thermal_noise: ThermalNoise = ""  # of the training chips; blank if they had both, or show none

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / FILE
        if not path.is_file():
            raise SarshipError(f"{folder} is not a sarship model: it has no {FILE}.")
        with reading_model(folder):
            fields = from_json(path.read_bytes())
            check_format(fields.get("format"), FORMAT, str(path))
            return cls.model_validate(fields)._without_unlearnt_bands(folder / WEIGHTS)

    def _without_unlearnt_bands(self, weights: Path) -> "Manifest":
        """A band that no training chip had keeps its first statistics, and must not be read."""
        with safe_open(weights, "numpy") as file:
            is_unlearnt = (file.get_tensor("pixel_mean") == 0) & (file.get_tensor("pixel_std") == 1)
        own = self.preprocessing.polarisations
        read = tuple(name for name in own if not is_unlearnt[POLARISATIONS.index(name)].all())
        shape = replace(self.preprocessing, polarisations=read or own)
        return self.model_copy(update={"preprocessing": shape})

    def refuse_untrusted_code(self, folder: Path) -> None:
        """For a model that comes from outside the project."""
        if isinstance(self.network, OwnOptions) and not os.environ.get(TRUST):
            raise SarshipError(
                f"{folder} holds the Python code of its network, which would run on this machine. "
                f"If you trust its maker, set {TRUST}=1."
            )

    def refusal(self, chip: Chip) -> str | None:
        """Why the model cannot classify this chip, if it cannot."""
        own = self.preprocessing.radiometry
        if chip.radiometry != own:
            return (
                f"The chip holds {RADIOMETRIES[chip.radiometry]} and the model was trained on "
                f"{RADIOMETRIES[own]}; neither can be recovered exactly from the other. "
                "Supply chips like the model's, or train a task on these."
            )
        if {chip.thermal_noise, self.thermal_noise} == {"kept", "removed"}:
            return (
                f"The chip's thermal noise is {chip.thermal_noise}, and in the model's training "
                f"chips it was {self.thermal_noise}, so its answer would often be wrong. Supply "
                "chips like the model's, or train a task with "
                f"`thermal_noise: {chip.thermal_noise}`."
            )
        bands = [getattr(chip, name) for name in self.preprocessing.polarisations]
        if not any(b is not None and has_data(b, own).any() for b in bands):
            wanted = " or ".join(self.preprocessing.polarisations).replace("_", "-")
            return f"The chip has no {wanted} pixels, and the model reads nothing else."
        if max(chip.bands[0].shape) * max(chip.pixel_m) > MAX_CHIP_M:
            return f"At {max(chip.pixel_m):g} m a pixel the chip spans over 50 km. Check `pixel_m`."
        return None
