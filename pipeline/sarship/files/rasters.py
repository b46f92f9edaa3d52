"""Decodes one image of a tree with rasterio, from memory."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import rasterio
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.session import DummySession

from sarship.files.tree import Tree
from sarship.limits import MAX_CHIP_BANDS, MAX_CHIP_SIDE_PX, Allowance
from sarship_models.errors import SarshipError

SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg")
# Other drivers, such as VRT, can point at files anywhere.
DRIVERS = ["GTiff", "PNG", "JPEG"]
SIMULATED_TAG = "SARSHIP_SIMULATED"
METRES_PER_DEGREE = 111_320
WGS_84 = "EPSG:4326"
# GDAL's own errors, and those about a projection, are not RasterioErrors.
UNREADABLE = (RasterioError, CPLE_BaseError, CRSError, UnicodeDecodeError)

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
            bands = _measurements(image, where)
            names = tuple((name or "").upper() for name in image.descriptions[: len(bands)])
            return Raster(bands, names, _pixel_m(image), SIMULATED_TAG in image.tags())
    except UNREADABLE as error:
        raise SarshipError(f"{where} is not a readable image. Replace or remove it.") from error


def unpacked(stored: np.ndarray, image: rasterio.DatasetReader, index: int) -> np.ndarray:
    """A band's real values, with no-data as 0. rasterio applies neither scale nor offset."""
    scale, offset = image.scales[index - 1], image.offsets[index - 1]
    is_packed = (scale, offset) != (1, 0)
    values = (stored * scale + offset).astype(np.float32) if is_packed else stored
    if image.nodata or (is_packed and image.nodata == 0):
        values[stored == image.nodata] = 0
    return values


def _measurements(image: rasterio.DatasetReader, where: str) -> np.ndarray:
    """What the bands stand for, however a picture was saved."""
    bands, meanings = image.read(), image.colorinterp
    if meanings[0] == ColorInterp.palette:
        palette = np.array(list(image.colormap(1).values()), np.uint8)
        colours = palette[:, :3].T.take(bands[0], axis=1, mode="clip")
        if (colours[0] != colours).any():
            raise SarshipError(f"{where} is in false colours. Save it in grey, with no palette.")
        return colours[:1]
    if meanings[-1] == ColorInterp.alpha and np.isin(bands[-1], (0, 2**8 - 1, 2**16 - 1)).all():
        bands = bands[:-1] if len(bands) > 1 else bands
    if bands.dtype != np.uint8 or set(image.scales) != {1}:
        return np.array([unpacked(band, image, index) for index, band in enumerate(bands, 1)])
    is_grey = len(bands) >= 3 and (bands[0] == bands[1:3]).all()
    return bands[:1] if is_grey else bands


def _pixel_m(image: rasterio.DatasetReader) -> tuple[float, float] | None:
    if not image.crs or image.transform.is_identity:
        return None
    across, down = image.res
    if image.crs.is_geographic:
        shrink = math.cos(math.radians(image.transform.f))
        return down * METRES_PER_DEGREE, across * METRES_PER_DEGREE * shrink
    if image.crs.to_dict().get("proj") == "merc":
        # Its metres are true at one latitude only. Web maps and their exports are in it.
        _, (top, bottom) = warp.transform(image.crs, WGS_84, *image.xy([0, 1], [0, 0]))
        metres = abs(top - bottom) * METRES_PER_DEGREE / down
    else:
        metres = image.crs.linear_units_factor[1] if image.crs.is_projected else 1
    return down * metres, across * metres
