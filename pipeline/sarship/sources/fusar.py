"""FUSAR-Ship 1.0: 8-bit Gaofen-3 chips of one polarisation.

<Category>/<SubCategory>/Ship_C<xx>S<yy>N<zzzz>.tiff
meta.csv    no row, one row or several for a chip: each a ship that it may show
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sarship.files.rasters import read_raster
from sarship.files.tree import Tree
from sarship.store.record import (
    NO_IMAGE,
    UNREADABLE_IMAGE,
    UNREADABLE_ROW,
    AisRecord,
    Record,
    size_or_nan,
)
from sarship.tables.cells import parse_mmsi, parse_number
from sarship.tables.reading import Row, read_table
from sarship_models.chip import make_chip
from sarship_models.errors import SarshipError

CHIP = re.compile(
    r"(?P<root>.*/|)(?P<category>[^/]+)/(?P<kind>[^/]+)/(?P<id>Ship_C\d+S\d+N\d+)\.tiff?",
    re.IGNORECASE,
)
COLUMNS = "id mmsi length width polarMode centerLookAngle heightspace widthspace"
POLARISATIONS = {"DH": "HH", "DV": "VV"}
USUAL_PIXEL_M = (1.73, 1.12)  # azimuth and slant range, from the data set's readme
USUAL_LOOK_ANGLE_DEG = 35.0


def roots(files: Iterable[str]) -> set[str]:
    return {found["root"] for file in files if (found := CHIP.fullmatch(file))}


def read(tree: Tree) -> Iterator[Record]:
    meta = tree.find("meta.csv")
    if meta is None:
        raise SarshipError(
            f"{tree.path('meta.csv')} is missing, so the ships cannot be told apart. "
            "Put the data set's meta.csv beside its category folders."
        )
    rows: dict[str, list[Row]] = defaultdict(list)
    for row in read_table(tree.read(meta), tree.path(meta), COLUMNS.split(), ["id"]).rows:
        rows[row.text("id").casefold()].append(row)
    images = [found for file in tree.files if (found := CHIP.fullmatch(file))]
    for image in images:
        yield _record(tree, image, rows.get(image["id"].casefold(), []))
    for missing in sorted(rows.keys() - {image["id"].casefold() for image in images}):
        row = rows[missing][0]
        remedy = f"{row.where} names {row.text('id')!r}, which has no image."
        yield Record(row.text("id"), row.where, "fusar", problem=NO_IMAGE, remedy=remedy)


def _record(tree: Tree, image: re.Match[str], rows: list[Row]) -> Record:
    file = tree.path(image.string)
    record = Record(
        chip_id=image["id"],
        file=file,
        source="fusar",
        sensor="gaofen3",
        product="UFS",
        label=image["category"],
        detailed_label=f"{image['category']}/{image['kind']}",
        labelled_in=file,
        promised="label mmsi length_m width_m",
    )
    first = rows[0] if rows else Row(file, {}, overflows=False)
    try:
        ais = tuple(map(_ais, rows))
        angle_deg = first.value("centerLookAngle", parse_number)
        row_m = first.value("heightspace", parse_number) or USUAL_PIXEL_M[0]
        slant_m = first.value("widthspace", parse_number) or USUAL_PIXEL_M[1]
    except SarshipError as error:
        return replace(record, problem=UNREADABLE_ROW, remedy=str(error))
    mode = first.text("polarMode").upper()
    # No scene is named, but one scene's chips share their mode and look angle.
    scene = f"GF3_{mode}_{angle_deg:g}" if angle_deg else ""
    record = replace(record, ais=ais, scene=scene, polarisations=POLARISATIONS.get(mode, ""))
    col_m = slant_m / math.sin(math.radians(angle_deg or USUAL_LOOK_ANGLE_DEG))
    try:
        raster = read_raster(tree, image.string)
        chip = make_chip(raster.bands[0], None, (row_m, col_m))
    except SarshipError as error:
        return replace(record, problem=UNREADABLE_IMAGE, remedy=str(error))
    return replace(record, chip=chip, simulated=raster.simulated)


def _ais(row: Row) -> AisRecord:
    row.check_width()
    length_m, width_m = (size_or_nan(row.value(key, parse_number)) for key in ("length", "width"))
    return AisRecord(row.where, row.value("mmsi", parse_mmsi) or None, "", length_m, width_m)
