"""A scene as one or two GeoTIFFs, on a map grid or with control points."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np
import rasterio
from rasterio import warp
from rasterio.windows import Window

from sarship.files.rasters import SIMULATED_TAG, WGS_84, unpacked
from sarship.files.tree import Tree
from sarship.globe import to_xyz
from sarship.hashing import short_hash
from sarship.scenes.images import open_image
from sarship.scenes.scene import Band, Field, Scene, constant, on_grid, positions_at_sea_level
from sarship.sentinel1 import POLARISATIONS, SENTINEL1_NAME
from sarship.tables.cells import parse_time
from sarship_models.chip import guess_units
from sarship_models.errors import SarshipError

POLARISATION = re.compile(r"(?:^|[_.-])([vh]{2})(?=[_.-]|$)", re.IGNORECASE)
TIFF = re.compile(r"(.*)\.tiff?", re.IGNORECASE)
GRID_POINTS = 129
# Sentinel-1's interferometric wide swath, from its near edge to its far one.
IW_INCIDENCE_DEG = (30.5, 46.0)


def groups(files: list[str]) -> dict[str, list[str]]:
    """TIFFs whose names differ only in their polarisation."""
    found = defaultdict(list)
    for file in files:
        if tiff := TIFF.fullmatch(file):
            folder, slash, stem = tiff[1].rpartition("/")
            found[folder + slash + POLARISATION.sub("", stem)].append(file)
    return found


def read(tree: Tree, gdal_path: Callable[[str], str]) -> Scene:
    files = [file for file in tree.files if TIFF.fullmatch(file)]
    bands, levels, shapes = [], [], set()
    for file in files:
        with open_image(gdal_path(file), tree.path(file)) as image:
            shapes.add(image.shape)
            for index, polarisation in _polarisations(image, file):
                bands.append(Band(polarisation, gdal_path(file), index))
                levels.append(_sample(image, index))
    if len(shapes) > 1 or not 1 <= len(bands) <= 2:
        raise SarshipError(
            f"{tree.path(files[0])}: a scene is one or two bands of one size. "
            "Name the files or the bands after their polarisations (VV, VH)."
        )
    if not bands[0].polarisation:  # the sea is brighter in co-pol
        order = np.argsort([-np.median(level) if level.size else 0 for level in levels])
        bands = [
            replace(bands[i], polarisation=p) for i, p in zip(order, ("VV", "VH"), strict=False)
        ]
    bands.sort(key=lambda band: POLARISATIONS.index(band.polarisation.lower()))

    info = _product_info(tree)
    product = SENTINEL1_NAME.search(f"{info.get('id')} {files[0]} {tree.where}")
    stem = next(iter(groups(files))).rpartition("/")[2]
    with open_image(gdal_path(files[0]), tree.path(files[0])) as image:
        xyz, incidence_deg = _geolocation(image, tree.path(files[0]))
        start, stop = _times(
            f"{product[0] if product else ''} {files[0]} {tree.name}", image.tags()
        )
        in_radar_geometry = image.crs is None
        if not in_radar_geometry and start and stop:
            start = stop = start + (stop - start) / 2
        name = product[0] if product else stem if len(stem) > 2 else tree.name
        if not (product and in_radar_geometry):
            # Other days and other tiles may have this very name, and only copies may count as one.
            name += "_" + short_hash(start, image.bounds, [each.tobytes() for each in levels])[:6]
        return Scene(
            name=name,
            where=tree.path(files[0]),
            bands=tuple(bands),
            shape=image.shape,
            units=guess_units(np.concatenate(levels)),
            start=start,
            seconds_per_row=(stop - start).total_seconds() / image.height if start and stop else 0,
            xyz=xyz,
            incidence_deg=incidence_deg,
            slant_range_m=constant(np.nan),
            ghost_distance_m=constant(np.nan),
            rows_follow_flight=in_radar_geometry,
            simulated=SIMULATED_TAG in image.tags(),
        )


def _polarisations(image: rasterio.DatasetReader, file: str) -> list[tuple[int, str]]:
    names = [POLARISATION.search(name or "") for name in image.descriptions]
    if not any(names) and image.count == 1:
        names = [POLARISATION.search(file.rpartition("/")[2])]
    named = [(index, name[1].upper()) for index, name in enumerate(names, 1) if name]
    return named or [(index, "") for index in image.indexes]


def _sample(image: rasterio.DatasetReader, index: int) -> np.ndarray:
    """The values of a few rows."""
    rows = np.linspace(0, image.height - 1, 9).astype(int)[1:-1]
    stored = [image.read(index, window=Window(0, row, image.width, 1)) for row in rows]
    values = unpacked(np.concatenate(stored), image, index)
    return values[np.isfinite(values) & (values != 0)]


def _geolocation(image: rasterio.DatasetReader, where: str) -> tuple[Field, Field]:
    """Positions, and incidence angles."""
    try:
        return _from_map_grid(image) if image.crs else _from_control_points(image)
    except ValueError as error:
        raise SarshipError(
            f"{where} has neither a sound map grid nor a grid of control points. "
            "Geocode it, or scan the whole product with its annotation."
        ) from error


def _from_map_grid(image: rasterio.DatasetReader) -> tuple[Field, Field]:
    rows, cols = (np.linspace(0, n - 1, GRID_POINTS) for n in image.shape)
    x, y = image.xy(*(each.ravel() for each in np.meshgrid(rows, cols, indexing="ij")))
    lat, lon = _on_earth(image.crs, x, y).reshape(2, GRID_POINTS, GRID_POINTS)
    return on_grid(rows, cols, to_xyz(lat, lon)), constant(np.nan)


def _from_control_points(image: rasterio.DatasetReader) -> tuple[Field, Field]:
    points, crs = image.gcps
    row, col, x, y, z = np.transpose(sorted((p.row, p.col, p.x, p.y, p.z or 0) for p in points))
    rows, cols = np.unique(row), np.unique(col)
    grid = np.vstack([_on_earth(crs or WGS_84, x, y), z]).reshape(3, len(rows), len(cols))
    lat, lon, height_m = np.asarray_chkfinite(grid)
    incidence_deg = np.broadcast_to(np.interp(cols, cols[[0, -1]], IW_INCIDENCE_DEG), lat.shape)
    xyz = positions_at_sea_level(rows, cols, lat, lon, height_m, incidence_deg)
    return xyz, on_grid(rows, cols, incidence_deg)


def _on_earth(crs: object, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Latitudes and longitudes. Control points, too, may be in any projection."""
    lon, lat = warp.transform(crs, WGS_84, x, y)
    if not (np.abs([lat, lon]) <= [[90], [360]]).all():
        raise ValueError("not on Earth")
    return np.array([lat, lon])


def _times(names: str, tags: dict[str, str]) -> tuple[datetime | None, datetime | None]:
    """Never TIFFTAG_DATETIME, which says when the file was made."""
    stamps = re.findall(r"\d{8}T\d{6}", names, re.IGNORECASE)[:2]
    stamps = stamps or [
        tags[key] for key in ("ACQUISITION_START_TIME", "ACQUISITION_STOP_TIME") if key in tags
    ]
    with suppress(ValueError, IndexError):
        start, stop = parse_time(stamps[0].upper()), parse_time(stamps[-1].upper())
        # A second stamp that is far off is the time of processing.
        return start, stop if 0 <= (stop - start).total_seconds() < 600 else start
    return None, None


def _product_info(tree: Tree) -> dict[str, object]:
    with suppress(ValueError, TypeError):
        return next(
            (dict(json.loads(tree.read(f))) for f in tree.files if f.endswith("productInfo.json")),
            {},
        )
    return {}
