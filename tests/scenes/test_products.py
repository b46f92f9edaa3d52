"""Real annotation, calibration and pixels."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import call
from lxml import etree
from numpy.polynomial import Polynomial
from pyproj import Geod, Transformer
from scipy import ndimage
from scipy.optimize import fsolve

from sarship.files.tree import on_disk
from sarship.globe import to_lat_lon
from sarship.scenes import geolocation, orbit
from sarship.scenes.geoid import sea_level_m
from sarship.scenes.land import is_land
from sarship.scenes.safe import orbit_path, read_gain, read_geometry

GEOD = Geod(ellps="WGS84")
TO_XYZ = Transformer.from_crs(4979, 4978)


def grid(folder, polarisation):
    text = next(folder.glob(f"annotation/*{polarisation}*.xml")).read_text()
    points = re.findall(r"<geolocationGridPoint>(.*?)</geolocationGridPoint>", text, re.S)
    table = pd.DataFrame(dict(re.findall(r"<(\w+)>([^<]*)<", point)) for point in points)
    return (
        table.drop(columns="azimuthTime")
        .astype(float)
        .assign(time=pd.to_datetime(table["azimuthTime"], utc=True))
    )


@pytest.fixture(params=["S1A_IW*", "S1B_IW*", "S1A_EW*", "westhinder*"])
def product(request, real_data, tmp_path):
    """A real product's folder, and a polarisation that it has."""
    folder = next(real_data.glob(f"sentinel1/{request.param}"))
    if folder.is_file():
        shutil.unpack_archive(folder, tmp_path)
        return next(tmp_path.iterdir()), "vh"
    return folder, "hh" if "EW" in folder.name else "vv"


def solved(root, row, col, guess):
    """The range-Doppler equations at geoid height, by another route than sarship's."""
    start = pd.Timestamp(root.findtext(".//productFirstLineUtcTime"))
    time_s = row * float(root.findtext(".//azimuthTimeInterval"))

    def seconds(elements, tag):
        return [(pd.Timestamp(each.findtext(tag)) - start).total_seconds() for each in elements]

    orbit, conversions = root.findall(".//orbit"), root.findall(".//coordinateConversion[sr0]")
    axes = [
        Polynomial.fit(
            seconds(orbit, "time"), [float(o.findtext(f"position/{a}")) for o in orbit], 7
        )
        for a in "xyz"
    ]
    position, velocity = np.transpose([(axis(time_s), axis.deriv()(time_s)) for axis in axes])
    ground_m = col * float(root.findtext(".//rangePixelSpacing"))
    ranges_m = [
        Polynomial(np.array(each.findtext("grsrCoefficients").split(), float))(ground_m)
        for each in conversions
    ]
    range_m = np.interp(time_s, seconds(conversions, "azimuthTime"), ranges_m)

    def misses_m(place):
        look = np.array(TO_XYZ.transform(*place, sea_level_m(*place).item())) - position
        return [np.linalg.norm(look) - range_m, look @ velocity / np.linalg.norm(velocity)]

    return fsolve(misses_m, guess, xtol=1e-10)


def test_geolocation_is_within_15_m_of_range_doppler_at_sea_level(product):
    folder, polarisation = product
    scene = read_geometry(on_disk(folder, folder.name), polarisation)
    root = etree.parse(next(folder.glob(f"annotation/*{polarisation}*.xml")))
    row, col = np.random.default_rng(0).uniform(0, scene.shape, (150, 2)).T
    lat, lon = scene.lat_lon(row, col)
    exact = np.array(
        [
            solved(root, *p, np.round(g, 1))
            for p, g in zip(np.c_[row, col], np.c_[lat, lon], strict=True)
        ]
    )
    error_m = GEOD.inv(lon, lat, exact[:, 1], exact[:, 0])[2]
    print(f"{folder.name}: at most {error_m.max():.1f} m")
    assert error_m.max() < 15
    assert scene.pixel_m == pytest.approx([40 if "EW" in folder.name else 10] * 2, rel=0.03)
    assert scene.name == folder.name.removesuffix(".SAFE")


def test_range_doppler_meets_the_products_own_grid(product, monkeypatch):
    """At the grid's own ranges, times and heights."""
    points = grid(*product)
    root = etree.parse(next(product[0].glob(f"annotation/*{product[1]}*.xml")))
    scene = read_geometry(on_disk(product[0], "product"), product[1])
    seconds = (points["time"] - scene.start).dt.total_seconds().to_numpy()
    assert np.abs(points["line"] * scene.seconds_per_row - seconds).max() < 0.01
    path = orbit_path(root, scene.start)
    monkeypatch.setattr(geolocation, "sea_level_m", lambda *_: points["height"].to_numpy())
    range_m = points["slantRangeTime"].to_numpy() * 299_792_458 / 2
    lat, lon = to_lat_lon(geolocation.range_doppler(path(seconds), path(seconds, 1), range_m))
    error_m = GEOD.inv(lon, lat, points["longitude"], points["latitude"])[2]
    assert error_m[points["height"] < 200].max() < 3


def test_the_time_of_day_gives_the_angle_and_heading_of_real_passes(product):
    scene, points = read_geometry(on_disk(product[0], "product"), product[1]), grid(*product)
    row, col = points["line"].to_numpy(), points["pixel"].to_numpy()
    angle_deg, ascending = orbit.look_at(scene.xyz(row, col), points["time"].mean())
    assert np.abs(angle_deg - points["incidenceAngle"]).max() < 1
    heading_deg = orbit.heading_deg(scene.xyz(row, col), angle_deg, ascending.all())
    assert np.abs(heading_deg - scene.heading_deg(row, col)).max() < 1.2


def test_the_geoid_has_its_known_heights():
    # The Indian Ocean's low, Greenwich, and New Guinea's high.
    lat, lon = np.array([4.7, 51.48, -8.25]), np.array([78.8, 0, 147.25 - 360])
    assert sea_level_m(lat, lon) == pytest.approx([-106.7, 45.8, 85], abs=2)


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
    assert np.linalg.norm(read_geometry(tree, "vv").ghost_offsets(*edges)[0]) == pytest.approx(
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
    import full_scene

    scores, by_cfar = (own for _, own in full_scene.run(real_data, tmp_path).items())
    shutil.rmtree(tmp_path / full_scene.PRODUCT)
    assert scores["share of them found"] >= 0.95 and scores["false alarms on the sea"] <= 5
    assert scores["GB"] < 3 and scores["median length error, m"] < 25
    for share in ("share of all found", "share of the faint boats found"):
        assert scores[share] >= by_cfar[share] - 0.01
