"""Decodes one image of a tree with rasterio, from memory."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.session import DummySession

from sarship.limits import MAX_CHIP_BANDS, MAX_CHIP_SIDE_PX, Allowance
from sarship.sources.record import Record
from sarship.sources.tree import Tree
from sarship_models.errors import SarshipError

SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg")
# Other drivers, such as VRT, can point at files anywhere.
DRIVERS = ["GTiff", "PNG", "JPEG"]
SIMULATED_TAG = "SARSHIP_SIMULATED"
METRES_PER_DEGREE = 111_320

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True)
class Raster:
    bands: np.ndarray
    band_names: tuple[str, ...]
    pixel_m: tuple[float, float] | None
    simulated: bool


def is_image(file: str) -> bool:
    return file.lower().endswith(SUFFIXES)


def reading_images() -> rasterio.Env:
    """One environment for many images: each would otherwise set up its own, and an AWS session."""
    return rasterio.Env(
        session=DummySession(), GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_CACHEMAX=256 * 2**20
    )


def read_raster(tree: Tree, file: str) -> Raster:
    where = tree.path(file)
    if not (content := tree.read(file)):
        raise SarshipError(f"{where} is empty. Replace or remove it.")
    try:
        with rasterio.MemoryFile(content) as memory, memory.open(driver=DRIVERS) as image:
            if max(image.shape) > MAX_CHIP_SIDE_PX or image.count > MAX_CHIP_BANDS:
                raise SarshipError(
                    f"{where} has {image.count} bands of {image.width} by {image.height} pixels. "
                    f"A chip has at most {MAX_CHIP_BANDS} of {MAX_CHIP_SIDE_PX} a side: "
                    "cut the ship out."
                )
            decoded = image.count * image.width * image.height * 4
            Allowance.for_pixels(where, len(content)).spend(decoded)
            bands = image.read()
            if image.nodata is not None and bands.dtype != np.uint8:
                bands[bands == image.nodata] = 0
            if bands.dtype == np.uint8 and len(bands) >= 3 and (bands[0] == bands[1:3]).all():
                bands = bands[:1]  # a grey picture saved in colour
            names = tuple((name or "").upper() for name in image.descriptions[: len(bands)])
            return Raster(bands, names, _pixel_m(image), SIMULATED_TAG in image.tags())
    except (RasterioError, UnicodeDecodeError) as error:
        raise SarshipError(f"{where} is not a readable image. Replace or remove it.") from error


def _pixel_m(image: rasterio.DatasetReader) -> tuple[float, float] | None:
    if not image.crs or image.transform.is_identity:
        return None
    across, down = image.res
    if image.crs.is_geographic:
        shrink = math.cos(math.radians(image.transform.f))
        return down * METRES_PER_DEGREE, across * METRES_PER_DEGREE * shrink
    metres = image.crs.linear_units_factor[1] if image.crs.is_projected else 1
    return down * metres, across * metres


def bands_are_swapped(records: Iterable[Record]) -> bool:
    """For an unstated band order. Sea is brighter in co-pol, in a scene if not in every chip."""
    in_order = [
        np.nanmedian(chip.co_pol) >= np.nanmedian(chip.cross_pol)
        for record in records
        if (chip := record.chip) and chip.radiometry != "stretched"
        if chip.co_pol is not None and chip.cross_pol is not None
    ]
    return bool(in_order and np.mean(in_order) < 0.5)


def swapped(record: Record) -> Record:
    if not (chip := record.chip) or len(chip.bands) != 2:
        return record
    return replace(record, chip=replace(chip, co_pol=chip.cross_pol, cross_pol=chip.co_pol))
