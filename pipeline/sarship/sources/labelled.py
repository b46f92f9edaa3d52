"""A folder with a labels.csv.

Each row names its images under `vv, vh`, `hh, hv` or `path`, relative to the folder.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from sarship.files.parallel import parallel_map
from sarship.files.tree import Tree
from sarship.sentinel1 import POLARISATIONS, SENTINEL1_NAME, start_time
from sarship.sources.images import UNNAMED, chip_id, settle_band_order, with_pixels
from sarship.store.record import UNREADABLE_IMAGE, UNREADABLE_ROW, AisRecord, Record, size_or_nan
from sarship.tables.cells import day_comes_first, parse_mmsi, parse_number, parse_time
from sarship.tables.reading import Row, column_key, read_table
from sarship_models.errors import SarshipError

TABLE = re.compile(r"(.*/|)labels\.csv", re.IGNORECASE)
IMAGE_COLUMNS = (*POLARISATIONS, UNNAMED)
PROMISED = ("label", "mmsi", "length_m", "width_m")
OTHERS = ("name", "scene", "time", "lat", "lon", "pixel_m", "units", "sensor")
COLUMNS = (*IMAGE_COLUMNS, *PROMISED, *OTHERS)
ALIASES = {"length": "length_m", "width": "width_m", "latitude": "lat", "longitude": "lon"}


def roots(files: Iterable[str]) -> set[str]:
    return {found[1] for file in files if (found := TABLE.fullmatch(file))}


def read(tree: Tree) -> Iterator[Record]:
    file = tree.find("labels.csv") or "labels.csv"
    table = read_table(tree.read(file), tree.path(file), COLUMNS, IMAGE_COLUMNS, ALIASES)
    if not table.rows:
        raise SarshipError(f"{tree.path(file)} has a header and no rows. Add a row for each chip.")
    promised = " ".join(column for column in PROMISED if column in table.columns)
    day_first = day_comes_first(row.text("time") for row in table.rows)
    record = partial(_record, tree, promised, day_first)
    yield from settle_band_order(parallel_map(record, table.rows, tree.is_large_folder))


def _record(tree: Tree, promised: str, day_first: bool | None, row: Row) -> tuple[Record, bool]:
    named = {column: row.text(column) for column in IMAGE_COLUMNS if row.text(column)}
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
        label=row.text("label"),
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
    return with_pixels(record, tree, files, pixel_m, row.text("units") or None)


def _ais(row: Row) -> tuple[AisRecord, ...]:
    if not any(map(row.text, ("mmsi", "name", "length_m", "width_m"))):
        return ()
    length_m, width_m = (size_or_nan(row.value(c, parse_number)) for c in ("length_m", "width_m"))
    mmsi = row.value("mmsi", parse_mmsi) or None
    return (AisRecord(row.where, mmsi, row.text("name"), length_m, width_m),)
