"""Where a GeoTIFF lies, and how the radar looked at it, as far as that can be worked out."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import rasterio
from rasterio import warp

from sarship.ais.doppler import USUAL_INCIDENCE_DEG
from sarship.files.rasters import WGS_84
from sarship.globe import bearing_deg, direction, length, to_lat_lon, to_xyz
from sarship.scenes import orbit
from sarship.scenes.fields import Field, constant, on_grid
from sarship.scenes.geolocation import at_sea_level, heading_of_rows
from sarship_models.errors import SarshipError

GRID_POINTS = 129
WHOLE_SWATH_SHARE = 0.8
MIN_ANGLE_CHANGE_DEG = 0.02


@dataclass(frozen=True)
class Clues:
    time: datetime | None
    mode: str  # Sentinel-1's, or "" if the names do not show that it is Sentinel-1
    ascending: bool | None
    heading_deg: float | None
    incidence_deg: Field | None  # from an angle band


@dataclass(frozen=True)
class Geometry:
    xyz: Field
    incidence_deg: Field
    heading_deg: Field
    ghost_offsets: Field


def geometry_of(image: rasterio.DatasetReader, clues: Clues, where: str) -> Geometry:
    try:
        return _of_map_grid(image, clues) if image.crs else _of_control_points(image, clues)
    except ValueError as error:
        raise SarshipError(
            f"{where} has neither a sound map grid nor a grid of control points. "
            "Geocode it, or scan the whole product with its annotation."
        ) from error


def _of_map_grid(image: rasterio.DatasetReader, clues: Clues) -> Geometry:
    rows, cols = (np.linspace(0, n - 1, GRID_POINTS) for n in image.shape)
    x, y = image.xy(*(each.ravel() for each in np.meshgrid(rows, cols, indexing="ij")))
    places = to_xyz(*_on_earth(image.crs, x, y).reshape(2, GRID_POINTS, GRID_POINTS))
    angles, ascending = _by_time_of_day(places, clues)
    if clues.incidence_deg:
        angles = clues.incidence_deg(rows[:, None], cols)
        ascending = _rises_eastward(places, angles) if ascending is None else ascending
    ascending = ascending if clues.ascending is None else clues.ascending
    xyz, incidence_deg = on_grid(rows, cols, places), on_grid(rows, cols, angles)

    def heading_of(ascending: bool) -> Field:
        return lambda row, col: orbit.heading_deg(xyz(row, col), incidence_deg(row, col), ascending)

    if clues.heading_deg is not None:
        headings = [constant(clues.heading_deg)]
    elif ascending is not None:
        headings = [heading_of(ascending)]
    else:
        # A ghost of either pass is better flagged than called dark.
        headings = [heading_of(True), heading_of(False)] if clues.mode else []
    heading_deg = headings[0] if len(headings) == 1 else constant(np.nan)
    return Geometry(
        xyz, incidence_deg, heading_deg, _ghost_offsets(xyz, incidence_deg, headings, clues)
    )


def _of_control_points(image: rasterio.DatasetReader, clues: Clues) -> Geometry:
    points, crs = image.gcps
    row, col, x, y, z = np.transpose(sorted((p.row, p.col, p.x, p.y, p.z or 0) for p in points))
    rows, cols = np.unique(row), np.unique(col)
    grid = np.vstack([_on_earth(crs or WGS_84, x, y), z]).reshape(3, len(rows), len(cols))
    lat, lon, height_m = np.asarray_chkfinite(grid)
    places = to_xyz(lat, lon)
    if clues.incidence_deg:
        angles = clues.incidence_deg(rows[:, None], cols)
    elif np.isnan(angles := _by_time_of_day(places, clues)[0]).all():
        angles = _across_the_swath(places, cols, clues.mode)
    if clues.mode or height_m.any():  # other points have no heights, and lie where they say
        places = at_sea_level(lat, lon, height_m, np.nan_to_num(angles, nan=USUAL_INCIDENCE_DEG))
    xyz, incidence_deg = on_grid(rows, cols, places), on_grid(rows, cols, angles)
    heading_deg = heading_of_rows(xyz, image.height)
    return Geometry(
        xyz, incidence_deg, heading_deg, _ghost_offsets(xyz, incidence_deg, [heading_deg], clues)
    )


def _by_time_of_day(places: np.ndarray, clues: Clues) -> tuple[np.ndarray, bool | None]:
    """The angles and whether the pass ascends, if Sentinel-1 could see the scene at its time."""
    if clues.time:
        angles, ascending = orbit.look_at(places, clues.time)
        edges, middle = (
            orbit.SWATH_EDGES_DEG[clues.mode or "EW"],
            tuple(np.array(angles.shape) // 2),
        )
        if (
            abs(angles[middle] - np.clip(angles[middle], edges[0], edges[-1]))
            < orbit.INCIDENCE_ERROR_DEG
        ):
            return angles.clip(edges[0], edges[-1]), bool(ascending[middle])
    return np.full(places.shape[:2], np.nan), None


def _across_the_swath(places: np.ndarray, cols: np.ndarray, mode: str) -> np.ndarray:
    """From the mode's near edge to its far one. A cut from the swath gets the middle angle."""
    near, *_, far = orbit.SWATH_EDGES_DEG.get(mode, (np.nan, np.nan))
    swath_m = orbit.SWATH_M.get(mode, orbit.STRIPMAP_SWATH_M)
    if length(places[0, -1] - places[0, 0]) < WHOLE_SWATH_SHARE * swath_m:
        near = far = (near + far) / 2
    return np.broadcast_to(np.interp(cols, cols[[0, -1]], [near, far]), places.shape[:2])


def _rises_eastward(places: np.ndarray, angles: np.ndarray) -> bool | None:
    """The radar looks to the right, which is east on an ascending pass."""
    if np.ptp(angles) < MIN_ANGLE_CHANGE_DEG:
        return None
    down, across = places[-1, 0] - places[0, 0], places[0, -1] - places[0, 0]
    rise = (angles[-1, 0] - angles[0, 0]) * down / length(down) ** 2
    rise += (angles[0, -1] - angles[0, 0]) * across / length(across) ** 2
    return bool(bearing_deg(*to_lat_lon(places[0, 0]), rise) < 180)


def _ghost_offsets(xyz: Field, incidence_deg: Field, headings: list[Field], clues: Clues) -> Field:
    def offsets(row: np.ndarray, col: np.ndarray) -> np.ndarray:
        # Most scenes that do not name their mode are IW.
        distances_m = orbit.possible_ghost_distances_m(clues.mode or "IW", incidence_deg(row, col))
        lat, lon = to_lat_lon(xyz(row, col))
        choices = [
            direction(lat, lon, heading(row, col))[:, None] * distances_m[..., None]
            for heading in headings
        ]
        return np.concatenate([np.empty((len(row), 0, 3)), *choices], axis=1)

    return offsets


def _on_earth(crs: object, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Latitudes and longitudes. Control points, too, may be in any projection."""
    lon, lat = warp.transform(crs, WGS_84, x, y)
    if not (np.abs([lat, lon]) <= [[90], [360]]).all():
        raise ValueError("not on Earth")
    return np.array([lat, lon])
