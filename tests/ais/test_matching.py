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
    with pytest.raises(SarshipError, match="no position with a time"):
        match([place(4500, 4500)], timeless)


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


def traffic(late_s=0, ships=12):
    """Ships under way that all report, and their detections. One more detection is dark."""
    rng = np.random.default_rng(0)
    places = rng.uniform(-15_000, 15_000, (ships, 2))
    reports = [
        report | {"time": report["time"] + pd.Timedelta(seconds=late_s)}
        for i, (east, north) in enumerate(places)
        for report in track(211000001 + i, east, north, 15, range(-7000, 7000, 300))
    ]
    anchored = track(211000099, 0, 9000, seconds=range(-7000, 7000, 180))
    seen = [place(east, north - SHIFT_M) for east, north in places]
    return [*seen, place(0, 9000), place(700, 900)], reports + anchored


@pytest.mark.parametrize(
    ("late_s", "said"),
    [(3600, "1 h ahead of"), (-19_800, "5 h 30 min behind"), (420, "7 min ahead of")],
)
def test_a_wrong_clock_makes_nothing_dark_and_is_named(match, late_s, said):
    result = match(*traffic(late_s))
    assert list(result["status"]) == [*["no_coverage"] * 12, "matched", "no_coverage"]
    assert result["status_reason"].dropna().str.contains(said).sum() == 13


def test_a_right_clock_leaves_a_dark_ship_dark(match):
    for ships in (12, 1):
        result = match(*traffic(ships=ships))
        assert list(result["status"]) == [*["matched"] * (ships + 1), "dark"]
        assert result["status_reason"].isna().all()


def test_ships_that_line_up_at_no_offset_are_not_dark(match):
    detections, reports = traffic()
    result = match([d | {"lat": d["lat"] + 0.013} for d in detections], reports)
    assert "dark" not in set(result["status"])
    assert "moving ships line up with the image" in result["status_reason"].dropna().iloc[0]


@pytest.mark.parametrize("date", ["2024-05-01", "5/13/2024", "45413", "1 May 2024"])
def test_a_detection_with_only_a_date_is_not_matched(match, date):
    midnight = track(211000001, seconds=(-43_300, -43_100))
    result = match([place() | {"time": date}, place(5000) | {"time": date}], midnight)
    assert set(result["status"]) == {"no_coverage"}
    assert result["status_reason"].str.contains("no time of day").all()


def test_what_reports_and_is_no_ship_is_not_dark(match):
    stations = {
        992191234: "aid to navigation",
        982191234: "daughter craft",
        2190047: "base station",
    }
    absent = (992196001, 111219501)  # a virtual aid to navigation, and an aircraft
    mmsis = [211000001, *stations, 123456789, 123456789, 412000000, 412000000, *absent]
    reports = [r for i, mmsi in enumerate(mmsis) for r in track(mmsi, 0, 7000 * (i % 4) + 1500 * i)]
    reports += [r for i in range(5) for r in track(211000010 + i, 900, 9000 * i)]
    result = match([place(0, 7000 * (i % 4) + 1500 * i) for i in range(len(mmsis))], reports)
    assert list(result["mmsi"][:8]) == mmsis[:8]
    assert list(result["ais_type"][1:4]) == list(stations.values())
    assert list(result["status"][8:]) == ["dark", "dark"]
