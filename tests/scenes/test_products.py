"""Real annotation, calibration and pixels."""

import re

import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import call
from pyproj import Geod
from scipy import ndimage

from sarship.files.tree import on_disk
from sarship.scenes.land import is_land
from sarship.scenes.safe import read_gain, read_geometry

GEOD = Geod(ellps="WGS84")


def grid(folder, polarisation):
    text = next(folder.glob(f"annotation/*{polarisation}*.xml")).read_text()
    points = re.findall(r"<geolocationGridPoint>(.*?)</geolocationGridPoint>", text, re.S)
    table = pd.DataFrame(dict(re.findall(r"<(\w+)>([^<]*)<", point)) for point in points)
    return (
        table.drop(columns="azimuthTime")
        .astype(float)
        .assign(time=pd.to_datetime(table["azimuthTime"], utc=True))
    )


@pytest.mark.parametrize(
    ("pattern", "polarisation", "pixel_m"),
    [("S1A_IW*", "vv", 10), ("S1B_IW*", "vv", 10), ("S1A_EW*", "hh", 40)],
)
def test_geolocation_meets_the_grid(real_data, pattern, polarisation, pixel_m):
    folder = next(real_data.glob(f"sentinel1/{pattern}"))
    scene = read_geometry(on_disk(folder, folder.name), polarisation)
    points = grid(folder, polarisation)
    land = is_land(points["latitude"].to_numpy(), points["longitude"].to_numpy())
    sea = points if land.all() else points[~land]
    row, col = sea["line"].to_numpy(), sea["pixel"].to_numpy()
    lat, lon = scene.lat_lon(row, col)
    assert GEOD.inv(lon, lat, sea["longitude"], sea["latitude"])[2].max() < 1
    assert (
        np.abs(row * scene.seconds_per_row - (sea["time"] - scene.start).dt.total_seconds()).max()
        < 0.01
    )
    assert scene.pixel_m == pytest.approx((pixel_m, pixel_m), rel=0.03)
    assert scene.name == folder.name.removesuffix(".SAFE")


def test_hills_do_not_move_the_sea_beside_them(real_data):
    """At sea level a row's grid points are evenly spaced. On the hills they are far from it."""
    folder = next(real_data.glob("sentinel1/S1B_IW*"))
    scene, points = read_geometry(on_disk(folder, folder.name), "vv"), grid(folder, "vv")
    row = points[points["line"] == points["line"].unique()[7]][:-1]
    ours = scene.lat_lon(row["line"].to_numpy(), row["pixel"].to_numpy())
    theirs = row["latitude"].to_numpy(), row["longitude"].to_numpy()
    unevenness_m = [np.ptp(GEOD.line_lengths(lon, lat)) for lat, lon in (ours, theirs)]
    assert unevenness_m[0] < 50 < 500 < unevenness_m[1]


def test_the_gain_and_the_ghost_distance_are_the_products(real_data):
    folder = next(real_data.glob("sentinel1/S1A_IW*"))
    tree, edges = on_disk(folder, folder.name), (np.zeros(2), np.array([0, 26_000]))
    assert read_gain(tree, "vv")(*edges) == pytest.approx([663, 558], abs=3)
    # Pulse rate over Doppler rate, in rows of 10 m, from the annotation's first swath.
    assert read_geometry(tree, "vv").ghost_distance_m(*edges)[0] == pytest.approx(
        1717.1 / 2322.8 / 0.00149657 * 10, abs=120
    )


def test_nothing_is_found_along_hatteras_borders_steps_or_land(real_data, tmp_path):
    folder = real_data / "sentinel1/hatteras-downsampled"
    call(tmp_path, "scan", folder / "iw-vv.tiff", "--out", "found.csv")
    found = pd.read_csv(tmp_path / "found.csv")
    with rasterio.open(folder / "iw-vh.tiff") as image:
        counts = image.read(1)
    row, col = (found[c].round().astype(int) for c in ("row", "col"))
    assert ndimage.distance_transform_edt(counts > 0)[row, col].min() > 10
    assert np.abs(col.to_numpy()[:, None] - [428, 867]).min() > 5
    assert not is_land(found["lat"].to_numpy(), found["lon"].to_numpy()).any()
    # The brightest point at sea is a ship, and is found.
    ship = np.unravel_index(counts[:, 300:].argmax(), counts[:, 300:].shape)
    assert np.hypot(row - ship[0], col - 300 - ship[1]).min() < 2
    assert (
        set(found["status"]) == {"no_coverage"}
        and found["time"].str.startswith("2020-11-21T22:58").all()
    )
    assert len(found) < 50


@pytest.mark.slow
def test_a_full_size_product(real_data, tmp_path):
    import shutil

    import full_scene

    scores = full_scene.run(real_data, tmp_path)
    shutil.rmtree(tmp_path / full_scene.PRODUCT)
    assert scores["share of them found"] >= 0.95 and scores["false alarms on the sea"] <= 5
    assert scores["GB"] < 3 and scores["median length error, m"] < 25
