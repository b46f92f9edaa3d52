"""One sea, as each provider exports it."""

import zipfile

import numpy as np
import pytest
import rasterio
from helpers import call, make_project, ocean, scan, tiff
from pyproj import Geod
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin

from sarship.files.tree import on_disk
from sarship.reports.data_quality import raw_input_concerns
from sarship.sample.opensarship import zipped
from sarship.sample.scene import write_scene_and_ais
from sarship.scenes.detector import detect
from sarship.scenes.discovery import sources, sources_at
from sarship.scenes.geoid import sea_level_m
from sarship.settings.schema import Scan
from sarship_models.errors import SarshipError

# Off Belgium, where the real pass of this time ascended at 347.6° and looked down at about 34°.
NORTH_SEA = {"crs": "EPSG:32631", "transform": from_origin(455_000, 5_700_000, 10, 10)}
TIME = "20220612T173341"
VV, VH = ocean([(100, 100, 15, 3)], shape=(200, 200))
ANGLE = np.tile(np.linspace(38, 38.15, 200, dtype="f4"), (200, 1))
MASK, GAMMA = np.ones((200, 200), "f4"), 1 / np.cos(np.radians(ANGLE))
HYP3 = f"S1A_IW_{TIME}_DVP_RTC10_G_{{}}ufed_AB12"
OPERA = f"OPERA_L2_RTC-S1_T161-343970-IW1_{TIME}Z_20230101T000000Z_S1A_30_v1.0"
ESA = "s1a-iw-grd-{}-20220612t173329-20220612t173354-043633-05359a-00{}"


def db(values):
    return 10 * np.log10(values)


def hyp3(kind, scale):
    name = HYP3.format(kind)
    files = {"VV": scale(VV * GAMMA), "VH": scale(VH * GAMMA), "inc_map": np.radians(ANGLE)}
    files |= {"ls_map": MASK.astype("u1"), "rgb": np.stack([MASK.astype("u1")] * 3), "dem": MASK}
    return {f"{name}/{name}_{layer}": bands for layer, bands in files.items()}


EXPORTS = {
    "ESA's names": {ESA.format("vv", 1): VV, ESA.format("vh", 2): VH},
    "a folder for each polarisation": {f"VV/{TIME}": VV, f"VH/{TIME}": VH},
    "HyP3 power": hyp3("gp", np.asarray),
    "HyP3 amplitude": hyp3("ga", np.sqrt),
    "HyP3 dB": hyp3("gd", db),
    "OPERA": {f"{OPERA}_VV": VV * GAMMA, f"{OPERA}_VH": VH * GAMMA, f"{OPERA}_mask": MASK}
    | {f"{OPERA}_incidence_angle": ANGLE},
    "Earth Engine": {TIME: [db(VV), db(VH), ANGLE]},
    "Earth Engine's download": {f"{TIME}.VV": db(VV), f"{TIME}.VH": db(VH), f"{TIME}.angle": ANGLE},
    "Sentinel Hub": {f"{TIME}/response": [VV, VH, MASK]},
    "with their ratio": {TIME: [VV, VH, VV / VH]},
    "SNAP": {TIME: [np.sqrt(VH), VH, np.sqrt(VV), VV]},
    "unnamed amplitude": {TIME: np.sqrt([VV, VH])},
}


def write(folder, images, **options):
    for name, bands in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.tif").write_bytes(tiff(bands, **options or NORTH_SEA))
    return folder


def only_chip(path):
    (source,) = sources_at(path)
    (chip,) = detect(source.open(), Scan()).ships["chip"]
    return chip


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("provider", EXPORTS)
def test_every_export_is_one_scene_of_the_same_sigma0(tmp_path, provider, packed):
    path = write(tmp_path / "export", EXPORTS[provider])
    if packed:
        files = {str(f.relative_to(path)): f.read_bytes() for f in path.rglob("*.tif")}
        (path := tmp_path / "export.zip").write_bytes(zipped(files))
    np.testing.assert_allclose(
        only_chip(path).bands, np.array([VV, VH])[:, 60:141, 60:141], rtol=2e-3
    )


@pytest.mark.parametrize("other", [MASK, ANGLE], ids=["mask", "angle"])
def test_a_second_band_that_is_no_radar_is_not_cross_pol(tmp_path, other):
    chip = only_chip(write(tmp_path, {TIME: [VV, other]}))
    assert (chip.radiometry, chip.cross_pol) == ("calibrated", None)


def test_a_scene_named_like_a_layer_is_a_scene_and_hyp3_has_no_noise(tmp_path):
    write(tmp_path, {"north_area_vv": VV, "north_area_vh": VH, "harbour_area": VV})
    assert [len(each.open().bands) for each in sources(on_disk(tmp_path, "."))] == [1, 2]
    assert only_chip(write(tmp_path / "a", EXPORTS["HyP3 power"])).thermal_noise == "removed"


def test_co_pol_amplitude_is_ambiguous_until_it_is_named(tmp_path):
    write(tmp_path, {TIME: np.sqrt(VV)})
    with pytest.raises(SarshipError, match=r"may hold amplitude.*--units amplitude"):
        scan(tmp_path, f"{TIME}.tif")
    assert len(scan(tmp_path, f"{TIME}.tif", "--units", "amplitude")) == 1
    named, windy = (
        only_chip(write(tmp_path / name, {name: band}))
        for name, band in (("amplitude", np.sqrt(VV)), ("windy", 4 * VV))
    )
    np.testing.assert_allclose(4 * named.co_pol, windy.co_pol, rtol=1e-4)


def test_the_pass_comes_from_the_time_the_angle_or_a_tag(tmp_path):
    def geometry(name, bands, **tags):
        with rasterio.open(write(tmp_path, {name: bands}) / f"{name}.tif", "r+") as image:
            image.update_tags(**tags)
        return (
            scan(tmp_path, f"{name}.tif").loc[0, ["flight_heading_deg", "incidence_deg"]].tolist()
        )

    assert geometry(TIME, VV) == pytest.approx([349, 34], abs=1.5)
    assert geometry("a", [VV, ANGLE]) == pytest.approx([350, 38.07], abs=1)
    assert geometry("b", [VV, ANGLE[:, ::-1]]) == pytest.approx([190, 38.07], abs=1)
    assert geometry("c", VV, ORBIT_PASS_DIRECTION="descending")[0] == pytest.approx(190, abs=1)
    assert np.isnan(geometry("20220612T120000", VV)).all()  # Sentinel-1 never passes at noon


def test_a_geotiffs_ghost_is_no_dark_ship(tmp_path):
    # 5.2 km from the bright ship along the flight, and the same distance due north.
    bands = ocean([(600, 300, 25, 5), (88, 207, 5, 3), (80, 300, 5, 3)], shape=(700, 400))
    bands[:, 580:620, 290:310] *= np.where(bands[:1, 580:620, 290:310] > 0.5, 50, 1)
    write(tmp_path, {TIME: bands})
    (tmp_path / "ais.csv").write_text(f"mmsi,time,lat,lon\n211000001,{TIME},51.5,2.5")
    found = scan(tmp_path, f"{TIME}.tif", "--ais", "ais.csv")
    found = found.sort_values("row")  # dark ships come first
    assert list(found["ghost"]) == list(~found["dark_ship"]) == [False, True, False]


@pytest.mark.parametrize(("mode", "angle_deg"), [("S1", 22.3), ("S6", 43.8), ("IW", 38.15)])
def test_a_products_tiff_gets_its_modes_angle_and_the_seas_height(tmp_path, mode, angle_deg):
    """It flies north past Sri Lanka, and its control points lie 700 m up."""
    points = [
        GroundControlPoint(r, c, 78.8 + c * 9.01e-5, 4.7 + r * 9.04e-5, 700)
        for r in (0, 200)
        for c in (0, 200)
    ]
    name = f"S1A_{mode}_GRDH_1SSV_20240601T060000_20240601T060001_054000_069000_ABCD"
    write(tmp_path, {f"{name}/vv": VV}, crs="EPSG:4326", gcps=points)
    found = scan(tmp_path, name).iloc[0]
    assert found["incidence_deg"] == pytest.approx(angle_deg)
    bearing, _, moved_m = Geod(ellps="WGS84").inv(78.809, 4.709, found["lon"], found["lat"])
    expected_m = (700 + 106.7) / np.tan(np.radians(angle_deg))
    assert (bearing, moved_m) == (pytest.approx(-90, abs=1), pytest.approx(expected_m, abs=12))


def test_a_grid_at_a_terrain_height_places_ships_as_one_at_sea_does(tmp_path):
    write_scene_and_ais(tmp_path, seed=0)
    zipfile.ZipFile(next(tmp_path.glob("scenes/*"))).extractall(tmp_path / "raised")
    shift_deg = 700 / np.tan(np.radians(38)) / 111_320
    for file in tmp_path.glob("raised/*/annotation/*.xml"):
        parts = file.read_text().replace("<height>0<", "<height>700<").split("longitude>")
        parts[1::2] = [f"{float(part[:-2]) + shift_deg}</" for part in parts[1::2]]
        file.write_text("longitude>".join(parts))
    found = scan(tmp_path, "raised", "--ais", "ais")
    assert (found["status"] == "matched").sum() == 29 and found["distance_m"].max() < 40
    assert sea_level_m(found["lat"], found["lon"]) == pytest.approx(2.5, abs=1)


def test_a_delivery_that_holds_no_scene_is_reported(tmp_path):
    project = make_project(tmp_path, chips=0)
    write(project.data / "scenes", {TIME: VV})
    for name in ("notes.txt", "pass.nc", "beam/Sigma0_VV.img"):
        (project.data / "scenes" / name).parent.mkdir(exist_ok=True)
        (project.data / "scenes" / name).write_text("other")
    for stage in ("ais", "detect"):
        call(project, "stage", stage)
    named = sorted(line.split(".")[0] for line in raw_input_concerns(project))
    assert named == ["data/scenes/beam holds no scene", "data/scenes/pass"]
