"""Finds a strip's ships with the learned detector.

On a Sentinel-1 sea the network looks only where a CFAR sees something bright, and along the shore.
In open water the CFAR's evidence also counts, and the hull is measured from the pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sarship.detection.detector import BLOCK_PX, Detector, coarser
from sarship.detection.inputs import GREY_FLOOR
from sarship.detection.ships import ANGLE, COL, LENGTH, LOGIT, ROW, WIDTH
from sarship.scenes import cfar
from sarship.scenes.cfar_search import thresholds_sd
from sarship.scenes.hulls import BLUR_M, MAX_LENGTH_M, Ship, ship_at_peak
from sarship.scenes.land import ON_LAND_M, SHORE_M
from sarship.scenes.scene import Scene
from sarship.scenes.strips import Strip, Strips
from sarship.settings.schema import Scan

MAX_PIXEL_M = 50  # in coarser pixels a ship has no shape
FINE_PIXEL_M = 8  # finer pixels are all shown to the network
FINEST_M = 2  # and still finer ones are averaged, or a large ship would not fit its view
WATER_CONTRAST = 1.35  # inland water is at most this much brighter than the sea, in amplitude
WATER_REACH_M = 120
MIN_WATER_SHARE = 0.6
CANDIDATE_SHARE = 0.8  # of the CFAR's threshold


def cell_factor(scene: Scene) -> int:
    pixel_m = max(scene.pixel_m)
    if pixel_m < FINE_PIXEL_M:
        return 2 * max(1, int(FINEST_M / pixel_m))
    return max(1, round(cfar.CELL_M / pixel_m))


@dataclass
class LearnedSearch:
    layout: Strips
    detector: Detector
    settings: Scan
    sea_level: float = math.nan  # of the last band, in the latest strip that had any sea

    @cached_property
    def shrink(self) -> int:
        """The scene's pixels to one of the network's."""
        return self.layout.factor // 2 if max(self.layout.scene.pixel_m) < FINE_PIXEL_M else 1

    @cached_property
    def is_picture(self) -> bool:
        """Clipped or fine pixels, in which the CFAR's statistics say little."""
        scene = self.layout.scene
        return scene.units == "8bit" or max(scene.pixel_m) < FINE_PIXEL_M

    def ships(
        self,
        strips: list[Strip],
        peaks: list[list[cfar.Peak]],
        searched: np.ndarray,
        shore_m: np.ndarray,
    ) -> list[Ship]:
        """`searched` and `shore_m` have a value for each of the strip's blocks."""
        is_open = searched & (shore_m > SHORE_M)
        # The row and column of each peak, and how many times its band's threshold it reaches.
        candidates = np.reshape(
            [
                (p.row, p.col, p.deviations / sd)
                for own, sd in zip(peaks, self._thresholds_sd, strict=True)
                for p in own
            ],
            (-1, 3),
        )
        wanted = self._wanted(strips, candidates[:, :2].astype(int), searched, shore_m)
        certain = candidates[candidates[:, 2] >= 1, :2]
        if not wanted.any():
            return []
        find = self.detector.find_at_two_scales if self.is_picture else self.detector.find
        wanted = coarser(wanted, BLOCK_PX * self.shrink // self.layout.block_px)
        found = find([self._band(strip) for strip in strips], wanted)
        found[:, :2] = (found[:, :2] + 0.5) * self.shrink - 0.5
        found[:, [LENGTH, WIDTH]] *= self.shrink
        ships = []
        for each in found:
            cell = ((each[:2] + 0.5) // self.layout.factor).astype(int)
            block = tuple(np.minimum(cell // cfar.BLOCK, np.array(searched.shape) - 1))
            # A ship on a seam is taken from both strips, and its repeat is dropped later.
            own = self.layout.own_cells
            if not (own.start - 2 <= cell[0] < own.stop + 2 and searched[block]):
                continue
            if shore_m[block] < ON_LAND_M and not self._is_afloat(strips[-1], cell, each):
                continue
            if ship := self._ship(strips, each, cell, is_open[block], certain):
                ships.append(ship)
        return ships

    def _wanted(
        self, strips: list[Strip], peaks: np.ndarray, searched: np.ndarray, shore_m: np.ndarray
    ) -> np.ndarray:
        wanted = searched & (shore_m >= ON_LAND_M)
        if not self.is_picture:
            bright = np.zeros_like(wanted)
            bright[*(peaks // cfar.BLOCK).T] = True
            wanted &= bright | (shore_m <= SHORE_M)
        if (inland := searched & (shore_m < ON_LAND_M)).any():
            levels = cfar.averaged(strips[-1].cells, cfar.BLOCK // 4)
            levels = np.pad(
                levels, [(0, 4 * b - n) for b, n in zip(wanted.shape, levels.shape, strict=True)]
            )
            quarters = levels.reshape(len(wanted), 4, -1, 4).swapaxes(1, 2)
            if (sea := quarters[shore_m > 0]).any():
                self.sea_level = float(np.median(sea[sea > 0]))
            is_water = (quarters > 0) & (quarters < WATER_CONTRAST * self.sea_level)
            # Only where water has something bright in or beside it.
            highest = cfar.highest(cfar.blocks(strips[-1].cells))
            wanted |= inland & (is_water.mean(axis=(2, 3)) >= 0.25) & (highest > 3 * self.sea_level)
        margin = self.layout.margin_blocks - 1
        wanted[:margin] = wanted[len(wanted) - margin :] = False
        has_data = cfar.highest(cfar.blocks(strips[0].cells)) > 0
        return wanted & ndimage.binary_dilation(has_data)

    @cached_property
    def _thresholds_sd(self) -> list[float]:
        return thresholds_sd(self.settings.threshold_sd, len(self.layout.scene.bands))

    def _band(self, strip: Strip) -> np.ndarray:
        amplitude = self.layout.amplitude(strip.pixels)
        if self.layout.scene.units == "8bit":
            rows = strip.top + np.arange(len(amplitude))[:, None]
            amplitude = amplitude + np.float32(GREY_FLOOR) * (
                (rows >= 0) & (rows < self.layout.scene.shape[0])
            )
        return amplitude if self.shrink == 1 else cfar.averaged(amplitude, self.shrink)

    def _is_afloat(self, strip: Strip, cell: np.ndarray, found: np.ndarray) -> bool:
        """Whether what the map calls land is, around this ship, as dark as the sea."""
        reach = round(found[LENGTH] / 2 / self.layout.factor + WATER_REACH_M / self.layout.cell_m)
        around = ndimage.uniform_filter(cfar.window(strip.cells, cell[0], cell[1], reach), 3)
        is_water = (around > 0) & (around < WATER_CONTRAST * self.sea_level)
        return bool(is_water.mean() >= MIN_WATER_SHARE)

    def _ship(
        self,
        strips: list[Strip],
        found: np.ndarray,
        cell: np.ndarray,
        is_open: bool,
        certain: np.ndarray,
    ) -> Ship | None:
        layout, calibration = self.layout, self.detector.calibration
        score = float(calibration.scores(found[LOGIT]))
        is_sure = score >= (self.settings.min_score or calibration.min_score)
        has_cfar = is_open and not self.is_picture
        reach = max(2, round(found[LENGTH] / 2 / layout.factor))
        is_bright = has_cfar and (np.abs(certain - cell).max(axis=1) <= reach).any()
        if not (is_sure or (is_bright and not self.settings.min_score)):
            return None
        peaks = [cfar.peak_near(s.cells, cell[0], cell[1], reach, layout.cell_m) for s in strips]
        margins = np.array([peak.deviations for peak in peaks]) / self._thresholds_sd
        peak = peaks[margins.argmax()]
        if not any(strip.cells[peak.row, peak.col] for strip in strips):
            return None
        pixel_m = np.array(layout.scene.pixel_m)
        axis = np.array([math.cos(found[ANGLE]), math.sin(found[ANGLE])]) * pixel_m
        length_m, width_m = found[[LENGTH, WIDTH]] * np.hypot(*axis)
        place = found[[ROW, COL]] + [strips[0].top, 0]
        if has_cfar and (not is_sure or length_m < 1.3 * MAX_LENGTH_M):
            # The pixels measure better, unless the network is sure of another hull.
            hull = ship_at_peak(layout, strips, peak)
            apart_m = np.hypot(*((place - [hull["row"], hull["col"]]) * pixel_m))
            if not is_sure or apart_m <= max(length_m, hull["length_m"]) / 2 + 2 * pixel_m.max():
                return hull | {"score": score, "by_hull": True}
        blur_m = 0 if self.is_picture else BLUR_M
        power = sum(float(strip.cells[peak.row, peak.col]) ** 2 for strip in strips)
        return {
            "row": place[0],
            "col": place[1],
            "length_m": max(length_m - blur_m, pixel_m.max()),
            "width_m": max(width_m - blur_m, pixel_m.max()),
            "axis_down": axis[0] / np.hypot(*axis),
            "axis_across": axis[1] / np.hypot(*axis),
            "score": score,
            "peak_db": 10 * math.log10(power),
            "deviations": peak.deviations,
            "by_hull": False,
        }
