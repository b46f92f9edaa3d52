"""The learned detector, through `sarship scan`."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import call, ocean, scan, shell, tiff
from rasterio.transform import from_origin
from real_detection import score

from sarship.detection.detector import SHIPPED, shipped_detector
from sarship.detector_training.labels import read_labelled
from sarship.detector_training.network import Network
from sarship.detector_training.train import split
from sarship.layout import Project
from sarship.project.create import create_project
from sarship.sample.imaging import hull_echoes, speckle
from sarship.sample.ships import make_ships
from sarship.settings.file import update_params
from sarship.sources.ingest import ingest
from sarship_models.errors import SarshipError

CONTAINER_SHIP = (0, 1, 0, 0, 0, 0, 0, 0, 0)


def grid(pixel_m):
    return {"crs": "EPSG:32601", "transform": from_origin(500_000, 20_000, pixel_m, pixel_m)}


def one_ship(pixel_m, axis_deg):
    """Sigma0 of a ship in the middle of a north-up image, and the ship."""
    rng, side = np.random.default_rng(0), 2 * round(max(450 / pixel_m, 100)) + 1
    (ship,) = make_ships(rng, 1, CONTAINER_SHIP)
    resolution_m = max(2 * pixel_m, 12)
    echoes = hull_echoes(rng, ship, np.radians(-axis_deg), side, (pixel_m,) * 2, resolution_m)
    sigma0 = (echoes + np.array([0.03, 0.003])[:, None, None]) * speckle(rng, (side, side))
    return sigma0.astype(np.float32), ship


def test_the_shipped_detector_is_small_and_runs_as_it_trains(tmp_path):
    import torch

    assert SHIPPED.stat().st_size <= 2_000_000
    detector, image = shipped_detector(), np.random.default_rng(0).random((1, 2, 96, 160), "f4")
    expected = Network(detector.weights).eval()(torch.from_numpy(image)).detach().numpy()
    np.testing.assert_allclose(detector._request.infer([image])[0], expected, atol=1e-3)
    (tmp_path / "a.tif").write_bytes(tiff(ocean([(300, 300, 9, 3)]), **grid(10)))
    code = "import sys; sys.modules['torch'] = None; from sarship.cli import main; main()"
    assert "1 detection:" in shell(tmp_path, "python", "-c", code, "scan", "a.tif").stderr


@pytest.mark.parametrize(
    ("pixel_m", "form"),
    [
        (1, "counts"),
        (3, "8bit"),
        (5, "db"),
        (10, "sigma0"),
        (10, "8bit"),
        (20, "db"),
        (40, "counts"),
    ],
)
def test_any_pixel_size_and_radiometry(tmp_path, pixel_m, form):
    sigma0, ship = one_ship(pixel_m, axis_deg=60)
    pixels = {
        "sigma0": sigma0,
        "db": 10 * np.log10(sigma0),
        "counts": (600 * np.sqrt(sigma0[:1])).astype(np.uint16),
        "8bit": (150 * np.sqrt(sigma0[:1])).clip(0, 255).astype(np.uint8),
    }[form]
    (tmp_path / "a.tif").write_bytes(tiff(pixels, **grid(pixel_m)))
    (found,) = scan(tmp_path, "a.tif").itertuples()
    assert np.hypot(found.row - len(sigma0[0]) // 2, found.col - len(sigma0[0]) // 2) * pixel_m < 60
    assert found.score > 0.5 and found.axis_deg == pytest.approx(60, abs=12)
    assert found.length_m == pytest.approx(ship.length_m, rel=0.3)
    assert 0 < found.width_m < found.length_m / 2


def test_a_picture_whose_sea_is_black(tmp_path):
    grey = (ocean([(70, 150, 5, 15)], shape=(200, 300))[0] * 40).clip(0, 255).astype(np.uint8)
    (tmp_path / "a.tif").write_bytes(tiff(np.where(grey < 3, 0, grey), **grid(10)))
    assert list(scan(tmp_path, "a.tif")["col"].round(-1)) == [150]


def test_a_gaofen3_scene_is_no_sentinel1_scene(tmp_path):
    counts = (600 * np.sqrt(one_ship(3, 0)[0])).astype(np.uint16)
    project = create_project(tmp_path, "quick", sample=False)
    for name, band in zip(("HH", "HV"), counts, strict=True):
        file = f"GF3_KAS_FSI_012345_W177.0_N0.2_20240403T174500_L2_{name}_L20003456789.tiff"
        (project.data / "scenes" / file).write_bytes(tiff(band, **grid(3)))
    for stage in ("ais", "detect", "associate"):
        call(project, "stage", stage)
    (chip,) = ingest(project).chips.itertuples()
    assert (chip.sensor, chip.polarisations, chip.radiometry) == (
        "gaofen3",
        "HH+HV",
        "uncalibrated",
    )
    assert pd.read_parquet(project.detections)["flight_heading_deg"].isna().all()


@pytest.fixture
def coast(tmp_path):
    """From the Atlantic into the Namib, which begins near column 1000, with a lagoon in it."""
    place = {"crs": "EPSG:32733", "transform": from_origin(450_200, 7_300_000, 10, 10)}
    offshore, inshore, lagoon, building = (300, 200), (300, 950), (300, 1250), (100, 1250)
    bands = ocean(
        [(*each, 15, 3) for each in (offshore, inshore, lagoon, building)], shape=(600, 1600)
    )
    is_land = np.arange(1600) > 1000 + np.zeros((600, 1))
    is_land[260:340, 1150:1350] = False
    bands *= np.where(is_land, 6, 1).astype(np.float32)
    (tmp_path / "20240403T103000.tif").write_bytes(tiff(bands, **place))
    (tmp_path / "ais.csv").write_text("mmsi,time,lat,lon\n211000001,2024-04-03T10:30:00,-24.4,14.4")
    return tmp_path


def test_the_shore_and_a_lagoon_are_searched_and_dry_land_is_not(coast):
    found = scan(coast, "20240403T103000.tif", "--ais", "ais.csv")
    assert list(found["col"].round(-1)) == [200, 950, 1250] and set(found["row"].round(-1)) == {300}
    assert list(found["on_land"]) == list(~found["dark_ship"]) == [False, False, True]
    assert found["dark_confidence"][0] > found["dark_confidence"][1]
    assert "near the shore" in found["dark_reason"][1] and "shore" not in found["dark_reason"][0]
    assert list(scan(coast, "20240403T103000.tif", "--detector", "cfar")["col"]) == [200]


def test_the_settings_of_a_project(coast):
    project = create_project(coast, "quick", sample=False)
    update_params(project.params, {"scan": {"shore_buffer_m": 1000}})
    assert list(scan(coast, "20240403T103000.tif")["col"]) == [200]
    update_params(project.params, {"scan": {"min_score": 0.999999999}})
    assert scan(coast, "20240403T103000.tif").empty
    update_params(project.params, {"scan": {"detector": "mine.safetensors"}})
    with pytest.raises(SarshipError, match=r"`scan\.detector` is 'mine\.safetensors'"):
        call(Project(coast), "stage", "detect")
    (coast / "mine.safetensors").write_bytes(SHIPPED.read_bytes()[:1000])
    with pytest.raises(SarshipError, match="is damaged"):
        scan(coast, "20240403T103000.tif")


def test_real_open_water_gives_all_that_the_cfar_finds(real_data, tmp_path):
    with zipfile.ZipFile(real_data / "sentinel1/westhinder-crop.zip") as archive:
        (name,) = (each for each in archive.namelist() if each.endswith((".tif", ".tiff")))
        with rasterio.open(io.BytesIO(archive.read(name))) as image:
            (tmp_path / "crop_vh.tif").write_bytes(tiff(image.read(), **grid(10)))
    learned, cfar = (
        scan(tmp_path, "crop_vh.tif", "--detector", name)[["row", "col"]].to_numpy()
        for name in ("learned", "cfar")
    )
    assert len(cfar) == 18 and len(learned) <= 19
    assert np.linalg.norm(cfar[:, None] - learned, axis=2).min(axis=1).max() < 5


@pytest.mark.slow
def test_real_pictures_with_harbours(real_data, tmp_path):
    zipfile.ZipFile(real_data / "detection/ssdd.zip").extractall(tmp_path)
    validation = split(read_labelled(tmp_path / "ssdd/annotations/train.json"))[1]
    assert score(validation, 3, "learned")["f1"] > 0.88
