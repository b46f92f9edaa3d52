"""A radar places a moving ship ahead of or behind where it is, along the flight direction."""

import numpy as np

from sarship.globe import dot

SATELLITE_M_S = 7590.0
EARTH_M = 6_371_000.0
ORBIT_M = 7_072_000.0  # Sentinel-1, from the Earth's centre
USUAL_INCIDENCE_DEG = 38.0


def slant_range_from(incidence_deg: np.ndarray) -> np.ndarray:
    incidence = np.radians(incidence_deg)
    return np.sqrt(ORBIT_M**2 - (EARTH_M * np.sin(incidence)) ** 2) - EARTH_M * np.cos(incidence)


def shift_per_speed_s(incidence_deg: np.ndarray, slant_range_m: np.ndarray) -> np.ndarray:
    """Metres of shift for each m/s toward the radar. A slant range of 0 or NaN is derived."""
    incidence_deg = np.nan_to_num(incidence_deg, nan=USUAL_INCIDENCE_DEG)
    slant_range_m = np.where(slant_range_m > 0, slant_range_m, slant_range_from(incidence_deg))
    return slant_range_m / SATELLITE_M_S * np.sin(np.radians(incidence_deg))


def doppler_shift(
    velocity: np.ndarray, ahead: np.ndarray, right: np.ndarray, gain_s: np.ndarray
) -> np.ndarray:
    """The radar looks to the right. With no known flight direction there is no shift."""
    return np.nan_to_num(-(gain_s * dot(velocity, right))[:, None] * ahead)
