"""OpenSARShip 1 and 2: one scene's folder.

Patch_Cal/<Type>_x<X>_y<Y>.tif               linear sigma0; bands VH then VV, or one band
Patch_Uint8/Visual_<Type>_x<X>_y<Y>_vv.tif   8-bit; read only where there is no Patch_Cal
Ship.xml                                     an AIS record for each chip, joined on X and Y
Metedata.xml or <scene>.xml                  the product's name and pixel spacing
"""

import html
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sarship.files.rasters import read_raster
from sarship.files.tree import Tree
from sarship.sentinel1 import SENTINEL1_NAME, start_time
from sarship.sources.images import bands_are_swapped, swapped
from sarship.store.record import NO_IMAGE, UNREADABLE_IMAGE, AisRecord, Record, size_or_nan
from sarship_models.chip import make_chip
from sarship_models.errors import SarshipError

IN_SCENE = re.compile(r"(.*/|)(?:Patch(?:_Cal|_Uint8)?/[^/]+|Ship\.xml)", re.IGNORECASE)
CHIP = re.compile(
    r"Patch(?P<kind>_Cal|_Uint8|)/(?:Visual_)?(?P<type>[^/]+)_x(?P<x>\d+)_y(?P<y>\d+)"
    r"(?:_(?P<polarisation>[vh]{2}))?\.tiff?",
    re.IGNORECASE,
)
POLARISATIONS = {"DV": "VV+VH", "SV": "VV", "DH": "HH+HV", "SH": "HH"}
CROSS_POL = ("vh", "hv")
USUAL_SPACING_M = {"GRD": (10.0, 10.0), "SLC": (13.9, 2.33)}  # azimuth, range
USUAL_INCIDENCE_DEG = 38.0
# Not a parser: real files end in <\ShipList>, and hold a raw < in ships' names.
FIELD = re.compile(
    r"<(Center_\w+|Incidence|MMSI|Name|Length|Width|Elaborated_type)>(.{0,200}?)</\1>"
)
Centre = tuple[int, int]


def roots(files: Iterable[str]) -> set[str]:
    return {found[1] for file in files if (found := IN_SCENE.fullmatch(file))}


def read(tree: Tree) -> Iterator[Record]:
    metadata = _scene_metadata(tree)
    names = list(SENTINEL1_NAME.finditer(f"{tree.where}/{tree.name}/{metadata.get('PRODUCT')}"))
    if not names:
        raise SarshipError(
            f"{tree.where} does not say which Sentinel-1 product it is from. "
            "Give the archive or folder its original name (S1A_IW_...)."
        )
    name = names[-1]
    ships, images = _ships(tree), _images(tree)
    records = []
    for x, y in sorted({*ships, *images}):
        ship = ships.get((x, y), {})
        detailed_label = ship.get("Elaborated_type", "")
        record = Record(
            chip_id=f"{name[0]}_x{x}_y{y}",
            file=tree.path("Ship.xml"),
            source="opensarship",
            sensor="sentinel1",
            scene=name[0],
            product=name["product"],
            polarisations=POLARISATIONS[name["polarisation"]],
            detailed_label="" if detailed_label in ("NA", "NaN") else detailed_label,
            time=start_time(name[0]),
            lat=_number(ship, "Center_latitude"),
            lon=_number(ship, "Center_longitude"),
            promised="label mmsi length_m width_m",
            ais=(_ais(ship, tree.path("Ship.xml")),) if ship else (),
        )
        if (x, y) in images:
            pixel_m = _pixel_m(record.product, metadata, _number(ship, "Incidence"))
            records.append(_with_pixels(record, tree, images[x, y], pixel_m))
        else:
            remedy = f"{record.file} lists x {x}, y {y}, which has no chip. Download it again."
            records.append(replace(record, problem=NO_IMAGE, remedy=remedy))
    # The readme gives the band order of VV+VH scenes only.
    swap = name["polarisation"] == "DH" and bands_are_swapped(records)
    yield from map(swapped, records) if swap else records


def _images(tree: Tree) -> dict[Centre, list[re.Match[str]]]:
    kinds: dict[str, dict[Centre, list[re.Match[str]]]] = defaultdict(lambda: defaultdict(list))
    for file in tree.files:
        if found := CHIP.fullmatch(file):
            kinds[found["kind"].lower()][int(found["x"]), int(found["y"])].append(found)
    if kinds.keys() == {""}:
        raise SarshipError(f"{tree.where} has no Patch_Cal folder. Download the scene again.")
    return kinds["_cal"] or kinds["_uint8"]


def _with_pixels(
    record: Record, tree: Tree, images: list[re.Match[str]], pixel_m: tuple[float, float]
) -> Record:
    # Cross-pol first, as in Patch_Cal.
    images = sorted(images, key=lambda image: (image["polarisation"] or "").lower() in CROSS_POL)
    images.reverse()
    file = tree.path(images[-1].string)
    record = replace(record, file=file, label=images[0]["type"], labelled_in=file)
    try:
        rasters = [read_raster(tree, image.string) for image in images]
        bands = [band for raster in rasters for band in raster.bands]
        if len(bands) != len(record.polarisations.split("+")):
            raise SarshipError(
                f"{file} has {len(bands)} band(s) in a {record.polarisations} scene. "
                "Download the scene again."
            )
        units = "sigma0" if images[0]["kind"].lower() == "_cal" else "8bit"
        chip = make_chip(bands[-1], bands[0] if len(bands) == 2 else None, pixel_m, units, "kept")
    except SarshipError as error:
        return replace(record, problem=UNREADABLE_IMAGE, remedy=str(error))
    return replace(record, chip=chip, simulated=rasters[0].simulated)


def _ships(tree: Tree) -> dict[Centre, dict[str, str]]:
    file = tree.find("Ship.xml")
    text = tree.read(file).decode(errors="replace") if file else ""
    ships = {}
    for block in text.split("<SARShipInformation>")[1:]:
        ship = {tag: html.unescape(value).strip() for tag, value in FIELD.findall(block)}
        x, y = _number(ship, "Center_x"), _number(ship, "Center_y")
        if math.isfinite(x + y):
            ships[int(x), int(y)] = ship
    return ships


def _ais(ship: dict[str, str], file: str) -> AisRecord:
    mmsi = _number(ship, "MMSI")
    return AisRecord(
        file,
        int(mmsi) if 0 < mmsi < 1e9 else None,
        ship.get("Name", ""),
        size_or_nan(_number(ship, "Length")),
        size_or_nan(_number(ship, "Width")),
    )


def _scene_metadata(tree: Tree) -> dict[str, str]:
    files = [f for f in tree.files if f.lower().endswith(".xml") and f.lower() != "ship.xml"]
    text = tree.read(files[0]).decode(errors="replace") if files else ""
    return dict(re.findall(r'name="(PRODUCT|\w+_spacing)" value="([^"]*)"', text)[::-1])


def _pixel_m(product: str, metadata: dict[str, str], incidence_deg: float) -> tuple[float, float]:
    row_m, col_m = (_number(metadata, f"{axis}_spacing") for axis in ("azimuth", "range"))
    if not (0 < row_m < 100 and 0 < col_m < 100):
        row_m, col_m = USUAL_SPACING_M[product]
    if product == "SLC":  # from slant range to the ground
        incidence_deg = incidence_deg if 10 < incidence_deg < 60 else USUAL_INCIDENCE_DEG
        col_m /= math.sin(math.radians(incidence_deg))
    return row_m, col_m


def _number(fields: dict[str, str], key: str) -> float:
    try:
        return float(fields[key])
    except (KeyError, ValueError):
        return math.nan
