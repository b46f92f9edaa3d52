"""One ship's pixels, and the units that they may come in."""

import math
from dataclasses import dataclass
from typing import Literal, cast, get_args

import numpy as np

from sarship_models.errors import SarshipError
from sarship_models.noise import ThermalNoise, noise_in

Radiometry = Literal["calibrated", "stretched", "uncalibrated"]
RADIOMETRIES: dict[str, str] = {
    "calibrated": "calibrated backscatter (sigma0)",
    "stretched": "8-bit stretched pixels",
    "uncalibrated": "uncalibrated amplitude (DN)",
}
UNITS = ("sigma0", "db", "amplitude", "dn", "8bit")
SIGMA0_FLOOR = 1e-5  # -50 dB, far below Sentinel-1's noise
COUNT_FLOOR = 0.5


@dataclass(frozen=True)
class Chip:
    """Linear sigma0, 8-bit values or amplitude counts, by `radiometry`. Rows are azimuth."""

    co_pol: np.ndarray | None
    cross_pol: np.ndarray | None
    radiometry: Radiometry
    pixel_m: tuple[float, float]
    length_m: float = math.nan
    width_m: float = math.nan
    thermal_noise: ThermalNoise = ""

    @property
    def bands(self) -> list[np.ndarray]:
        return [band for band in (self.co_pol, self.cross_pol) if band is not None]


def make_chip(
    co_pol: np.ndarray | None,
    cross_pol: np.ndarray | None,
    pixel_m: tuple[float, float],
    units: str | None = None,
    thermal_noise: str = "",
) -> Chip:
    """Convert bands in any of `UNITS` to the one form that their radiometry is kept in.

    Unless `thermal_noise` says whether that is kept or removed, the pixels are asked.
    """
    if (stated := thermal_noise.casefold()) not in get_args(ThermalNoise):
        raise SarshipError(f"Unknown thermal_noise {thermal_noise!r}. Use kept or removed.")
    bands = [band for band in (co_pol, cross_pol) if band is not None]
    if not bands or any(band.ndim != 2 or band.size == 0 for band in bands):
        raise SarshipError("A chip needs at least one polarisation, as rows of pixels.")
    if bands[0].shape != bands[-1].shape:
        raise SarshipError(
            f"The polarisations differ in size: {bands[0].shape} and {bands[-1].shape}. "
            "Cut both from the same window."
        )
    if not all(0 < spacing < math.inf for spacing in pixel_m):
        raise SarshipError(f"Pixel spacing {pixel_m[0]:g} m is impossible. Give it in metres.")
    pixels = np.stack(bands)
    pixels, radiometry = _convert(pixels, (units or guess_units(pixels)).casefold())
    co_pol = None if co_pol is None else pixels[0]
    cross_pol = None if cross_pol is None else pixels[-1]
    noise = (stated or noise_in(co_pol, cross_pol)) if radiometry == "calibrated" else ""
    return Chip(co_pol, cross_pol, radiometry, pixel_m, thermal_noise=cast(ThermalNoise, noise))


def guess_units(pixels: np.ndarray) -> str:
    """Tell the units from the values. Calibrated amplitude looks like sigma0 and must be named."""
    if pixels.dtype == np.uint8:
        return "8bit"
    if pixels.dtype.kind == "c" or pixels.dtype == np.uint16:
        return "dn"
    values = pixels[np.isfinite(pixels) & (pixels != 0)]
    if values.size == 0:
        return "sigma0"
    if np.count_nonzero(values < -1) > values.size / 2:
        return "db"
    if _is_8bit(values) or (values.max() == 1 and _is_8bit(values * 255)):
        return "8bit"
    return "dn" if np.count_nonzero(values > 3) > values.size / 2 else "sigma0"


def _is_8bit(values: np.ndarray) -> bool:
    # The first value alone settles it for most chips.
    whole = all(np.abs(v - np.rint(v)).max() < 1e-3 for v in (values.flat[0], values))
    return bool(whole and values.min() >= 0 and 0.5 < values.max() < 255.5)


def _convert(pixels: np.ndarray, units: str) -> tuple[np.ndarray, Radiometry]:
    if units not in UNITS:
        raise SarshipError(f"Unknown units {units!r}. Use one of {', '.join(UNITS)}.")
    if units == "8bit":
        if pixels.dtype != np.uint8:
            pixels = np.nan_to_num(pixels)
            pixels = pixels * 255 if pixels.max() <= 1 else pixels
            if not _is_8bit(pixels):
                raise SarshipError("The pixels are not 8-bit values. Name their real units.")
            pixels = np.rint(pixels).astype(np.uint8)
        return pixels, "stretched"
    if units == "dn":
        return np.abs(pixels).astype(np.float32), "uncalibrated"
    if units == "db":
        # An exact 0 in a dB image is the fill beyond a scene's edge.
        with np.errstate(over="ignore"):
            pixels = np.where(pixels == 0, np.nan, 10 ** (pixels.astype(np.float64) / 10))
    elif units == "amplitude":
        pixels = np.abs(pixels).astype(np.float64) ** 2
    return pixels.astype(np.float32), "calibrated"


def to_db(values: np.ndarray, radiometry: Radiometry) -> np.ndarray:
    """Sigma0 in dB, or for the other radiometries, dB above one count."""
    values = np.asarray(values, dtype=np.float32)
    if radiometry == "calibrated":
        return 10 * np.log10(np.maximum(values, SIGMA0_FLOOR))
    return 20 * np.log10(np.maximum(values, COUNT_FLOOR))


def has_data(band: np.ndarray, radiometry: Radiometry) -> np.ndarray:
    """Where a band holds a measurement. Zero is no data, except in a stretched picture."""
    if radiometry == "stretched":
        return np.ones(band.shape, dtype=bool)
    return np.isfinite(band) & (band != 0)


def has_size(sizes_m: np.ndarray) -> np.ndarray:
    """Which (length, width) rows are known. AIS sends 0 for a size that is not."""
    return (np.isfinite(sizes_m) & (sizes_m >= 1)).all(axis=1)
