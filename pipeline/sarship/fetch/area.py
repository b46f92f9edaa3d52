"""The area that a project watches: a bounding box, a GeoJSON file, or an example."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.warp import transform_geom
from shapely.affinity import scale, translate
from shapely.errors import ShapelyError

from sarship.files.rasters import METRES_PER_DEGREE, UNREADABLE, WGS_84
from sarship.hashing import short_hash
from sarship.scenes.land import is_land
from sarship.tables.encodings import encoding_of
from sarship.tables.records import parse_documents
from sarship_models.errors import SarshipError

Box = tuple[float, float, float, float]  # west, south, east, north
EXAMPLES: dict[str, Box] = {
    "galveston": (-95.2, 28.7, -94.1, 29.4),
    "los-angeles": (-118.7, 33.4, -117.9, 33.8),
    "new-york": (-74.1, 40.1, -73.3, 40.6),
    "skagen": (10.2, 57.4, 11.3, 58.0),
    "great-belt": (10.7, 54.9, 11.3, 55.8),
}
FORMS = f"Give west,south,east,north in degrees, a GeoJSON file, or one of {', '.join(EXAMPLES)}."
WORLD = shapely.box(-180, -90, 180, 90)
OUTLINE_DEG = 0.01
LAND_PROBES = 300


@dataclass(frozen=True)
class Area:
    """In longitude and latitude, cut in two where it crosses the antimeridian."""

    shape: shapely.Geometry

    def __post_init__(self) -> None:
        shapely.prepare(self.shape)

    @classmethod
    def of_wkt(cls, text: str) -> "Area":
        return cls(shapely.from_wkt(text))

    @classmethod
    def of_geometry(cls, geometry: dict[str, Any]) -> "Area":
        parts = shapely.get_parts(shapely.force_2d(shapely.geometry.shape(geometry)))
        return cls(_wrapped([_unwrapped(part) for part in parts if part.geom_type == "Polygon"]))

    @cached_property
    def wkt(self) -> str:
        return shapely.to_wkt(shapely.normalize(self.shape), rounding_precision=6)

    @cached_property
    def key(self) -> str:
        return short_hash(self.wkt)

    @cached_property
    def outline(self) -> "Area":
        """The same to within a kilometre, with few corners."""
        return Area(self.shape.simplify(OUTLINE_DEG))

    @property
    def km2(self) -> float:
        return sum(
            part.area * math.cos(math.radians(part.centroid.y)) * (METRES_PER_DEGREE / 1000) ** 2
            for part in shapely.get_parts(self.shape)
            if part.area
        )

    def contains(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return shapely.intersects_xy(self.shape, lon, lat)

    def widened(self, metres: float) -> "Area":
        """By at least this much, all round."""
        _, south, _, north = self.shape.bounds
        squeeze = math.cos(math.radians(min(max(-south, north), 85)))
        wider = scale(self.shape, squeeze, origin=(0, 0)).buffer(metres / METRES_PER_DEGREE, 4)
        return Area(_wrapped([scale(wider, 1 / squeeze, origin=(0, 0))]))

    def boxes(self) -> list[Box]:
        """Bounds that a catalogue takes: one box, or one on each side of the antimeridian."""
        west, _, east, _ = self.shape.bounds
        if east - west <= 180:
            return [self.shape.bounds]
        halves = shapely.box(-180, -90, 0, 90), shapely.box(0, -90, 180, 90)
        return [(self.shape & half).bounds for half in halves]

    def describe(self) -> str:
        lon, lat = self.shape.representative_point().coords[0]
        place = f"{abs(lat):.1f}°{'NS'[lat < 0]} {abs(lon):.1f}°{'EW'[lon < 0]}"
        return f"{self.km2:,.0f} km² around {place}"


def parse_area(text: str) -> Box | str:
    """Four numbers are a box, however they are parted. Other text names an area."""
    words = re.split(r"[,;\s]+", text.replace("\N{MINUS SIGN}", "-").strip("[]() "))
    try:
        west, south, east, north = map(float, words)
    except ValueError:
        return text
    return west, south, east, north


def read_area(setting: Box | str, folder: Path) -> Area:
    """A file's path counts from `folder`."""
    setting = parse_area(setting) if isinstance(setting, str) else setting
    if not isinstance(setting, str):
        area = _box(*setting)
    elif setting.lower() in EXAMPLES:
        area = _box(*EXAMPLES[setting.lower()])
    elif (path := folder / Path(setting).expanduser()).is_file():
        area = _geojson(path)
    else:
        raise SarshipError(f"The area {setting!r} is no file, box or example. {FORMS}")
    if not any(_has_sea(area, box) for box in area.boxes()):
        raise SarshipError(
            f"The area is {area.describe()}, and all of it is land. Longitudes come before "
            "latitudes, and are negative in the west."
        )
    return area


def _box(west: float, south: float, east: float, north: float) -> Area:
    given = f"The area {west:g},{south:g},{east:g},{north:g}"
    if not (-90 <= south < north <= 90 and -180 <= min(west, east) < max(west, east) <= 360):
        raise SarshipError(f"{given} is no box. {FORMS}")
    if west > east and east + 360 - west > 180:
        raise SarshipError(f"{given} would go most of the way round the Earth. {FORMS}")
    return Area(_wrapped([shapely.box(west, south, east + 360 * (west > east), north)]))


def _geojson(path: Path) -> Area:
    content = path.read_bytes()
    text = content.decode(encoding_of(content), "replace").lstrip("\ufeff")
    if not text.lstrip().startswith("{"):
        raise SarshipError(f"{path} is not GeoJSON. Export the area as that, or give a box.")
    try:
        geometries = [
            geometry
            for document in parse_documents(text, str(path))
            for geometry in _polygons(document, None)
        ]
        corners = shapely.get_coordinates(list(map(shapely.geometry.shape, geometries)))
        if not (np.abs(corners) <= (360, 90)).all():
            raise SarshipError(
                f"{path} does not hold longitudes and latitudes, in that order. "
                "Export it in WGS 84 (EPSG:4326)."
            )
        shape = shapely.union_all([Area.of_geometry(each).shape for each in geometries])
    except (*UNREADABLE, ShapelyError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise SarshipError(f"{path} is not valid GeoJSON ({error}). Export it again.") from error
    if not shape.area:
        raise SarshipError(f"{path} holds no polygon. Draw the area as one.")
    return Area(shape)


def _polygons(value: dict[str, Any], crs: str | None) -> Iterator[dict[str, Any]]:
    """QGIS and GDAL name a layer's projection in `crs`."""
    crs = (value.get("crs") or {}).get("properties", {}).get("name", crs)
    if value["type"] in ("Polygon", "MultiPolygon"):
        is_projected = crs and not crs.endswith(("CRS84", "4326"))
        yield transform_geom(crs, WGS_84, value) if is_projected else value
    for part in (*value.get("features", ()), *value.get("geometries", ()), value.get("geometry")):
        yield from _polygons(part, crs) if part else ()


def _unwrapped(polygon: shapely.Polygon) -> shapely.Geometry:
    """An edge from 179° to -179° is the short way round. One from -180° to 180° is the long."""

    def ring(corners: np.ndarray) -> np.ndarray:
        lon = np.unwrap(corners[:, 0], period=360)
        return corners if 360 in np.abs(np.diff(corners[:, 0])) else np.c_[lon, corners[:, 1]]

    shell, *holes = (
        _wrapped([shapely.Polygon(ring(np.array(each.coords)))])
        for each in shapely.get_rings(polygon)
    )
    return shell - shapely.union_all(holes)


def _wrapped(shapes: Sequence[shapely.Geometry]) -> shapely.Geometry:
    valid = shapely.union_all(shapely.make_valid(shapes))
    parts = shapely.get_parts([translate(valid, turn) & WORLD for turn in (-360, 0, 360)])
    return shapely.union_all([part for part in parts if part.area])


def _has_sea(area: Area, box: Box) -> bool:
    lon, lat = np.meshgrid(*np.linspace(box[:2], box[2:], LAND_PROBES).T)
    lon, lat = np.r_[np.c_[lon.ravel(), lat.ravel()], shapely.get_coordinates(area.shape)].T
    return bool((area.contains(lat, lon) & ~is_land(lat, lon)).any())
