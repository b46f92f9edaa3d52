"""Fixed structures, the confidence of dark ships, and labels in a crowd."""

import json

import numpy as np
import pandas as pd
import pytest
import real_coasts
from helpers import call, ocean, read_in_browser, scan, tiff
from rasterio.transform import from_origin

from sarship.project.create import create_project
from sarship.scenes.flags import with_flags
from sarship.service.inbox import take_in
from sarship.settings.file import update_params
from sarship_models.errors import SarshipError

TIME = "2024-04-03T10:30:00Z"
GRID = {"crs": "EPSG:32601", "transform": from_origin(500_000, 20_000, 10, 10)}
FARM = [(100 + 80 * row, 100 + 90 * col + 10 * row) for row in range(5) for col in range(4)]


def matched(folder, places_m, *options, **columns):
    north, east = np.transpose(places_m) / 111_000
    table = pd.DataFrame({"time": TIME, "lat": north, "lon": east - 177} | columns)
    table.to_csv(folder / "seen.csv", index=False)
    (folder / "ais.csv").write_text(f"mmsi,time,lat,lon\n211000001,{TIME},0.15,-177.1\n")
    call(folder, "match", "seen.csv", "ais.csv", "--out", "out.parquet", *options)
    return pd.read_parquet(folder / "out.parquet")


def test_a_wind_farm_is_fixed_at_its_first_scan_and_a_ship_in_it_is_dark(tmp_path):
    among, offshore = (300, 260, 17, 3), (1100, 500, 17, 3)
    bands = ocean([*((*place, 3, 3) for place in FARM), among, offshore])
    (tmp_path / "20240403T103000.tif").write_bytes(tiff(bands, **GRID))
    (tmp_path / "ais.csv").write_text(f"mmsi,time,lat,lon\n211000001,{TIME},0.15,-177.1\n")
    found = scan(tmp_path, "20240403T103000.tif", "--ais", "ais.csv")
    assert list(found["fixed"]) == list(~found["dark_ship"]) == [False] * 2 + [True] * 20
    assert list(found["row"][:2].round(-1)) == [1100, 300]
    assert "near a fixed structure" in found["dark_reason"][1]
    (page,) = read_in_browser(tmp_path / "found.html")
    assert "2 dark ships" in page and "No AIS track fits" in page
    assert "as in a wind farm" in read_in_browser(tmp_path / "found.html", row="fixed object")[0]


def test_rows_are_fixed_unless_they_have_hulls_or_are_chance(tmp_path):
    farm = 10 * np.array(FARM)
    assert matched(tmp_path, farm)["fixed"].all()
    assert matched(tmp_path, farm, length_m=250)["dark_ship"].all()
    fleet = np.random.default_rng(0).uniform(0, 15_000, (200, 2))
    assert matched(tmp_path, fleet)["fixed"].mean() <= 0.02
    days = [f"2024-04-0{day}T10:30:00Z" for day in range(1, 7)]
    assert not matched(tmp_path, [(800 * day, 0) for day in range(6)], time=days)["fixed"].any()


def test_lists_of_structures(tmp_path):
    project, places = (
        create_project(tmp_path, "quick", sample=False),
        [(0, 0), (0, 9000), (9000, 0)],
    )
    point = {"type": "Point", "coordinates": [-177, 0.0005]}
    layer = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": point}]}
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/Structures 2024.geojson").write_text(json.dumps(layer))
    update_params(project.params, {"nightly": {"settle_seconds": 0}})
    assert take_in(project) == ["Structures 2024.geojson"]
    (tmp_path / "more.csv").write_text("Name;Latitude;Longitude\nAlpha;0,0811;-177,0\n")
    found = matched(tmp_path, places, "--structures", "more.csv")
    assert list(found["fixed"]) == [True, False, True] and "on a list" in found["fixed_reason"][0]
    (tmp_path / "more.csv").write_text("lat,lon\n4500000,300000\n")
    with pytest.raises(SarshipError, match="line 2: lat '4500000' is not between"):
        matched(tmp_path, places, "--structures", "more.csv")


def test_a_match_in_a_crowd_or_at_berth_must_fit_closely_to_give_a_label():
    table = pd.DataFrame(
        {
            "lon": [0, 0.1, 0.1005, 0.2, 0.3, 0.4],
            "shore_distance_m": [np.nan, np.nan, np.nan, 0, 0, 0],
            "length_m": [120, 120, 200, 200, 200, 200],
            "ais_length_m": [200, 200, 200, 200, np.nan, 200],
            "distance_m": [20, 20, 20, 20, 20, 300],
        }
    ).assign(lat=0.0, time=pd.Timestamp(TIME), status="matched", scene="a", pixel_m=5.0)
    table = table.assign(mmsi=pd.array(range(6), "Int64"), ghost=False, on_land=False)
    doubtful = with_flags(table, table[:0], np.zeros((0, 3)))["doubtful_match"]
    assert list(doubtful) == [False, True, False, False, True, True]


def test_real_labels(real_data):
    figures = real_coasts.figures(real_data)
    assert figures["vessels searched if the image shows water"] >= 0.95
    assert figures["structures flagged, other scenes"] > 0.3
    assert figures["vessels flagged, other scenes"] < 0.02
    assert figures["windmills that have a ship's hull"] < 0.02
