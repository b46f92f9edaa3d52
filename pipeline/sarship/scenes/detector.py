"""Searches a scene strip by strip, and cuts a chip for each ship just as training chips are cut."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from rasterio import DatasetReader

from sarship.ais.doppler import USUAL_INCIDENCE_DEG
from sarship.detection.detector import Detector, shipped_detector
from sarship.detection.ships import without_repeats
from sarship.files.rasters import reading_images
from sarship.scenes import cfar
from sarship.scenes.cfar_search import cfar_ships, peaks_in, thresholds_sd
from sarship.scenes.hulls import SHIP_COLUMNS, suppress_sidelobes
from sarship.scenes.images import open_image
from sarship.scenes.land import INLAND_M, SHORE_M, shore_distances_m
from sarship.scenes.learned_search import CANDIDATE_SHARE, MAX_PIXEL_M, LearnedSearch, cell_factor
from sarship.scenes.scene import Band, Scene
from sarship.scenes.strips import STRIP_BLOCKS, Strip, Strips
from sarship.settings.schema import Scan
from sarship_models.chip import Chip, make_chip


@dataclass(frozen=True)
class Found:
    ships: pd.DataFrame  # `SHIP_COLUMNS`, `shore_distance_m` and `chip`
    overview: np.ndarray  # the first band's amplitude; 0 is no data
    masked: np.ndarray  # the overview's land, and any sea that was not searched
    overview_px: int  # the scene's pixels to one of the overview's


def detect(scene: Scene, settings: Scan) -> Found:
    is_learned = settings.detector != "cfar" and max(scene.pixel_m) <= MAX_PIXEL_M
    factor = cell_factor(scene) if is_learned else max(1, round(cfar.CELL_M / max(scene.pixel_m)))
    layout = Strips(scene, factor)
    if settings.shore_buffer_m is None:
        shore_m = np.full([-(-n // layout.block_px) for n in scene.shape], np.inf)
    else:
        shore_m = shore_distances_m(scene, layout.block_px)
    searched = searched_at(shore_m, settings.shore_buffer_m or 0, is_learned)
    learned = LearnedSearch(layout, _detector(settings), settings) if is_learned else None
    open_water = searched & (shore_m > SHORE_M) & (not learned.is_picture) if learned else searched
    share = CANDIDATE_SHARE if learned else 1

    def read(
        image: DatasetReader, band: Band, deviations: float
    ) -> Iterator[tuple[Strip, list[cfar.Peak]]]:
        for strip in layout.read(image, band):
            yield strip, peaks_in(layout, strip, open_water, deviations, share)

    ships, overview = [], []
    with ExitStack() as stack:
        stack.enter_context(reading_images())
        images = [stack.enter_context(open_image(band.path, scene.where)) for band in scene.bands]
        readers = list(
            map(read, images, scene.bands, thresholds_sd(settings.threshold_sd, len(images)))
        )
        # Each polarisation is read in a thread of its own, while the network sees the last strip.
        pool = stack.enter_context(ThreadPoolExecutor(len(readers)))
        coming = pool.map(next, readers)
        for top in range(0, scene.shape[0], height := STRIP_BLOCKS * layout.block_px):
            strips, peaks = map(list, zip(*coming, strict=True))
            if top + height < scene.shape[0]:
                coming = pool.map(next, readers)
            if learned:
                own = (layout.blocks_of(each, strips[0]) for each in (searched, shore_m))
                found = learned.ships(strips, peaks, *own)
            else:
                found = cfar_ships(layout, strips, peaks)
            table = _distinct(pd.DataFrame(found, columns=SHIP_COLUMNS), scene)
            table = table[table["row"].between(-0.5, scene.shape[0] - 0.5)]
            ships += [
                ship | {"chip": _chip(layout, strips, ship)} for ship in table.to_dict("records")
            ]
            cells = strips[0].cells[layout.own_cells.start : layout.own_cells.stop]
            overview.append(cfar.averaged(cells, layout.overview_step))
    # Again over the whole scene, for the ships on a seam between strips.
    table = _distinct(pd.DataFrame(ships, columns=[*SHIP_COLUMNS, "chip"]), scene)
    table = table.sort_values(["row", "col"], ignore_index=True)
    blocks = (table[["row", "col"]].to_numpy(float) // layout.block_px).astype(int)
    table["shore_distance_m"] = shore_m[*blocks.clip(0, np.array(shore_m.shape) - 1).T]
    step = layout.overview_step
    rows, cols = (n // factor // step for n in scene.shape)
    masked = ~searched | (shore_m < 0)
    masked = masked.repeat(cfar.BLOCK // step, 0).repeat(cfar.BLOCK // step, 1)
    return Found(table, np.concatenate(overview)[:rows, :cols], masked[:rows, :cols], factor * step)


def searched_at(shore_m: np.ndarray, buffer_m: float, is_learned: bool) -> np.ndarray:
    """The CFAR cannot tell a ship from a quay, so it keeps away from the shore."""
    if is_learned and not buffer_m:
        return shore_m >= -INLAND_M
    return shore_m > (buffer_m or SHORE_M)


def _detector(settings: Scan) -> Detector:
    is_shipped = settings.detector == "learned"
    return shipped_detector() if is_shipped else Detector.load(Path(settings.detector))


def _distinct(ships: pd.DataFrame, scene: Scene) -> pd.DataFrame:
    """Without sidelobes, and without a second detection of one hull."""
    by_hull = ships["by_hull"].astype(bool)
    ships = pd.concat([suppress_sidelobes(ships[by_hull], scene.pixel_m), ships[~by_hull]])
    if by_hull.all():
        return ships
    values = ships[["row", "col", "length_m", "width_m", "axis_down", "score"]].to_numpy(
        float, copy=True
    )
    values[:, :2] *= np.array(scene.pixel_m) / max(scene.pixel_m)
    values[:, 2:4] /= max(scene.pixel_m)
    values[:, 4] = np.arctan2(ships["axis_across"].to_numpy(float), values[:, 4])
    return ships.iloc[without_repeats(values)]


def _chip(layout: Strips, strips: list[Strip], ship: dict[str, float]) -> Chip:
    """As sigma0 if it can be. A product is calibrated as OpenSARShip is, with its noise."""
    scene, row, col = layout.scene, round(ship["row"]), round(ship["col"])
    steps = np.arange(-layout.reach, layout.reach + 1)
    units, bands = scene.units, {}
    for band, pixels in zip(scene.bands, layout.square(strips, row, col), strict=True):
        if band.gain:
            # The gain changes slowly, and hardly at all from row to row.
            pixels = (pixels / band.gain(np.full(len(steps), row), col + steps)) ** 2
            units = "sigma0"
        bands[band.polarisation in ("VV", "HH")] = pixels
    chip = make_chip(bands.get(True), bands.get(False), scene.pixel_m, units, scene.thermal_noise)
    if scene.is_gamma0 and chip.radiometry == "calibrated":
        incidence_deg = scene.incidence_deg(np.array([row]), np.array([col]))
        for pixels in chip.bands:
            pixels *= np.cos(np.radians(np.nan_to_num(incidence_deg, nan=USUAL_INCIDENCE_DEG)))
    return chip
