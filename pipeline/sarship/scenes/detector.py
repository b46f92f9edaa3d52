"""Searches a scene strip by strip, and cuts a chip for each ship just as training chips are cut."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pandas as pd
import rasterio
from rasterio.windows import Window
from scipy import ndimage

from sarship.ais.doppler import USUAL_INCIDENCE_DEG
from sarship.files.rasters import reading_images, unpacked
from sarship.scenes import cfar
from sarship.scenes.hulls import measure_hull, suppress_sidelobes
from sarship.scenes.images import open_image
from sarship.scenes.land import is_land
from sarship.scenes.scene import Band, Scene
from sarship.settings.schema import Scan
from sarship_models.chip import Chip, make_chip

STRIP_BLOCKS = 32
CHIP_M = 800
CO_POL_CAUTION = 1.25  # waves and wind streaks flash in co-pol, and hardly in cross-pol
OVERVIEW_PX = 1700
PEAK_COLUMNS = "peak_row peak_col row col length_m axis_down axis_across peak_db deviations"


@dataclass(frozen=True)
class Found:
    ships: pd.DataFrame  # `PEAK_COLUMNS` and `chip`
    overview: np.ndarray  # the first band's amplitude; 0 is no data
    masked: np.ndarray  # the overview's land and shore


def detect(scene: Scene, settings: Scan) -> Found:
    factor = max(1, round(cfar.CELL_M / max(scene.pixel_m)))
    block_px = factor * cfar.BLOCK
    land = _land(scene, block_px, settings.shore_buffer_m)
    search = _Search(scene, settings, factor, land)
    ships, overview = [], []
    with ExitStack() as stack, ThreadPoolExecutor(len(scene.bands)) as pool:
        stack.enter_context(reading_images())
        images = [stack.enter_context(open_image(band.path, scene.where)) for band in scene.bands]
        readers = [
            search.strips(image, band) for image, band in zip(images, scene.bands, strict=True)
        ]
        for top in range(0, scene.shape[0], STRIP_BLOCKS * block_px):
            # Each polarisation is read and searched in a thread of its own.
            strips = list(pool.map(next, readers))
            ships += search.ships(top - search.margin, strips)
            overview.append(strips[0].overview)
    table = pd.DataFrame(ships, columns=[*PEAK_COLUMNS.split(), "chip"])
    # Again over the whole scene, for the ships on a seam between strips.
    table = suppress_sidelobes(table, scene.pixel_m).sort_values(["row", "col"], ignore_index=True)
    step = search.overview_step
    rows, cols = (n // factor // step for n in scene.shape)
    masked = land.repeat(cfar.BLOCK // step, 0).repeat(cfar.BLOCK // step, 1)
    return Found(table, np.concatenate(overview)[:rows, :cols], masked[:rows, :cols])


@dataclass(frozen=True)
class _Strip:
    pixels: np.ndarray  # as stored, with the margin above and below; no-data is 0
    peaks: list[cfar.Peak]
    overview: np.ndarray


@dataclass(frozen=True)
class _Search:
    scene: Scene
    settings: Scan
    factor: int
    land: np.ndarray

    @property
    def reach(self) -> int:
        return max(4, round(CHIP_M / 2 / min(self.scene.pixel_m)))

    @property
    def overview_step(self) -> int:
        """Cells to a pixel of the overview."""
        longest = max(self.scene.shape) / self.factor
        return next((step for step in (1, 2, 4, 8) if longest / step <= OVERVIEW_PX), cfar.BLOCK)

    @property
    def margin(self) -> int:
        """Whole blocks, enough for a ring, a block's neighbours, or a chip around a hull's end."""
        block_px = self.factor * cfar.BLOCK
        return max(2, math.ceil(2 * self.reach / block_px)) * block_px

    def strips(self, image: rasterio.DatasetReader, band: Band) -> Iterator[_Strip]:
        """Each row is read once and in order, since going back in a zip is slow."""
        block_px, margin = self.factor * cfar.BLOCK, self.margin
        step, spare = STRIP_BLOCKS * block_px, margin // block_px
        land = np.pad(self.land, ((spare, STRIP_BLOCKS + spare), (0, 0)))
        deviations = self.settings.threshold_sd
        if len(self.scene.bands) == 2 and band is self.scene.bands[0]:
            deviations *= CO_POL_CAUTION
        carried = _read(self.scene, image, band.index, -margin, margin)
        for top in range(0, self.scene.shape[0], step):
            pixels = np.concatenate(
                [carried, _read(self.scene, image, band.index, top + margin, top + margin + step)]
            )
            carried = pixels[-2 * margin :]
            cells = cfar.averaged(self._amplitude(pixels), self.factor)
            own = range(margin // self.factor, (margin + step) // self.factor)
            overview = cfar.averaged(cells[own.start : own.stop], self.overview_step)
            ashore = land[top // block_px :][: STRIP_BLOCKS + 2 * spare]
            if ashore.any():
                cells[ashore.repeat(cfar.BLOCK, 0).repeat(cfar.BLOCK, 1)[:, : cells.shape[1]]] = 0
            cell_m = self.factor * max(self.scene.pixel_m)
            yield _Strip(pixels, cfar.find_peaks(cells, cell_m, deviations, own), overview)

    def ships(self, top: int, strips: list[_Strip]) -> list[dict[str, object]]:
        def square(row: int, col: int) -> np.ndarray:
            return np.stack([cfar.window(strip.pixels, row, col, self.reach) for strip in strips])

        best = {}
        for peak in sorted(
            (p for strip in strips for p in strip.peaks), key=lambda p: p.deviations
        ):
            best[
                peak.row * self.factor + self.factor // 2, peak.col * self.factor + self.factor // 2
            ] = peak
        rows = []
        for (row, col), peak in best.items():
            amplitude = self._amplitude(square(row, col)).astype(np.float32)
            hull = measure_hull(amplitude, self.scene.pixel_m)
            # Summed over the bands, so that peaks found in either can be ranked together.
            power = (
                (cfar.window(amplitude, self.reach, self.reach, self.factor // 2) ** 2)
                .sum(axis=0)
                .max()
            )
            place = {
                "peak_row": top + row,
                "peak_col": col,
                "row": top + row + hull["down"],
                "col": col + hull["across"],
            }
            rows.append(
                hull | place | {"peak_db": 10 * math.log10(power), "deviations": peak.deviations}
            )
        kept = suppress_sidelobes(
            pd.DataFrame(rows, columns=PEAK_COLUMNS.split()), self.scene.pixel_m
        )
        ships = kept.to_dict("records")
        for ship in ships:
            row, col = round(ship["row"]), round(ship["col"])
            ship["chip"] = self._chip(square(row - top, col), row, col)
        return ships

    def _amplitude(self, pixels: np.ndarray) -> np.ndarray:
        if self.scene.units == "sigma0":
            # Removing thermal noise can leave a measured pixel below zero.
            return np.sqrt(np.where(pixels < 0, 1e-6, pixels), dtype=np.float32)
        if self.scene.units == "db":
            return np.where(pixels == 0, 0, 10 ** (pixels.astype(np.float32) / 20))
        return pixels

    def _chip(self, square: np.ndarray, row: int, col: int) -> Chip:
        """As sigma0 if it can be. A product is calibrated as OpenSARShip is, with its noise."""
        steps = np.arange(-self.reach, self.reach + 1)
        units, bands = self.scene.units, {}
        for band, pixels in zip(self.scene.bands, square, strict=True):
            if band.gain:
                # The gain changes slowly, and hardly at all from row to row.
                pixels = (pixels / band.gain(np.full(len(steps), row), col + steps)) ** 2
                units = "sigma0"
            bands[band.polarisation in ("VV", "HH")] = pixels
        scene = self.scene
        chip = make_chip(
            bands.get(True), bands.get(False), scene.pixel_m, units, scene.thermal_noise
        )
        if scene.is_gamma0 and chip.radiometry == "calibrated":
            incidence_deg = scene.incidence_deg(np.array([row]), np.array([col]))
            for pixels in chip.bands:
                pixels *= np.cos(np.radians(np.nan_to_num(incidence_deg, nan=USUAL_INCIDENCE_DEG)))
        return chip


def _read(
    scene: Scene, image: rasterio.DatasetReader, index: int, top: int, bottom: int
) -> np.ndarray:
    """These rows, with no-data and rows beyond the image as 0."""
    first, last = np.clip([top, bottom], 0, scene.shape[0])
    window = Window(scene.origin[1], scene.origin[0] + first, scene.shape[1], last - first)
    stored = image.read(index, window=window)
    rows = unpacked(stored, image, index)
    if beyond := bottom - top - len(rows):
        above = max(-top, 0)
        rows = np.pad(rows, ((above, beyond - above), (0, 0)))
    return np.nan_to_num(rows, copy=False, posinf=0, neginf=0) if rows.dtype.kind == "f" else rows


def _land(scene: Scene, block_px: int, buffer_m: float | None) -> np.ndarray:
    """The blocks that hold land, or lie within the buffer of it."""
    shape = tuple(math.ceil(n // (block_px // cfar.BLOCK) / cfar.BLOCK) for n in scene.shape)
    if buffer_m is None:
        return np.zeros(shape, dtype=bool)
    # Coarse pixels make large blocks, which are probed at several points.
    probes = math.ceil(block_px * max(scene.pixel_m) / 400)
    rows, cols = ((np.arange(n * probes) + 0.5) * block_px / probes for n in shape)
    land = np.stack([is_land(*scene.lat_lon(np.full(len(cols), row), cols)) for row in rows])
    if land.any():
        step_m = np.array(scene.pixel_m) * block_px / probes
        land = ndimage.distance_transform_edt(~land, step_m) <= buffer_m
    return land.reshape(shape[0], probes, shape[1], probes).max(axis=(1, 3))
