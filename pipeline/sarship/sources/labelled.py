"""A folder with a table of labels, such as labels.csv or labels.xlsx.

Each row names its images under `vv, vh`, `hh, hv` or `path`, relative to the folder.
"""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sarship.files.parallel import parallel_map
from sarship.files.rasters import is_image
from sarship.files.tree import Tree
from sarship.mmsi import anonymous_mmsi
from sarship.sentinel1 import POLARISATIONS, SENTINEL1_NAME, start_time
from sarship.sources.class_folders import folder_labels
from sarship.sources.images import UNNAMED, chip_id, read_loose, settle_band_order, with_pixels
from sarship.store.record import (
    UNLISTED_IMAGE,
    UNREADABLE_IMAGE,
    UNREADABLE_ROW,
    UNUSED_TABLE,
    AisRecord,
    Record,
    size_or_nan,
)
from sarship.tables.cells import day_comes_first, parse_mmsi, parse_number, parse_time
from sarship.tables.names import column_key
from sarship.tables.reading import NoHeader, Row, Table, read_table
from sarship_models.errors import SarshipError

TABLE = re.compile(
    r"(.*/|)[^/]*(?:label|annotation|metadata)[^/]*\.(?:csv|tsv|xlsx|xls|ods)", re.IGNORECASE
)
IMAGE_COLUMNS = (*POLARISATIONS, UNNAMED)
PROMISED = ("label", "mmsi", "length_m", "width_m")
OTHERS = "ship_id name scene time lat lon pixel_m units thermal_noise sensor"
COLUMNS = (*IMAGE_COLUMNS, *PROMISED, *OTHERS.split())
ALIASES = {
    **dict.fromkeys(
        ("class", "class_name", "ship_type", "vessel_type", "category", "type"), "label"
    ),
    **dict.fromkeys(("file", "file_name", "file_path", "image", "image_path"), UNNAMED),
    **dict.fromkeys(("vessel_id", "craft_id"), "ship_id"),
    **{"length": "length_m", "width": "width_m", "latitude": "lat", "longitude": "lon"},
}


def roots(files: Iterable[str]) -> set[str]:
    return {found[1] for file in files if (found := TABLE.fullmatch(file))}


def read(tree: Tree) -> Iterator[Record]:
    candidates = [file for file in tree.files if "/" not in file and TABLE.fullmatch(file)]
    file, table = _chosen_table(tree, candidates)
    for other in (other for other in candidates if other != file):
        why = f"{file} is read in its place" if file else "it has no column `vv`, `vh` or `path`"
        remedy = f"{tree.path(other)} is not used: {why}."
        yield Record(tree.path(other), tree.path(other), problem=UNUSED_TABLE, remedy=remedy)
    if not table:
        yield from read_loose(tree)
        return
    if not table.rows:
        raise SarshipError(f"{tree.path(file)} has a header and no rows. Add a row for each chip.")
    promised = " ".join(column for column in PROMISED if column in table.columns)
    day_first = day_comes_first(row.text("time") for row in table.rows)
    labels = {} if "label" in table.columns else folder_labels(tree.files)
    record = partial(_record, tree, promised, day_first, labels)
    yield from settle_band_order(parallel_map(record, table.rows, tree.is_large_folder))
    listed = {tree.find(name) for row in table.rows for name in _images(row).values()}
    for image in (image for image in tree.files if is_image(image) and image not in listed):
        remedy = f"{tree.path(file)} has no row for {image}. Add one to use it."
        yield Record(tree.path(image), tree.path(image), problem=UNLISTED_IMAGE, remedy=remedy)


def _chosen_table(tree: Tree, candidates: list[str]) -> tuple[str, Table | None]:
    """labels.csv, or else the one table that names images."""

    def table(file: str) -> Table:
        return read_table(tree.read(file), tree.path(file), COLUMNS, IMAGE_COLUMNS, ALIASES)

    if file := tree.find("labels.csv"):
        return file, table(file)
    tables = {}
    for file in candidates:
        with suppress(NoHeader):
            tables[file] = table(file)
    if len(tables) > 1:
        raise SarshipError(
            f"{tree.where} has several tables of labels: {', '.join(tables)}. "
            "Name the one to use labels.csv."
        )
    return next(iter(tables.items()), ("", None))


def _images(row: Row) -> dict[str, str]:
    named = {column: row.text(column) for column in POLARISATIONS if row.text(column)}
    return named or ({UNNAMED: row.text(UNNAMED)} if row.text(UNNAMED) else {})


def _record(
    tree: Tree, promised: str, day_first: bool | None, labels: dict[str, str], row: Row
) -> tuple[Record, bool]:
    named = _images(row)
    files = {column: file for column, name in named.items() if (file := tree.find(name))}
    first = next(iter([*files.values(), *named.values()]), "")
    scene = SENTINEL1_NAME.search(row.text("scene").upper())
    record = Record(
        chip_id=chip_id(tree, first),
        file=tree.path(first),
        source="chips",
        sensor=column_key(row.text("sensor")) or "sentinel1",
        scene=scene[0] if scene else row.text("scene"),
        product=scene["product"] if scene else "",
        label=row.text("label") or labels.get(first, ""),
        labelled_in=row.where,
        promised=promised,
    )
    try:
        row.check_width()
        lat, lon = (row.value(column, parse_number) for column in ("lat", "lon"))
        record = replace(
            record,
            time=row.value("time", partial(parse_time, day_first=day_first))
            or start_time(record.scene),
            lat=math.nan if lat is None else lat,
            lon=math.nan if lon is None else lon,
            ais=_ais(row),
        )
        pixel_m = row.value("pixel_m", parse_number)
    except SarshipError as error:
        return replace(record, problem=UNREADABLE_ROW, remedy=str(error)), False
    if not named or named.keys() - files.keys():
        absent = next((name for column, name in named.items() if column not in files), "")
        remedy = f"{row.where}: no image {absent!r} in {tree.where}. Give its path from there."
        return replace(record, problem=UNREADABLE_IMAGE, remedy=remedy), False
    return with_pixels(
        record, tree, files, pixel_m, row.text("units") or None, row.text("thermal_noise")
    )


def _ais(row: Row) -> tuple[AisRecord, ...]:
    if not any(map(row.text, ("mmsi", "ship_id", "name", "length_m", "width_m"))):
        return ()
    length_m, width_m = (size_or_nan(row.value(c, parse_number)) for c in ("length_m", "width_m"))
    mmsi = row.value("mmsi", parse_mmsi) or row.value("ship_id", anonymous_mmsi)
    return (AisRecord(row.where, mmsi, row.text("name"), length_m, width_m),)
