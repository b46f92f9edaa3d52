"""Reads a scene in strips, each with a margin above and below."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import rasterio
from rasterio.windows import Window

from sarship.files.rasters import unpacked
from sarship.scenes import cfar
from sarship.scenes.scene import Band, Scene

STRIP_BLOCKS = 32
CHIP_M = 800
OVERVIEW_PX = 1700
MIN_MARGIN_BLOCKS = 3


@dataclass(frozen=True)
class Strip:
    """Of one band. No-data is 0."""

    top: int  # the scene's row at which the margin begins
    pixels: np.ndarray  # as stored
    cells: np.ndarray  # amplitude, averaged


@dataclass(frozen=True)
class Strips:
    """A cell is `factor` pixels a side, and a block is 16 cells."""

    scene: Scene
    factor: int

    @property
    def block_px(self) -> int:
        return self.factor * cfar.BLOCK

    @property
    def cell_m(self) -> float:
        return self.factor * max(self.scene.pixel_m)

    @property
    def reach(self) -> int:
        """Of a chip, in pixels."""
        return max(4, round(CHIP_M / 2 / min(self.scene.pixel_m)))

    @property
    def margin_blocks(self) -> int:
        """Enough for a ring, the network's view, or a chip around a hull's end."""
        return max(MIN_MARGIN_BLOCKS, math.ceil(2 * self.reach / self.block_px))

    @property
    def own_cells(self) -> range:
        return range(
            self.margin_blocks * cfar.BLOCK, (self.margin_blocks + STRIP_BLOCKS) * cfar.BLOCK
        )

    @property
    def overview_step(self) -> int:
        """Cells to a pixel of the overview."""
        longest = max(self.scene.shape) / self.factor
        return next((step for step in (1, 2, 4, 8) if longest / step <= OVERVIEW_PX), cfar.BLOCK)

    def read(self, image: rasterio.DatasetReader, band: Band) -> Iterator[Strip]:
        """Each row is read once and in order, since going back in a zip is slow."""
        margin, step = self.margin_blocks * self.block_px, STRIP_BLOCKS * self.block_px
        carried = self._rows(image, band.index, -margin, margin)
        for top in range(0, self.scene.shape[0], step):
            pixels = np.concatenate(
                [carried, self._rows(image, band.index, top + margin, top + margin + step)]
            )
            carried = pixels[-2 * margin :]
            yield Strip(top - margin, pixels, cfar.averaged(self.amplitude(pixels), self.factor))

    def blocks_of(self, values: np.ndarray, strip: Strip) -> np.ndarray:
        """From a value for each block of the scene, those of the strip's blocks."""
        first, columns = strip.top // self.block_px, math.ceil(strip.cells.shape[1] / cfar.BLOCK)
        rows = np.arange(first, first + len(strip.cells) // cfar.BLOCK)
        return values.take(rows, axis=0, mode="clip")[:, :columns]

    def amplitude(self, pixels: np.ndarray) -> np.ndarray:
        if self.scene.units == "sigma0":
            # Removing thermal noise can leave a measured pixel below zero.
            return np.sqrt(np.where(pixels < 0, 1e-6, pixels), dtype=np.float32)
        if self.scene.units == "db":
            return np.where(pixels == 0, 0, 10 ** (pixels.astype(np.float32) / 20))
        return pixels

    def square(self, strips: list[Strip], row: int, col: int) -> np.ndarray:
        """The stored pixels of a chip around this place of the scene."""
        return np.stack([cfar.window(s.pixels, row - s.top, col, self.reach) for s in strips])

    def _rows(self, image: rasterio.DatasetReader, index: int, top: int, bottom: int) -> np.ndarray:
        (height, width), origin = self.scene.shape, self.scene.origin
        first, last = np.clip([top, bottom], 0, height)
        stored = image.read(index, window=Window(origin[1], origin[0] + first, width, last - first))
        rows = unpacked(stored, image, index)
        if beyond := bottom - top - len(rows):
            above = max(-top, 0)
            rows = np.pad(rows, ((above, beyond - above), (0, 0)))
        is_float = rows.dtype.kind == "f"
        return np.nan_to_num(rows, copy=False, posinf=0, neginf=0) if is_float else rows
