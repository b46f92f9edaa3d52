"""One scene, searched into a folder. Nothing here depends on AIS or on a model.

detections.parquet    a row for each detection
chips, ais, pixels.bin   their chips, as a shard of the store
overview.jpg          the scene, north up, with land and shore tinted
coverage.png, map.json   what was imaged, where the pictures lie, and the shoreline
scene.json            what the scene is, or why it could not be read
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sarship.globe import bearing_deg
from sarship.limits import MAX_SCENE_PIXEL_M, MIN_SCENE_PIXEL_M
from sarship.scenes.detector import detect
from sarship.scenes.facts import SceneFacts
from sarship.scenes.flags import ghosts
from sarship.scenes.land import INLAND_M, ON_LAND_M
from sarship.scenes.overview import write_overview
from sarship.scenes.scene import Scene
from sarship.sentinel1 import SENTINEL1_NAME
from sarship.settings.schema import Scan
from sarship.store.record import Record
from sarship.store.shards import write_shard
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
MAX_MEASURING_PIXEL_M = 50
SCENE_YEARS = range(1970, 2200)
OUTLINE_PX = 4
InArea = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of latitudes and longitudes


def search(scene: Scene, settings: Scan, folder: Path, area: InArea | None = None) -> None:
    """With an `area`, the result is all that is kept of the scene, so its chips are packed."""
    if not all(MIN_SCENE_PIXEL_M <= m <= MAX_SCENE_PIXEL_M for m in scene.pixel_m):
        raise SarshipError(
            f"{scene.where} has pixels finer than {MIN_SCENE_PIXEL_M} m or coarser than "
            f"{MAX_SCENE_PIXEL_M:,} m. Check its map grid, or resample it."
        )
    if scene.start and scene.start.year not in SCENE_YEARS:
        raise SarshipError(f"{scene.where} is dated {scene.start.year}. Check its time.")
    log.info("Searching %s", scene.where)
    found = detect(scene, settings)
    table = _located(scene, found.ships)
    if area:
        # Only now, since a ship outside the area may cast its ghost into it.
        inside = area(table["lat"].to_numpy(), table["lon"].to_numpy())
        table = table[inside].reset_index(drop=True)
        overview = found.overview * _in_area(scene, found.overview.shape, area)
        found = replace(found, ships=found.ships[inside], overview=overview)
    polarisations = "+".join(band.polarisation for band in scene.bands)
    record = Record(
        "", scene.where, "scenes", scene.sensor, scene.name, polarisations=polarisations
    )
    record = replace(
        record,
        product="GRD" if SENTINEL1_NAME.search(scene.name) else "",
        simulated=scene.simulated,
    )
    records = (
        replace(
            record, chip_id=row.detection_id, time=row.time, lat=row.lat, lon=row.lon, chip=chip
        )
        for row, chip in zip(table.itertuples(), found.ships["chip"], strict=True)
    )
    write_shard(records, folder, in_db=bool(area))
    table.to_parquet(folder / "detections.parquet", index=False)
    write_overview(scene, found, folder, has_shore=settings.shore_buffer_m is not None)
    sea_share = ((found.overview > 0) & ~found.masked).mean()
    notes = {
        "It has no open sea: all of it is land, shore or no-data.": not sea_share,
        "Its time is unknown, so no AIS can be matched. Put it in the file's name "
        "(20240403T103000), or give `--time`.": scene.start is None,
        "Its flight direction is unknown, so moving ships are matched without the Doppler "
        "correction. `--flight-heading` gives it.": np.isnan(
            scene.heading_deg(*np.zeros((2, 1)))
        ).all(),
    }
    SceneFacts(
        name=scene.name,
        where=scene.where,
        polarisations=polarisations,
        origin=scene.origin,
        shape=scene.shape,
        pixel_m=scene.pixel_m,
        searched_km2=sea_share * np.prod(scene.shape) * np.prod(scene.pixel_m) / 1e6,
        simulated=scene.simulated,
        notes=[note for note, applies in notes.items() if applies],
    ).write(folder)


def _in_area(scene: Scene, shape: tuple[int, ...], area: InArea) -> np.ndarray:
    """Which pixels of an overview of this shape lie in the area."""
    rows, cols = (
        (np.arange(0, n, OUTLINE_PX) + OUTLINE_PX / 2) * whole / n
        for n, whole in zip(shape, scene.shape, strict=True)
    )
    inside = area(*scene.lat_lon(rows[:, None], cols))
    return inside.repeat(OUTLINE_PX, 0).repeat(OUTLINE_PX, 1)[: shape[0], : shape[1]]


def _located(scene: Scene, ships: pd.DataFrame) -> pd.DataFrame:
    row, col, peak_db = (ships[column].to_numpy(float) for column in ("row", "col", "peak_db"))
    lat, lon = scene.lat_lon(row, col)
    shore_m = ships["shore_distance_m"].to_numpy(float)
    measurable = max(scene.pixel_m) <= MAX_MEASURING_PIXEL_M
    start = pd.Series(scene.start, ships.index, "datetime64[us, UTC]")
    file_row, file_col = row + scene.origin[0], col + scene.origin[1]
    ids = [f"{scene.name}_x{x:.0f}_y{y:.0f}" for x, y in zip(file_col, file_row, strict=True)]
    return pd.DataFrame(
        {
            "detection_id": pd.array(ids, dtype="str"),
            "time": (start + pd.to_timedelta(row * scene.seconds_per_row, "s"))
            .dt.round("ms")
            .dt.as_unit("us"),
            "lat": lat.round(6),
            "lon": lon.round(6),
            "flight_heading_deg": scene.heading_deg(row, col).round(2),
            "incidence_deg": scene.incidence_deg(row, col).round(2),
            "slant_range_m": scene.slant_range_m(row, col).round(),
            "length_m": ships["length_m"].to_numpy(float).round() if measurable else np.nan,
            "width_m": ships["width_m"].to_numpy(float).round() if measurable else np.nan,
            "axis_deg": _axis_deg(scene, ships, lat, lon) if measurable else np.nan,
            "score": ships["score"].to_numpy(float).round(3),
            "shore_distance_m": np.where(np.abs(shore_m) <= INLAND_M, shore_m.round(-1), np.nan),
            "on_land": shore_m < ON_LAND_M,
            "scene": scene.name,
            "row": file_row.round(1),
            "col": file_col.round(1),
            "pixel_m": max(scene.pixel_m),
            "contrast_sd": ships["deviations"].to_numpy(float).round(1),
            "ghost": ghosts(scene.xyz(row, col), peak_db, scene.ghost_offsets(row, col)),
            "simulated": scene.simulated,
        }
    )


def _axis_deg(scene: Scene, ships: pd.DataFrame, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Clockwise from north. The image does not tell the bow from the stern."""
    place, axis = (
        ships[each].to_numpy(float) for each in (["row", "col"], ["axis_down", "axis_across"])
    )
    along = scene.xyz(*(place + axis * max(scene.pixel_m) / scene.pixel_m).T) - scene.xyz(*place.T)
    return bearing_deg(lat, lon, along).round() % 180
