"""What Sentinel-1's orbit and modes say of a scene that has come without its annotation.

The orbit is sun-synchronous. So the time of day fixes its plane, and with it a place's incidence
angle and whether the pass ascends.
"""

from datetime import datetime

import numpy as np

from sarship.ais.doppler import (
    EARTH_M,
    ORBIT_M,
    SATELLITE_M_S,
    USUAL_INCIDENCE_DEG,
    slant_range_from,
)
from sarship.globe import dot, length, to_lat_lon

INCLINATION = np.radians(98.18)
ASCENDING_NODE_H = 18.017  # the mean solar time at which it crosses the equator northward
PERIOD_S, DAY_S = 12 * 86_400 / 175, 86_164
WAVELENGTH_M = 0.05547
# The incidence angles between each mode's swaths, and those swaths' pulse rates.
SWATH_EDGES_DEG = {
    "IW": (30.3, 36.3, 41.7, 46.0),
    "EW": (18.9, 28.5, 33.8, 39.0, 43.2, 46.4),
    "S1": (19.2, 25.4),
    "S2": (22.6, 28.6),
    "S3": (28.5, 34.0),
    "S4": (33.9, 38.9),
    "S5": (38.8, 43.3),
    "S6": (41.7, 45.9),
}
PULSE_RATES_HZ = {
    "IW": (1717.13, 1451.63, 1685.82),
    "EW": (1647.92, 1939.28, 1647.78, 1897.90, 1630.67),
}
SWATH_M = {"IW": 250_000, "EW": 400_000}
STRIPMAP_SWATH_M = 80_000
INCIDENCE_ERROR_DEG = 2.0  # of an angle that comes from the time of day


def look_at(xyz: np.ndarray, time: datetime) -> tuple[np.ndarray, np.ndarray]:
    """The incidence angle, which is negative left of the track, and whether the pass ascends."""
    hours = time.hour + time.minute / 60 + time.second / 3600
    node = np.radians(15 * (ASCENDING_NODE_H - hours))
    normal = np.array([np.sin(node), -np.cos(node), 1 / np.tan(INCLINATION)]) * np.sin(INCLINATION)
    off_track = np.arcsin(-dot(xyz, normal) / length(xyz))
    incidence = np.arctan2(ORBIT_M * np.sin(off_track), ORBIT_M * np.cos(off_track) - length(xyz))
    return np.degrees(incidence), np.cross(normal, xyz)[..., 2] > 0


def heading_deg(xyz: np.ndarray, incidence_deg: np.ndarray, ascending: bool) -> np.ndarray:
    """The flight direction over the ground, which turns under the satellite."""
    lat = np.radians(to_lat_lon(xyz)[0])
    incidence = np.radians(np.nan_to_num(incidence_deg, nan=USUAL_INCIDENCE_DEG))
    off_track = incidence - np.arcsin(EARTH_M / ORBIT_M * np.sin(incidence))
    east = (np.cos(INCLINATION) + np.sin(off_track) * np.sin(lat)) / np.cos(lat)
    north = np.sqrt(np.maximum(np.cos(off_track) ** 2 - east**2, 0)) * (1 if ascending else -1)
    return np.degrees(np.arctan2(east - PERIOD_S / DAY_S * np.cos(lat), north)) % 360


def ghost_distance_m(slant_range_m: np.ndarray, pulse_rate_hz: np.ndarray) -> np.ndarray:
    """A bright target echoes again one pulse rate away in Doppler."""
    return WAVELENGTH_M * slant_range_m * pulse_rate_hz / (2 * SATELLITE_M_S)


def possible_ghost_distances_m(mode: str, incidence_deg: np.ndarray) -> np.ndarray:
    """For each place and each of the mode's swaths. NaN for a swath that the place is not in."""
    if mode not in PULSE_RATES_HZ:
        return np.empty((len(incidence_deg), 0))
    edges, angle = np.array(SWATH_EDGES_DEG[mode]), incidence_deg[:, None]
    near, far = edges[:-1], edges[1:]
    angle = np.where(np.isnan(angle), (near + far) / 2, angle)
    is_within = (near - INCIDENCE_ERROR_DEG < angle) & (angle < far + INCIDENCE_ERROR_DEG)
    distance_m = ghost_distance_m(slant_range_from(angle), np.array(PULSE_RATES_HZ[mode]))
    return np.where(is_within, distance_m, np.nan)
