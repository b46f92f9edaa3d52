"""A user's own images: one file for each polarisation, or one file of one or two bands."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

import numpy as np

from sarship.files.parallel import parallel_map
from sarship.files.rasters import Raster, is_image, read_raster
from sarship.files.tree import Tree
from sarship.sentinel1 import POLARISATIONS, polarisation_in, without_polarisation
from sarship.sources.class_folders import folder_labels
from sarship.store.record import UNREADABLE_IMAGE, Record
from sarship_models.chip import make_chip
from sarship_models.errors import SarshipError

PARTNERS = {"vv": "vh", "vh": "vv", "hh": "hv", "hv": "hh"}
UNNAMED = "path"
POLARISATION_SUFFIX = re.compile(r"[_.-][vh]{2}$", re.IGNORECASE)
SENTINEL1_PIXEL_M = 10.0
CHIPS_THAT_SETTLE_ORDER = 1000


def chip_id(tree: Tree, file: str) -> str:
    """`<folder>/<file>`, without the suffixes. The same wherever the folder lies."""
    return f"{tree.name}/{POLARISATION_SUFFIX.sub('', _without_suffix(file))}"


def read_loose(tree: Tree) -> Iterator[Record]:
    """Images that no table describes, paired by paths that differ only in their polarisation."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for file in filter(is_image, tree.files):
        stem = _without_suffix(file)
        name, key = without_polarisation(stem).rstrip("/"), polarisation_in(stem) or UNNAMED
        groups[file if key in groups[name] else name][key] = file
    read = partial(_loose_chip, tree, folder_labels(tree.files))
    yield from settle_band_order(parallel_map(read, list(groups.items()), tree.is_large_folder))


def _loose_chip(
    tree: Tree, labels: dict[str, str], group: tuple[str, dict[str, str]]
) -> tuple[Record, bool]:
    name, files = group
    first = min(files.values())
    if len(files) == 1:
        files = {UNNAMED: first}
    elif len(files) == 2 and UNNAMED in files:  # a.tif beside a_vh.tif
        plain = files.pop(UNNAMED)
        files[PARTNERS[next(iter(files))]] = plain
    has_suffix = POLARISATION_SUFFIX.search(_without_suffix(first))
    own_id = chip_id(tree, first) if has_suffix else f"{tree.name}/{name}"
    record = Record(own_id, tree.path(first), "chips", "sentinel1")
    if label := labels.get(first):
        record = replace(record, label=label, labelled_in=record.file)
    return with_pixels(record, tree, files)


def with_pixels(
    record: Record,
    tree: Tree,
    files: dict[str, str],
    pixel_m: float | None = None,
    units: str | None = None,
    thermal_noise: str = "",
) -> tuple[Record, bool]:
    """Read `files`, keyed by polarisation or `UNNAMED`. Also says if the band order is a guess."""
    try:
        rasters = {key: read_raster(tree, file) for key, file in files.items()}
    except SarshipError as error:
        return replace(record, problem=UNREADABLE_IMAGE, remedy=str(error)), False
    first = next(iter(rasters.values()))
    try:
        bands, guessed = _name_bands(rasters, polarisation_in(f"{tree.name}/{files.get(UNNAMED)}"))
        spacing = (pixel_m, pixel_m) if pixel_m else first.pixel_m
        if spacing is None and record.sensor != "sentinel1":
            raise SarshipError("Its pixel spacing is unknown. Add a `pixel_m` column.")
        co_pol, cross_pol = bands.get("vv", bands.get("hh")), bands.get("vh", bands.get("hv"))
        chip = make_chip(
            co_pol, cross_pol, spacing or (SENTINEL1_PIXEL_M,) * 2, units, thermal_noise
        )
    except SarshipError as error:
        return replace(record, problem=UNREADABLE_IMAGE, remedy=f"{record.file}: {error}"), False
    names = "+".join(name.upper() for name in POLARISATIONS if name in bands)
    return replace(record, chip=chip, polarisations=names, simulated=first.simulated), guessed


def settle_band_order(chips: Iterator[tuple[Record, bool]]) -> Iterator[Record]:
    """The first chips whose order is a guess settle it for all, so that few are held in memory."""
    swap = None
    for record, guessed in chips:
        ahead = [(record, guessed)]
        if guessed and swap is None:
            ahead += islice(chips, CHIPS_THAT_SETTLE_ORDER)
            swap = bands_are_swapped(each for each, unsure in ahead if unsure)
        yield from (swapped(each) if unsure and swap else each for each, unsure in ahead)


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


def _name_bands(rasters: dict[str, Raster], in_path: str) -> tuple[dict[str, np.ndarray], bool]:
    if rasters.keys() == {UNNAMED}:
        bands, names = rasters[UNNAMED].bands, rasters[UNNAMED].band_names
        named = {
            polarisation: band
            for name, band in zip(names, bands, strict=True)
            for polarisation in POLARISATIONS
            if polarisation.upper() in name
        }
        if named:
            return named, False
        if len(bands) == 1 and in_path:
            return {in_path: bands[0]}, False
        if len(bands) > 2:
            raise SarshipError(
                f"It has {len(bands)} unnamed bands. Keep only the two polarisations."
            )
        return dict(zip(("vv", "vh"), bands, strict=False)), True
    if not (rasters.keys() <= {"vv", "vh"} or rasters.keys() <= {"hh", "hv"}):
        raise SarshipError("Give it either VV and VH, or HH and HV, or one `path`.")
    if any(len(raster.bands) != 1 for raster in rasters.values()):
        raise SarshipError("One polarisation's file has several bands. List it under `path`.")
    return {name: raster.bands[0] for name, raster in rasters.items()}, False


def _without_suffix(file: str) -> str:
    return file.removesuffix(PurePosixPath(file).suffix)
