import json
import logging
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import call, editing, ocean, read_in_browser, scan, tiff
from pyproj import Transformer
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin

from sarship.sample.scene import GAIN, write_scene_and_ais
from sarship.scenes.detector import detect
from sarship.scenes.discovery import sources_at
from sarship.scenes.flags import ghosts
from sarship.settings.schema import Scan
from sarship_models.errors import SarshipError

MID_PACIFIC = {"crs": "EPSG:32601", "transform": from_origin(162_000, 20_000, 10, 10)}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    write_scene_and_ais(folder := tmp_path_factory.mktemp("sample"), seed=0)
    return next(folder.glob("scenes/*")), next(folder.glob("ais/*"))


def test_zip_folder_and_aws_layout_agree(sample, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "sarship"):
        zipped = scan(tmp_path, sample[0], "--ais", sample[1])
    assert zipped["status"].value_counts().to_dict() == {"matched": 29, "dark": 1}
    assert (
        zipped["distance_m"].max() < 40
        and (zipped["length_m"] - zipped["ais_length_m"]).abs().median() < 20
    )
    assert "Not classified" in caplog.text and zipped["predicted"].isna().all()

    zipfile.ZipFile(sample[0]).extractall(tmp_path)
    product = next(tmp_path.glob("*.SAFE"))
    assert scan(tmp_path, product, "--ais", sample[1]).equals(zipped)
    for file in list(product.rglob("*.*")):
        file.rename(file.with_name(re.sub(r"s1a-iw-grd(-v.)[^.]*", r"iw\1", file.name)))
    assert scan(tmp_path, product / "measurement/iw-vh.tiff", "--ais", sample[1]).equals(zipped)
    (product / "annotation/calibration/calibration-iw-vh.xml").unlink()
    with pytest.raises(SarshipError, match=r"lacks annotation/calibration.*vh"):
        scan(tmp_path, product)


def test_chips_are_counts_squared_over_gain_squared(sample):
    import rasterio

    scene = sources_at(sample[0])[0].open()
    ship = detect(scene, Scan()).ships.iloc[0]
    row, col = round(ship["row"]), round(ship["col"])
    for band, cut in zip(scene.bands, ship["chip"].bands, strict=True):
        with rasterio.open(band.path) as image:
            assert np.allclose(
                cut, (image.read(1)[row - 40 : row + 41, col - 40 : col + 41] / GAIN) ** 2
            )
    assert (ship["chip"].radiometry, ship["chip"].pixel_m) == ("calibrated", (10, 10))


@pytest.mark.parametrize("form", ["two files", "one file in dB", "cross-pol first", "packed"])
def test_geotiffs_across_the_date_line_with_ships_on_a_seam(tmp_path, form):
    ships = [
        (1024, 100, 25, 3),
        (1023, 300, 3, 21),
        (1030, 500, 31, 5),
        (200, 600, 3, 3),
        (8, 350, 3, 9),
    ]
    bands = ocean(ships)
    bands[:, 500:700, 200:] = np.nan
    if form == "two files":
        for name, band in zip(("VV", "VH"), bands, strict=True):
            (tmp_path / f"s1_20240403T103000_{name}.tif").write_bytes(tiff(band, **MID_PACIFIC))
    elif form == "packed":
        stored = np.nan_to_num(1000 * np.log10(bands), nan=-32768).astype("i2")
        image = tiff(stored, packing=(0.01, 0), nodata=-32768, **MID_PACIFIC)
        (tmp_path / "s1_20240403T103000.tif").write_bytes(image)
    else:
        stored = np.nan_to_num(10 * np.log10(bands)) if "dB" in form else bands[::-1]
        (tmp_path / "s1_20240403T103000_VV_VH.tif").write_bytes(tiff(stored, **MID_PACIFIC))
    found = scan(tmp_path, next(tmp_path.glob("*.tif"))).sort_values("col")
    row, col, rows, cols = np.array(sorted(ships, key=lambda ship: ship[1])).T
    lon, lat = Transformer.from_crs(32601, 4326, always_xy=True).transform(
        162_005 + 10 * col, 19_995 - 10 * row
    )
    assert lon.min() < -179 and lon.max() > 179
    assert np.abs(found[["lat", "lon"]].to_numpy() - np.c_[lat, lon]).max() < 1e-4
    assert np.abs(found["length_m"] - 10 * np.maximum(rows, cols)).max() <= 40
    assert set(found["time"]) == {pd.Timestamp("2024-04-03T10:30Z")}


def test_control_points_in_a_projection_place_ships_as_its_map_grid_does(tmp_path):
    bands, grid = ocean([(300, 300, 9, 3)]), MID_PACIFIC["transform"]
    points = [GroundControlPoint(r, c, *grid * (c, r)) for r in (0, 1300) for c in (0, 700)]
    (tmp_path / "grid.tif").write_bytes(tiff(bands, **MID_PACIFIC))
    (tmp_path / "points.tif").write_bytes(tiff(bands, crs=MID_PACIFIC["crs"], gcps=points))
    by_grid, by_points = (
        scan(tmp_path, f"{n}.tif").loc[0, ["lat", "lon"]] for n in ("grid", "points")
    )
    assert list(by_points) == pytest.approx(list(by_grid), abs=1e-4)
    (tmp_path / "slc.tif").write_bytes(tiff(bands.astype("c8"), **MID_PACIFIC))
    with pytest.raises(SarshipError, match="complex pixels"):
        scan(tmp_path, "slc.tif")


def test_scenes_of_one_name_are_all_searched_and_a_copy_is_not(tmp_path):
    for folder, seed in (
        ("a/20240401T103000", 1),
        ("a/20240402T103000", 2),
        ("b/20240402T103000", 2),
    ):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "scene.tif").write_bytes(
            tiff(ocean([(300, 300, 9, 3)], seed), **MID_PACIFIC)
        )
    assert list(scan(tmp_path, "a", "b")["time"].dt.day) == [1, 2]


def test_the_printed_table_names_the_one_scene_of_two_that_has_a_ship(tmp_path):
    (folder := tmp_path / "scenes").mkdir()
    (folder / "calm.tif").write_bytes(tiff(ocean([]), **MID_PACIFIC))
    (folder / "busy.tif").write_bytes(tiff(ocean([(300, 300, 9, 3)], 1), **MID_PACIFIC))
    header, ship = call(tmp_path, "scan", "scenes").splitlines()
    assert header.split()[0] == "scene" and ship.startswith("busy")
    assert call(tmp_path, "scan", "scenes/busy.tif").split()[0] == "lat"


def test_land_is_not_searched(tmp_path):
    """From the Atlantic into the Namib, which begins near column 1900."""
    coast = {"crs": "EPSG:32733", "transform": from_origin(441_000, 7_300_000, 10, 10)}
    bands = ocean([(300, 200, 9, 3), (300, 2700, 9, 3)], shape=(600, 3000))
    (tmp_path / "coast.tif").write_bytes(tiff(bands, **coast))
    assert list(scan(tmp_path, "coast.tif")["col"]) == [200]


def test_what_stands_still_over_three_dates_is_no_dark_ship(tmp_path):
    reports = []
    for day in (1, 2, 3):
        bands = ocean([(300, 300, 5, 5), (200 * day, 550, 15, 3)], day)
        (tmp_path / f"2024040{day}T103000.tif").write_bytes(tiff(bands, **MID_PACIFIC))
        reports.append(f"211000001,2024-04-0{day}T10:30:00,0.1,-179.9")
    (tmp_path / "ais.csv").write_text("\n".join(["mmsi,time,lat,lon", *reports]))
    found = scan(tmp_path, *sorted(tmp_path.glob("*.tif")), "--ais", "ais.csv")
    assert list(found["fixed"]) == list(~found["dark_ship"]) == list(found["col"] == 300)
    assert not scan(tmp_path, *sorted(tmp_path.glob("*.tif"))[:2], "--ais", "ais.csv")[
        "fixed"
    ].any()


def test_ghosts_are_faint_and_one_ambiguity_away_along_the_flight():
    along_m = [10_000, 15_050, 4950, 15_000, 12_000, 5000]
    xyz = np.c_[along_m, [0, 30, 0, 200, 0, 60], np.zeros(6)]
    peak_db, offsets = np.array([40, 15, 18, 15, 15, 35]), np.tile([[[5000.0, 0, 0]]], (6, 1, 1))
    assert list(np.flatnonzero(ghosts(xyz, peak_db, offsets))) == [1, 2]


def test_an_empty_sea_and_a_damaged_file(tmp_path):
    (tmp_path / "calm.tif").write_bytes(content := tiff(ocean([]), **MID_PACIFIC))
    call(tmp_path, "scan", "calm.tif", "--out", "found.geojson")
    assert json.loads((tmp_path / "found.geojson").read_text())["features"] == []
    assert "0 detections" in read_in_browser(tmp_path / "found.html")[0]
    (tmp_path / "calm.tif").write_bytes(content[: len(content) // 2])
    with pytest.raises(SarshipError, match=r"calm\.tif is damaged"):
        scan(tmp_path, "calm.tif")


def test_the_champion_classifies_and_liars_are_flagged(sample, promoted, tmp_path):
    (log := tmp_path / "ais.csv").write_bytes(sample[1].read_bytes())
    honest = scan(promoted.root, sample[0], "--ais", log)
    assert np.allclose(honest.filter(regex="^p_").sum(axis=1), 1)
    known = honest[honest["label"].isin(["cargo", "tanker", "fishing"])]
    assert (known["label"] == known["predicted"]).mean() > 0.5 and not honest[
        "length_mismatch"
    ].any()

    liar = (
        known.query("label == 'cargo' and not unfamiliar and length_m > 150")
        .nsmallest(1, "p_fishing")
        .iloc[0]
    )
    with editing(log) as table:
        table.loc[table["MMSI"] == str(liar["mmsi"]), ["VesselName", "VesselType", "Length"]] = [
            "<script>",
            "30",
            "25",
        ]
    (tmp_path / "empty.csv").write_text("mmsi,time,lat,lon\n")
    found = scan(promoted.root, sample[0], "--ais", tmp_path / "empty.csv", log).set_index(
        "detection_id"
    )
    assert found.loc[liar["detection_id"], ["type_mismatch", "length_mismatch"]].all()
    (page,) = read_in_browser(promoted.root / "found.html", row="<script>")
    assert "1 dark ship" in page and "<script>, fishing, 25 m" in page and "simulated data" in page
