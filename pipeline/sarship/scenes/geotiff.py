"""A scene as GeoTIFFs, on a map grid or with control points."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from sarship.files.rasters import SIMULATED_TAG
from sarship.files.tree import Tree
from sarship.globe import to_lat_lon
from sarship.hashing import short_hash
from sarship.scenes import bands
from sarship.scenes.fields import Field, constant
from sarship.scenes.images import open_image
from sarship.scenes.land import is_land
from sarship.scenes.providers import TIFF, TIME_TAGS, conventions, is_angle_layer, scene_files
from sarship.scenes.scene import Given, Scene
from sarship.scenes.tiff_geometry import Clues, geometry_of
from sarship.sentinel1 import SENTINEL1_NAME
from sarship.tables.cells import parse_time
from sarship_models.chip import guess_units
from sarship_models.errors import SarshipError


def read(tree: Tree, gdal_path: Callable[[str], str], given: Given) -> Scene:
    shared, files = next(iter(scene_files(list(tree.files)).items()))
    where, layers = tree.path(files[0]), _layers(tree, files, gdal_path)
    radar = bands.radar_layers(layers, where)
    product = SENTINEL1_NAME.search(f"{_product_info(tree).get('id')} {files[0]} {tree.where}")
    product_name = product[0] if product else ""
    with open_image(gdal_path(files[0]), where) as image:
        said = conventions([*files, *(each.name for each in radar), product_name], image.tags())
        sensor = said.get("sensor", "sentinel1")
        start, stop = _times(f"{product_name} {files[0]} {tree.name}", image.tags())
        if given.time:
            start = stop = given.time
        middle = start and stop and start + (stop - start) / 2
        is_geocoded = image.crs is not None
        if is_geocoded:
            start = stop = middle
        others = [layer for layer in layers if all(layer.sample is not e.sample for e in radar)]
        clues = Clues(
            middle if sensor == "sentinel1" else None,  # another satellite has another orbit
            said.get("mode", ""),
            said.get("ascending"),
            given.flight_heading_deg,
            bands.incidence_from(others, image.height),
        )
        geometry = geometry_of(image, clues, where)
        stem = shared.rpartition("/")[2]
        name = product_name or (stem if len(stem) > 2 else tree.name)
        if is_geocoded or not product:
            # Other days and other tiles may have this very name, and only copies may count as one.
            name += "_" + short_hash(start, image.bounds, [e.values.tobytes() for e in radar])[:6]
        return Scene(
            name=name,
            where=where,
            bands=tuple(each.band for each in radar),
            shape=image.shape,
            units=given.units or _units(radar, said, geometry.xyz, image.height, where),
            start=start,
            seconds_per_row=(stop - start).total_seconds() / image.height if start and stop else 0,
            xyz=geometry.xyz,
            incidence_deg=geometry.incidence_deg,
            slant_range_m=constant(np.nan),
            heading_deg=geometry.heading_deg,
            ghost_offsets=geometry.ghost_offsets,
            sensor=sensor,
            is_gamma0=said.get("is_gamma0", False),
            thermal_noise=given.thermal_noise or said.get("thermal_noise", ""),
            simulated=SIMULATED_TAG in image.tags(),
        )


def _layers(tree: Tree, files: list[str], gdal_path: Callable[[str], str]) -> list[bands.Layer]:
    """The radar's files come first. An angle layer of another size is passed over."""
    layers, shape = [], None
    for file in files:
        with open_image(gdal_path(file), tree.path(file)) as image:
            shape, stem = shape or image.shape, TIFF.sub(r"\1", file)
            if image.shape == shape:
                layers += bands.layers_of(image, gdal_path(file), stem)
            elif not is_angle_layer(stem):
                raise SarshipError(
                    f"{tree.path(file)} has another size than {files[0]}. "
                    "Export both polarisations on one grid."
                )
    return layers


def _units(
    radar: list[bands.Layer], said: dict[str, Any], xyz: Field, height: int, where: str
) -> str:
    """Counts and dB show in the values. Amplitude and power look alike."""
    if (units := guess_units(np.concatenate([layer.values for layer in radar]))) != "sigma0":
        return units
    if "units" in said:
        return str(said["units"])
    rows, cols = bands.sample_rows(height)[:, None], np.arange(radar[0].sample.shape[1])
    return bands.power_or_amplitude(radar, ~is_land(*to_lat_lon(xyz(rows, cols))), where)


def _times(names: str, tags: dict[str, str]) -> tuple[datetime | None, datetime | None]:
    """Never TIFFTAG_DATETIME, which says when the file was made."""
    tagged = [tags[key] for keys in TIME_TAGS for key in keys if key in tags]
    stamps = tagged[:2] or re.findall(r"\d{8}T\d{6}", names, re.IGNORECASE)[:2]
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
