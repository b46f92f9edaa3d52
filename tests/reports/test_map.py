"""The scan page and the index, in Chromium."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import browser_page, call, ocean, open_page, saved, scan, tiff
from PIL import Image
from rasterio.transform import Affine

from sarship.globe import to_xyz
from sarship.reports.index import SUMMARY, SceneSummary, write_index
from sarship.sample.scene import write_scene_and_ais
from sarship.scenes.discovery import sources_at
from sarship.scenes.scene_map import MAP, OVERVIEW, SceneMap
from sarship.scenes.search import search
from sarship.settings.schema import Scan

SCRIPT = "</script><script>document.title='run'</script>"


def run_scene_stages(project):
    for stage in ("ais", "detect", "associate", "scan"):
        call(project, "stage", stage)
    return next(project.scans.glob("*/"))


def test_an_analyst_can_work_through_a_scene(promoted):
    write_scene_and_ais(promoted.data, 0)
    log = next(promoted.data.glob("ais/*"))
    silent = [
        f"563000111,2020-06-01T{t}:00,0.1,-29.85,0,0,511,{SCRIPT},70,200,30"
        for t in ("05:58", "06:02")
    ]
    outside = "563000222,2020-06-01T06:00:00,0.2,-29.85,0,0,511,OUTSIDE,70,200,30"
    log.write_text(log.read_text() + "\n".join([*silent, outside, ""]))
    folder = run_scene_stages(promoted)
    table = pd.read_parquet(folder / "detections.parquet")
    # The simulated radar flies north, so the shift is all in latitude.
    moving = table[table["doppler_shift_m"] > 100]
    shift_m = (moving["lat"] - moving["ais_true_lat"]).abs() * 110_574
    assert len(moving) > 5 and np.allclose(moving["doppler_shift_m"], shift_m, atol=40)
    assert list(pd.read_csv(folder / "unseen.csv")["mmsi"]) == [563000111]

    with browser_page() as (page, asked):
        open_page(page, asked, folder / "scan.html")
        dark, card = table.iloc[0], page.inner_text("#card")
        assert card.startswith("1: dark ship") and "VV" in card and "VH" in card
        assert dark["type_reason"] in card and len(dark["nearest_ais"].splitlines()) == 3
        assert all(line in card for line in dark["nearest_ais"].splitlines())
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("button", name="Copy").click()
        assert page.evaluate("navigator.clipboard.readText()") == f"{dark.lat:.5f}, {dark.lon:.5f}"
        # North is up and east is right, and the scale bar is true.
        points = np.array(
            page.evaluate(
                "detections.map(d => Object.values(map.latLngToLayerPoint(d.marker.getLatLng())))"
            )
        )
        assert np.corrcoef(points[:, 0], table["lon"])[0, 1] > 0.999
        assert np.corrcoef(points[:, 1], table["lat"])[0, 1] < -0.999
        bar = page.locator(".leaflet-control-scale-line")
        km_per_px = np.ptp(table["lon"]) * 111.32 / np.ptp(points[:, 0])
        assert bar.bounding_box()["width"] * km_per_px == pytest.approx(
            float(bar.inner_text().removesuffix(" km")), rel=0.05
        )

        page.get_by_role("button", name="Doppler shift").dblclick()
        page.locator("tbody tr").first.click()
        assert f"imaged {table['doppler_shift_m'].max():.0f} m away" in page.inner_text("#map")
        page.check("#in-view")
        assert 0 < page.locator("tbody tr").count() < 10
        page.uncheck("#in-view")
        page.fill("#filter", "563000111")
        page.locator("tbody tr").click()
        assert SCRIPT in page.inner_text("#card") and "in open water" in page.inner_text("#card")
        assert page.locator(".dark-ship").count() == 0
        for kind in ("csv", "geojson"):
            link = page.locator(f"[data-file='detections.{kind}']")
            assert saved(page, link.click) == (folder / f"detections.{kind}").read_text()
        assert "1 dark ship in 1 scene" in open_page(page, asked, promoted.index)

        # A scene that an earlier sarship fetched has no map of its own.
        (next(promoted.scenes.glob("*/")) / MAP).unlink()
        call(promoted, "stage", "scan")
        assert "lacks its image" in open_page(page, asked, folder / "scan.html")
        assert page.locator("tbody tr").count() == len(table)


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        ("EPSG:32631", Affine(10, 0, 500_000, 0, -10, 5_900_000)),
        ("EPSG:32660", Affine(-8, 6, 832_000, 6, 8, 1_100_000)),
        ("EPSG:3413", Affine(10, 0, 300_000, 0, -10, 200_000)),
    ],
    ids=["north up", "turned across the date line", "near the pole"],
)
def test_the_picture_shows_each_ship_where_its_position_is(tmp_path, crs, grid):
    bands = ocean([(100, 80, 15, 5), (500, 420, 5, 15)], shape=(600, 500))
    (file := tmp_path / "scene.tif").write_bytes(
        tiff(bands, crs=crs, transform=grid, names=("VV", "VH"))
    )
    search(sources_at(file)[0].open(), Scan(), tmp_path)
    ships, scene = pd.read_parquet(tmp_path / "detections.parquet"), SceneMap.read(tmp_path)
    picture = np.asarray(Image.open(tmp_path / OVERVIEW).convert("L"))
    xy = scene.plane.xy(to_xyz(ships["lat"].to_numpy(), ships["lon"].to_numpy()))
    shares = (xy - scene.corners[0]) / np.ptp(scene.corners, axis=0)
    cols, rows = (np.abs(shares - (0, 1)) * picture.shape[::-1]).astype(int).T
    assert len(ships) == 2 and (picture[rows, cols] > 200).all()
    assert (picture[rows + 10, cols + 10] < 160).all()


def test_the_shoreline_of_a_real_scene_runs_along_its_land(real_data, tmp_path):
    product = real_data / "sentinel1/hatteras-downsampled"
    search(sources_at(product)[0].open(), Scan(), tmp_path)
    scene = SceneMap.read(tmp_path)
    lat, lon = scene.plane.lat_lon(np.concatenate(scene.shoreline).astype(float))
    hatteras = to_xyz(np.array(35.22), np.array(-75.53))
    assert np.linalg.norm(to_xyz(lat, lon) - hatteras, axis=1).min() < 1500


def test_a_crowded_scene_and_an_empty_one(tmp_path):
    grid = {
        "crs": "EPSG:32631",
        "transform": Affine(10, 0, 500_000, 0, -10, 100_000),
        "names": ("VV", "VH"),
    }
    ships = [(row, col, 7, 3) for row in range(40, 1300, 70) for col in range(40, 900, 70)]
    for name, own in (("crowded", ships), ("empty", [])):
        (tmp_path / f"{name}.tif").write_bytes(tiff(ocean(own, shape=(1300, 900)), **grid))
    assert len(scan(tmp_path, "crowded.tif", "empty.tif", "--detector", "cfar")) == len(ships)
    with browser_page() as (page, asked):
        assert "0 detections" in open_page(page, asked, next(tmp_path.glob("*empty*.html")))
        text = open_page(page, asked, next(tmp_path.glob("*crowded*.html")))
        assert f"Showing 200 of {len(ships)} rows" in text
        page.get_by_role("button", name="Show all").click()
        assert page.locator("tbody tr").count() == len(ships)
        link = page.locator("[data-file='detections.csv']")
        assert len(pd.read_csv(io.StringIO(saved(page, link.click)))) == len(ships)


def test_the_index_of_a_thousand_scenes(promoted):
    times = pd.date_range("2025-01-06", periods=1000, freq="12h", tz="UTC")
    counts = dict.fromkeys(["searched_km2", "detections", "matched", "no_coverage", "unseen"], 9)
    for i, time in enumerate(times):
        (folder := promoted.scans / f"scene{i}").mkdir()
        (folder / "scan.html").touch()
        summary = SceneSummary(
            scene=f"{SCRIPT}{i}", time=time, dark=i % 3, warning="", simulated=False, **counts
        )
        (folder / SUMMARY).write_text(summary.model_dump_json())
    write_index(promoted)
    with browser_page() as (page, asked):
        text = open_page(page, asked, promoted.index)
        assert "999 dark ships in 1,000 scenes" in text and f"{SCRIPT}999" in text
        assert (
            page.locator(".bars div").first.get_attribute("title")
            == "2025-01-06: 13 dark ships in 14 scenes"
        )
        page.check("#only-dark")
        assert "of 666 rows" in page.inner_text("#scenes")
