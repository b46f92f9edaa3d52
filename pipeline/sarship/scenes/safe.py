"""A Sentinel-1 GRD product, as a SAFE folder, its zip, or AWS's copy with shorter file names.

measurement/*-<pol>*.tiff                        amplitude counts; 0 is no data
annotation/*-<pol>*.xml                          times, the orbit and the geolocation grid
annotation/calibration/calibration-*-<pol>*.xml  the gain that makes counts into sigma0
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

import numpy as np
from lxml import etree
from numpy.polynomial.polynomial import polyval
from scipy.interpolate import CubicHermiteSpline, make_interp_spline

from sarship.files.rasters import SIMULATED_TAG
from sarship.files.tree import Tree
from sarship.globe import direction, length, to_lat_lon
from sarship.limits import MAX_SCENE_SIDE_PX
from sarship.scenes.fields import Field, on_grid
from sarship.scenes.geolocation import at_sea_level, heading_of_rows, range_doppler
from sarship.scenes.images import open_image
from sarship.scenes.orbit import ghost_distance_m
from sarship.scenes.scene import Band, Given, Scene
from sarship.sentinel1 import POLARISATIONS, SENTINEL1_NAME
from sarship.tables.cells import parse_time
from sarship_models.errors import SarshipError

ANNOTATION = re.compile(r"(.*/|)annotation/[^/]+\.xml")
LIGHT_M_S = 299_792_458.0
ORBIT = "generalAnnotation/orbitList/orbit"
ORBIT_GRID = (513, 129)
MAX_GRID_ERROR_M = 100
# Each value of a grid point, and its possible range.
GRID = {
    "line": (0, MAX_SCENE_SIDE_PX),
    "pixel": (0, MAX_SCENE_SIDE_PX),
    "latitude": (-90, 90),
    "longitude": (-180, 360),
    "height": (-1000, 10_000),
    "incidenceAngle": (5, 85),
    "slantRangeTime": (1e-3, 0.1),
}


def roots(files: Iterable[str]) -> set[str]:
    return {found[1] for file in files if (found := ANNOTATION.fullmatch(file))}


def read(tree: Tree, gdal_path: Callable[[str], str], given: Given) -> Scene:
    images = {p: file for p in POLARISATIONS if (file := _find(tree, "measurement/", p, "tiff?"))}
    if not images:
        raise SarshipError(f"{tree.where} has no images under measurement/. Download it again.")
    scene = read_geometry(tree, next(iter(images)))
    bands = []
    for polarisation, file in images.items():
        with open_image(gdal_path(file), tree.path(file)) as image:
            if image.shape != scene.shape:
                raise SarshipError(
                    f"{tree.path(file)} has the size {image.shape}, and its annotation says "
                    f"{scene.shape}. Use the product as it was published."
                )
            scene = replace(scene, simulated=SIMULATED_TAG in image.tags())
        bands.append(
            Band(polarisation.upper(), gdal_path(file), gain=read_gain(tree, polarisation))
        )
    return replace(scene, bands=tuple(bands), start=given.time or scene.start)


def read_geometry(tree: Tree, polarisation: str) -> Scene:
    """All but the pixels."""
    root, where = _xml(tree, "annotation/", polarisation)
    if (product := root.findtext("adsHeader/productType")) != "GRD":
        raise SarshipError(f"{tree.where} is a {product} product. Scan the GRD of the same pass.")
    try:
        grid = list(root.iter("geolocationGridPoint"))
        points = np.transpose([_within([p.findtext(t) for p in grid], *GRID[t]) for t in GRID])
        rows, cols = np.unique(points[:, 0]), np.unique(points[:, 1])
        ordered = points[np.lexsort((points[:, 1], points[:, 0]))].reshape(len(rows), len(cols), -1)
        lat, lon, height_m, incidence_deg, echo_s = np.moveaxis(ordered, 2, 0)[2:]
        facts = {child.tag: child.text for child in root.find("imageAnnotation/imageInformation")}
        slant_range_m = on_grid(rows, cols, echo_s * LIGHT_M_S / 2)
        shape = int(facts["numberOfLines"]), int(facts["numberOfSamples"])
        start = parse_time(facts["productFirstLineUtcTime"])
        seconds_per_row = float(_within(facts["azimuthTimeInterval"], 0, 1))
        on_sea = at_sea_level(lat, lon, height_m, incidence_deg)
        xyz = _from_orbit(root, shape, start, seconds_per_row)
        # The orbit no longer fits a product that someone has cut.
        if not xyz or np.median(length(xyz(rows[:, None], cols) - on_sea)) > MAX_GRID_ERROR_M:
            xyz = on_grid(rows, cols, on_sea)
        heading_deg = heading_of_rows(xyz, shape[0])
        return Scene(
            name=_name(tree, root),
            where=tree.where,
            bands=(),
            shape=shape,
            units="dn",
            start=start,
            seconds_per_row=seconds_per_row,
            xyz=xyz,
            incidence_deg=on_grid(rows, cols, incidence_deg),
            slant_range_m=slant_range_m,
            heading_deg=heading_deg,
            ghost_offsets=_ghost_offsets(root, xyz, heading_deg, slant_range_m),
            thermal_noise="kept",
        )
    except (TypeError, ValueError, KeyError, IndexError) as error:
        raise SarshipError(
            f"{where} lacks sound times or a sound grid. Download it again."
        ) from error


def _from_orbit(
    root: etree._Element, shape: tuple[int, int], start: datetime, seconds_per_row: float
) -> Field | None:
    """The product's own grid is too coarse: between its points it is up to 100 m off."""
    conversions = root.findall("coordinateConversion/coordinateConversionList/coordinateConversion")
    if len(conversions) < 2 or root.find(ORBIT) is None:
        return None
    path = orbit_path(root, start)
    rows, cols = (
        np.linspace(0, n - 1, points) for n, points in zip(shape, ORBIT_GRID, strict=True)
    )
    ground_range_m = cols * float(root.findtext(".//rangePixelSpacing"))
    slant_range_m = [
        polyval(
            ground_range_m - float(each.findtext("gr0")),
            np.array(each.findtext("grsrCoefficients").split(), float),
        )
        for each in conversions
    ]
    times = rows * seconds_per_row
    by_time = make_interp_spline(_seconds(conversions, "azimuthTime", start), slant_range_m, k=1)
    return on_grid(
        rows, cols, range_doppler(path(times)[:, None], path(times, 1)[:, None], by_time(times))
    )


def orbit_path(root: etree._Element, start: datetime) -> CubicHermiteSpline:
    """The satellite's position, by the seconds since `start`."""
    orbit = root.findall(ORBIT)
    position, velocity = (
        _within([[each.findtext(f"{tag}/{axis}") for axis in "xyz"] for each in orbit], -1e7, 1e7)
        for tag in ("position", "velocity")
    )
    return CubicHermiteSpline(_seconds(orbit, "time", start), position, velocity)


def _seconds(elements: list[etree._Element], tag: str, start: datetime) -> list[float]:
    return [(parse_time(each.findtext(tag)) - start).total_seconds() for each in elements]


def read_gain(tree: Tree, polarisation: str) -> Field:
    root, where = _xml(tree, "annotation/calibration/calibration-", polarisation)
    try:
        vectors = list(root.iter("calibrationVector"))
        rows = _within([v.findtext("line") for v in vectors], -1e6, 1e6)
        cols = [_within(v.findtext("pixel").split(), 0, 1e6) for v in vectors]
        gains = [_within(v.findtext("sigmaNought").split(), 1e-3, 1e6) for v in vectors]
        on_first = [np.interp(cols[0], *pair) for pair in zip(cols, gains, strict=True)]
        return on_grid(rows, cols[0], np.array(on_first))
    except (AttributeError, TypeError, ValueError, IndexError) as error:
        raise SarshipError(
            f"{where} lacks sound sigmaNought vectors. Download it again."
        ) from error


def _within(texts: object, low: float, high: float) -> np.ndarray:
    values = np.array(texts, float)
    if not ((low <= values) & (values <= high)).all():
        raise ValueError(f"not all between {low} and {high}")
    return values


def _ghost_offsets(
    root: etree._Element, xyz: Field, heading_deg: Field, slant_range_m: Field
) -> Field:
    """Each swath has its own pulse rate."""
    rates_hz = {
        each.findtext("swath"): float(each.findtext("prf"))
        for each in root.iter("downlinkInformation")
    }
    swaths = sorted(
        (int(swath.findtext(".//firstRangeSample")), rates_hz.get(swath.findtext("swath"), np.nan))
        for swath in root.iter("swathMerge")
    )
    starts, rates = np.array(swaths or [(0, np.nan)]).T

    def offsets(row: np.ndarray, col: np.ndarray) -> np.ndarray:
        rate_hz = rates[np.searchsorted(starts[1:], col, "right")]
        ahead = direction(*to_lat_lon(xyz(row, col)), heading_deg(row, col))
        return (ahead * ghost_distance_m(slant_range_m(row, col), rate_hz)[:, None])[:, None]

    return offsets


def _name(tree: Tree, root: etree._Element) -> str:
    """The product's own name, or for a renamed one, a name like it from its header."""
    if found := SENTINEL1_NAME.search(tree.name) or SENTINEL1_NAME.search(tree.where):
        return found[0]
    head = {child.tag: child.text for child in root.find("adsHeader")}
    start, stop = (f"{parse_time(head[key]):%Y%m%dT%H%M%S}" for key in ("startTime", "stopTime"))
    count = (
        "D" if sum(bool(_find(tree, "annotation/", p, "xml")) for p in POLARISATIONS) > 1 else "S"
    )
    return (
        f"{head['missionId']}_{head['mode']}_GRD{'M' if head['mode'] == 'EW' else 'H'}_"
        f"1S{count}{head['polarisation'][0]}_{start}_{stop}_"
        f"{int(head['absoluteOrbitNumber']):06d}_{int(head['missionDataTakeId']):06X}"
    )


def _find(tree: Tree, start: str, polarisation: str, suffix: str) -> str | None:
    name = re.compile(rf"{start}[^/]*-{polarisation}(-[^/]*)?\.{suffix}", re.IGNORECASE)
    return next(filter(name.fullmatch, tree.files), None)


def _xml(tree: Tree, start: str, polarisation: str) -> tuple[etree._Element, str]:
    if not (file := _find(tree, start, polarisation, "xml")):
        raise SarshipError(f"{tree.where} lacks {start}*{polarisation}*.xml. Download it again.")
    where = tree.path(file)
    try:
        return etree.fromstring(tree.read(file), etree.XMLParser(resolve_entities=False)), where
    except etree.XMLSyntaxError as error:
        raise SarshipError(f"{where} is damaged. Download it again.") from error
