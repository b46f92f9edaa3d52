"""Fetches one scene: reads the tiles that lie in the area, searches them, and keeps the result."""

import math
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast

import numpy as np
import tifffile
from scipy import ndimage

from sarship.fetch.area import Area
from sarship.fetch.products import ARCHIVE, image_path
from sarship.fetch.sparse import SparseCopy, known_hash
from sarship.files.rasters import reading_images
from sarship.files.tree import on_disk
from sarship.hashing import files_hash
from sarship.scenes import safe
from sarship.scenes.discovery import sources
from sarship.scenes.fetched import REFERENCE, Asset, Reference
from sarship.scenes.scene import Scene
from sarship.scenes.search import search
from sarship.sentinel1 import POLARISATIONS
from sarship.settings.schema import Scan
from sarship_models.errors import SarshipError

CELL_PX = 64
# A ship's ghost lies up to 6 km from it along the flight. Across it, a chip and its ring suffice.
MARGIN_M = (7000, 1000)
# An image that is mostly needed is read whole if it has a checksum, so that this can be checked.
VERIFY_FROM_SHARE = 0.5
SEARCHING = threading.Lock()  # one search keeps two cores busy, while others download


@dataclass(frozen=True)
class SceneJob:
    name: str  # of its folder in data/fetched/
    reference: Reference
    share: float  # of the scene that is to be read, as its footprint suggests


def fetch_scene(
    job: SceneJob,
    area: Area,
    settings: Scan,
    copy_of: Callable[[str, str, Path], SparseCopy],
    scratch: Path,
    into: Path,
) -> None:
    """`copy_of` takes an address, a name for messages, and the path of the copy."""
    product, verified = job.reference.product, []
    folder = scratch / product.name
    images = {path: a for path, a in product.assets.items() if path.startswith("measurement/")}

    def opened(path: str, asset: Asset) -> SparseCopy:
        copy = stack.enter_context(copy_of(asset.address, asset.address, folder / path))
        if asset.size not in (None, copy.size):
            raise SarshipError(
                f"{asset.address} has {copy.size:,} bytes, and the catalogue says {asset.size:,}."
            )
        return copy

    with ExitStack() as stack:
        for path in product.assets.keys() - images.keys():
            if opened(path, asset := product.assets[path]).verify(asset.checksum):
                verified.append(path)
        if ARCHIVE not in product.assets:
            polarisation = next(p for p in POLARISATIONS if image_path(p) in images)
            geometry = safe.read_geometry(on_disk(folder, product.name), polarisation)
            needed = _needed_cells(geometry, area)
            for path, asset in images.items():
                if _read_tiles(opened(path, asset), needed, asset.checksum):
                    verified.append(path)
    with SEARCHING, reading_images():
        scene = sources(on_disk(folder, product.name))[0].open()
        scene = replace(scene, name=product.name, where=f"data/fetched/{job.name}")
        search(_window(scene, area), settings, into, area.contains)
    files = sorted(into.iterdir())
    facts = {
        "verified": sorted(verified),
        "files": {file.name: file.stat().st_size for file in files},
        "digest": files_hash(files),
    }
    (into / REFERENCE).write_text(job.reference.model_copy(update=facts).model_dump_json(indent=2))


def _needed_cells(scene: Scene, area: Area) -> np.ndarray:
    """Which squares of `CELL_PX` lie in the area or its margin."""
    rows, cols = (np.arange(CELL_PX / 2, n + CELL_PX / 2, CELL_PX) for n in scene.shape)
    cell_m = CELL_PX * np.array(scene.pixel_m)
    inside = area.widened(cell_m.max()).contains(*scene.lat_lon(rows[:, None], cols))
    return ndimage.maximum_filter(inside, 2 * np.ceil(MARGIN_M / cell_m).astype(int) + 1)


def _window(scene: Scene, area: Area) -> Scene:
    """If the footprint was too generous and none of the scene is in the area, one cell."""
    spans = next(
        iter(ndimage.find_objects(_needed_cells(scene, area).view("i1"))), [slice(0, 1)] * 2
    )
    rows, cols = (
        range(span.start * CELL_PX, min(span.stop * CELL_PX, n))
        for span, n in zip(spans, scene.shape, strict=True)
    )
    return scene.window(rows, cols)


def _read_tiles(copy: SparseCopy, needed: np.ndarray, checksum: str | None) -> bool:
    """Leaves a TIFF whose other tiles or strips are no-data. Gives whether it was verified."""
    try:
        page = tifffile.TiffFile(
            cast(IO[bytes], copy), name=copy.path.name, size=copy.size
        ).pages.first
        tags = page.tags.values()
        copy.fill((tag.valueoffset, tag.valueoffset + tag.valuebytecount) for tag in tags)
        starts, sizes = np.array(page.dataoffsets), np.array(page.databytecounts)
        (height, width), across = page.chunks, math.ceil(page.imagewidth / page.chunks[1])
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise SarshipError(f"{copy.remote.name} is damaged, or is no TIFF of one band.") from error
    if (starts + sizes).max() > copy.size:
        raise SarshipError(f"{copy.remote.name} is cut short on the server.")
    wanted = np.array(
        [
            needed[_cells(index // across, height), _cells(index % across, width)].any()
            for index in range(len(starts))
        ]
    )
    if known_hash(checksum) and sizes[wanted].sum() >= VERIFY_FROM_SHARE * copy.size:
        return copy.verify(checksum)
    copy.fill(zip(starts[wanted].tolist(), (starts + sizes)[wanted].tolist(), strict=True))
    kind = "Tile" if page.is_tiled else "Strip"
    with tifffile.TiffFile(copy.path, mode="r+") as local:
        for name, values in (("Offsets", starts), ("ByteCounts", sizes)):
            local.pages.first.tags[kind + name].overwrite((values * wanted).tolist())
    return False


def _cells(tile: int, side_px: int) -> slice:
    return slice(tile * side_px // CELL_PX, math.ceil((tile + 1) * side_px / CELL_PX))
