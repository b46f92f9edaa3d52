import json

import numpy as np
import pytest
from helpers import call
from rasterio.warp import transform_geom

from sarship.fetch.area import read_area
from sarship.git import git
from sarship.settings.file import read_params
from sarship_models.errors import SarshipError

BOX = (-95.2, 28.7, -94.1, 29.4)


def polygon(west, south, east, north):
    corners = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Polygon", "coordinates": [corners]}


def layer(*geometries, **members):
    features = [{"type": "Feature", "properties": {}, "geometry": each} for each in geometries]
    return {"type": "FeatureCollection", "features": features, **members}


def saved(folder, value, encoding="utf-8"):
    (folder / "a.geojson").write_text(json.dumps(value), encoding)
    return read_area("a.geojson", folder)


@pytest.mark.parametrize(
    "text",
    ["-95.2,28.7,-94.1,29.4", "[-95.2, 28.7, -94.1, 29.4]", "264.8 28.7 265.9 29.4", "Galveston"],
)
def test_a_box_as_it_is_typed(tmp_path, text):
    call(tmp_path, "init", "project", "--area", text)
    setting = read_params(tmp_path / "project/params.yaml").fetch.area
    assert read_area(setting, tmp_path).key == read_area(BOX, tmp_path).key


def test_geojson_as_it_is_saved(tmp_path):
    expected, point = read_area(BOX, tmp_path), {"type": "Point", "coordinates": [0, 0]}
    assert expected.describe() == "8,342 km² around 29.0°N 94.7°W"
    assert saved(tmp_path, polygon(*BOX), "utf-16").key == expected.key
    assert saved(tmp_path, layer(polygon(*BOX), point, None), "utf-8-sig").key == expected.key
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    projected = transform_geom("EPSG:4326", "EPSG:3857", polygon(*BOX))
    assert saved(tmp_path, layer(projected, crs=crs)).key == expected.key
    call(tmp_path, "init", "project", "--area", "a.geojson")
    (tmp_path / "a.geojson").unlink()
    assert read_area("area.geojson", tmp_path / "project").key == expected.key
    assert git(tmp_path / "project", "status", "--porcelain") == ""


def test_the_antimeridian_and_holes(tmp_path):
    lat, lon = np.zeros(4), np.array([179.5, -179.5, 0, 178.9])
    for area in (
        read_area((179, -1, -179, 1), tmp_path),
        saved(tmp_path, polygon(179, -1, -179, 1)),
        saved(tmp_path, polygon(179, -1, 181, 1)),
        saved(tmp_path, layer(polygon(179, -1, 180, 1), polygon(-180, -1, -179, 1))),
    ):
        assert list(area.contains(lat, lon)) == [True, True, False, False]
        assert sorted(area.boxes()) == [(-180, -1, -179, 1), (179, -1, 180, 1)]
        assert list(area.widened(12_000).contains(lat, lon)) == [True, True, False, True]
    assert read_area((179, -1, 179.95, 1), tmp_path).widened(12_000).contains(0, -179.96)
    ring = polygon(179, -1, -179, 1)
    ring["coordinates"] += polygon(-179.6, -0.1, -179.4, 0.1)["coordinates"]
    assert list(saved(tmp_path, ring).contains(lat, lon)) == [True, False, False, False]


@pytest.mark.parametrize(
    ("area", "message"),
    [
        ("28.7,-95.2,29.4,-94.1", "is no box"),
        ("-94.1,28.7,-95.2,29.4", "most of the way round"),
        ("94.1,28.7,95.2,29.4", "all of it is land"),
        ("nan,1,2,3", "is no box"),
        ("galvestone", "no file, box or example"),
        (polygon(28.7, -95.2, 29.4, -94.1), "longitudes and latitudes, in that order"),
        (polygon(3e5, 3e6, 4e5, 4e6), "EPSG:4326"),
        ({"type": "LineString", "coordinates": [[0, 0], [1, 1]]}, "holds no polygon"),
        ({"type": "Polygon", "coordinates": [[1, 2]]}, "not valid GeoJSON"),
        (["a list"], "is not GeoJSON"),
    ],
)
def test_a_mistaken_area_makes_no_project(tmp_path, area, message):
    (tmp_path / "a.geojson").write_text(json.dumps(area))
    with pytest.raises(SarshipError, match=message):
        call(tmp_path, "init", "project", "--area", area if isinstance(area, str) else "a.geojson")
    assert not (tmp_path / "project").exists()
