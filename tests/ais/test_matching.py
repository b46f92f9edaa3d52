import numpy as np
import pandas as pd
import pytest
from crowded_port import score
from helpers import call
from pyproj import Geod

from sarship_models.errors import SarshipError

NOON = pd.Timestamp("2024-05-01T12:00:00Z")
GEOD = Geod(ellps="WGS84")
KNOT = 1852 / 3600
# 15 knots straight away from a radar at 40° and 880 km.
SHIFT_M = 880_000 / 7590 * np.sin(np.radians(40)) * 15 * KNOT


def place(east_m=0, north_m=0, origin=(50.0, 5.0)):
    lon, lat, _ = GEOD.fwd(
        origin[1], origin[0], np.degrees(np.arctan2(east_m, north_m)), np.hypot(east_m, north_m)
    )
    return {"lat": lat, "lon": lon}


def track(
    mmsi, east_m=0, north_m=0, knots=0, seconds=(-200, -80, 40, 160), origin=(50.0, 5.0), **more
):
    """Heading due east."""
    return [
        {"mmsi": mmsi, "time": NOON + pd.Timedelta(seconds=s), "sog": knots, "cog": 90, **more}
        | place(east_m + knots * KNOT * s, north_m, origin)
        for s in seconds
    ]


@pytest.fixture
def match(tmp_path):
    def run(detections, reports):
        usual = {
            "time": NOON,
            "flight_heading_deg": 0,
            "incidence_deg": 40,
            "slant_range_m": 880_000,
        }
        table = pd.DataFrame(
            [{"detection_id": f"{i:03d}"} | usual | d for i, d in enumerate(detections)]
        )
        table.to_csv(tmp_path / "detections.csv", index=False)
        pd.DataFrame(reports).to_csv(tmp_path / "ais.csv", index=False)
        call(tmp_path, "match", "detections.csv", "ais.csv", "--out", "out.parquet")
        result = pd.read_parquet(tmp_path / "out.parquet")
        assert list(result["detection_id"]) == list(table["detection_id"])
        return result

    return run


@pytest.mark.parametrize("origin", [(50, 5), (-20, 179.999), (82, -179.99)])
@pytest.mark.parametrize("seconds", [(-200, -80, 40, 160), (-120,), (60,)])
def test_a_moving_ship_is_found_where_the_radar_puts_it(match, origin, seconds):
    reports = track(211000001, knots=15, seconds=seconds, origin=origin)
    result = match([place(origin=origin), place(0, -SHIFT_M, origin)], reports)
    assert list(result["mmsi"].fillna(0)) == [0, 211000001]
    assert result["distance_m"][1] < 5


@pytest.mark.parametrize("slant_range_m", [0, None])
def test_a_missing_slant_range_is_derived(match, slant_range_m):
    result = match(
        [place(0, -SHIFT_M) | {"slant_range_m": slant_range_m}], track(211000001, knots=15)
    )
    assert result["distance_m"].item() < 15


def test_positions_alone_give_the_speed(match):
    reports = [r | {"sog": 102.3, "cog": 360} for r in track(211000001, knots=15)]
    assert match([place(0, -SHIFT_M)], reports)["distance_m"].item() < 5


@pytest.mark.parametrize("wild", [place(9000, 20_000), place(800, 900), {"sog": 60, "cog": 200}])
def test_one_wild_report_does_not_spoil_a_track(match, wild):
    reports = track(211000001, knots=15, seconds=(-200, -80, 2, 40, 160))
    reports[2] |= wild
    assert match([place(0, -SHIFT_M)], reports)["distance_m"].item() < 5


def test_a_close_call_is_ambiguous_until_length_settles_it(match):
    reports = track(211000001, -30, length=40) + track(211000002, 30, length=300)
    unsure = match([place(0, -30), place(0, 30)], reports)
    assert list(unsure["status"]) == ["ambiguous"] * 2 and unsure["mmsi"].isna().all()
    assert set(unsure["candidates"][0].split()) == {"211000001", "211000002"}
    sure = match([place(0, -30) | {"length_m": 280}, place(0, 30) | {"length_m": 50}], reports)
    assert list(sure["mmsi"]) == [211000002, 211000001]


def test_a_track_explains_one_detection_in_each_pass(match):
    tomorrow = {"time": NOON + pd.Timedelta(days=1)}
    reports = track(211000001) + track(211000001, seconds=(86_300, 86_500))
    result = match([place(), place(0, 400), place() | tomorrow], reports)
    assert list(result["status"]) == ["matched", "dark", "matched"]


def test_detections_without_a_pause_are_still_several_passes(match):
    minutes = [{"time": NOON + pd.Timedelta(minutes=m)} for m in range(0, 25, 4)]
    detections = [place(0 if i in (0, 6) else 9000) | time for i, time in enumerate(minutes)]
    result = match(detections, track(211000001, seconds=range(-60, 1600, 180)))
    assert list(result["status"]) == ["matched", *["dark"] * 5, "matched"]


def test_silence_is_dark_only_where_ais_was_heard(match):
    later = {"time": NOON + pd.Timedelta(minutes=40)}
    result = match([place(8000), place(200_000), place(8000) | later], track(211000001))
    assert list(result["status"]) == ["dark", "no_coverage", "no_coverage"]
    # A busy feed that was cut to an area.
    busy = [r for i in range(25) for r in track(211000001 + i, 3000 * (i % 5), 3000 * (i // 5))]
    assert list(match([place(4500, 4500), place(20_000, 4500)], busy)["status"]) == [
        "dark",
        "no_coverage",
    ]
    timeless = [{key: value for key, value in r.items() if key != "time"} for r in busy]
    assert match([place(4500, 4500)], timeless)["status"].item() == "no_coverage"


def test_detections_in_other_units_are_refused(match):
    with pytest.raises(SarshipError, match="line 2: slant_range_m '880' is not between"):
        match([place() | {"slant_range_m": 880}], track(211000001))


@pytest.mark.parametrize("where", [(51.9, 3.9, 349), (78, 179.99, 200)])
def test_a_crowded_port(where):
    scores = score(range(100, 104), *where)
    assert scores["labels right"] >= 0.99 and scores["reporting ships labelled"] >= 0.9


def flight_heading_deg(scene):
    """A right angle to the left of the direction in which the scene's columns run."""
    if len(scene) < 8:
        return 190.0 if scene["scene"].iloc[0][26:28] > "15" else 350.0
    pixels = np.c_[scene["Center_x"], scene["Center_y"], np.ones(len(scene))]
    east = scene["Center_longitude"] * np.cos(np.radians(scene["Center_latitude"].mean()))
    per_column = np.linalg.lstsq(pixels, np.c_[east, scene["Center_latitude"]])[0][0]
    return np.degrees(np.arctan2(*per_column)) - 90


def test_the_doppler_shift_on_real_ships(real_data, match):
    """The reports have no time, so only the offset across a ship's course can be judged."""
    ships = pd.read_csv(real_data / "opensarship1-metadata/metadata.csv")
    headings = {name: flight_heading_deg(scene) for name, scene in ships.groupby("scene")}
    ships = ships.query("30 < Sog < 1023").reset_index()
    time = NOON + pd.to_timedelta(pd.factorize(ships["scene"])[0], "D")
    detections = {"time": time, "lat": ships["Center_latitude"], "lon": ships["Center_longitude"]}
    detections |= {
        "flight_heading_deg": ships["scene"].map(headings),
        "incidence_deg": ships["Incidence"],
    }
    detections["slant_range_m"] = ships["Slant_Range_Time"] * 0.149896
    reports = {
        "mmsi": 211_000_001 + ships.index,
        "time": time,
        "sog": ships["Sog"] / 10,
        "cog": ships["Cog"] / 10,
    }
    reports |= {"lat": ships["AIS_Latitude"], "lon": ships["AIS_Longitude"]}
    result = match(pd.DataFrame(detections).to_dict("records"), pd.DataFrame(reports))

    def across_m(lat, lon):
        bearing, _, distance_m = GEOD.inv(lon, lat, result["lon"], result["lat"])
        return np.abs(distance_m * np.sin(np.radians(bearing - reports["cog"])))

    right = result["mmsi"].fillna(0) == reports["mmsi"]
    # A ship that is not matched counts as infinitely far off.
    corrected_m = np.median(np.where(right, across_m(result["ais_lat"], result["ais_lon"]), np.inf))
    uncorrected_m = np.median(across_m(reports["lat"], reports["lon"]))
    print(f"{corrected_m:.0f} m against {uncorrected_m:.0f} m; {right.mean():.1%} matched")
    assert len(ships) == 1663 and uncorrected_m > 250 and corrected_m < 30
