# ruff: noqa: E501
"""Other detectors' tables, matched to a ship that sails east at 15 knots."""

import json

import pandas as pd
import pytest
from helpers import call

from sarship_models.errors import SarshipError

PRODUCT = "S1A_IW_GRDH_1SDV_20240601T055948_20240601T060012_054000_069000_ABCD"
DEG_PER_MINUTE = 15 * 1852 / 60 / 111_320
# It is imaged 530 m south of where it is.
LAT, LON = -0.0048, -30.0
PROPERTIES = {"time": "2024-06-01T06:00:00Z", "flight_heading_deg": 0, "incidence_deg": 38}
POINT = {"type": "Point", "coordinates": [LON, LAT]}
BOAT = (
    "<boat><target_number>{}</target_number><lat>{}</lat><lon>-30</lon><inc_ang>38</inc_ang></boat>"
)
# fmt: off
TABLES = {
    "ships.geojson": json.dumps({"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": POINT, "properties": PROPERTIES}]}),
    "gfw.csv": f"scene_id,timestamp,lat,lon,length_m,mmsi\n{PRODUCT},2024-06-01 06:00:00 UTC,{LAT},{LON},180,",
    "skylight.csv": f"lon,lat,vessel_length_m,heading,detect_id,scene_id\n{LON},{LAT},180,90,{PRODUCT}.SAFE_0,{PRODUCT}.SAFE",
    "ksat.csv": f"X,Y,DetectionId,ProductStartTime,Length\n{LON},{LAT},d1,2024-06-01T06:00:00.000000Z,180",
    "pixels too.csv": f"x,y,latitude,longitude,date,product\n5,7,{LAT},{LON},2024-06-01,{PRODUCT}",
    f"{PRODUCT}_Cal.data/vector_data/ShipDetections.csv": f"#defaultCSS=fill:#ff0000\nShipDetections\tDetected_x:Integer\tDetected_lat:Double\tDetected_lon:Double\ntarget_000\t5\t{LAT}\t{LON}",
    "sumo.xml": f"<analysis><sat_image_metadata><gcps><gcp><x>1</x><y>2</y></gcp><gcp><x>3</x><y>4</y></gcp></gcps><image_name>{PRODUCT}</image_name></sat_image_metadata><vds_target>{BOAT.format(1, LAT)}{BOAT.format(2, 3)}</vds_target></analysis>",
}
# fmt: on


def match(folder, name, content, *options, speed_kn=15, identity="mmsi"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(content)
    minutes = pd.Series([-9, -6, -3])
    time = pd.Timestamp("2024-06-01T06:00Z") + pd.to_timedelta(minutes, "min")
    reports = {identity: 219000001, "time": time, "lat": 0, "lon": LON + minutes * DEG_PER_MINUTE}
    pd.DataFrame(reports).assign(sog=speed_kn, cog=90).to_csv(folder / "ais.csv", index=False)
    call(folder, "match", name, "ais.csv", *options, "--out", "out.parquet")
    return pd.read_parquet(folder / "out.parquet")


@pytest.mark.parametrize("name", TABLES)
def test_every_table_is_matched(tmp_path, name):
    found = match(tmp_path, name, TABLES[name])
    assert len(found) == (2 if name == "sumo.xml" else 1)
    assert found.loc[0, ["status", "mmsi", "lat"]].tolist() == ["matched", 219000001, LAT]
    assert found.loc[0, "time"].isoformat() == "2024-06-01T06:00:00+00:00"
    assert (found.loc[0, "distance_m"] < 30) == (name == "ships.geojson")


def test_its_own_geojson_is_matched_alike(tmp_path):
    first = match(tmp_path, "ships.geojson", TABLES["ships.geojson"])
    call(tmp_path, "match", "ships.geojson", "ais.csv", "--out", "own.geojson")
    assert match(tmp_path, "again.geojson", (tmp_path / "own.geojson").read_text()).equals(first)


def test_a_table_with_no_time_says_how_to_give_one(tmp_path):
    xview3 = f"detect_lat,detect_lon,scene_id,detect_id\n{LAT},{LON},abcv,abcv_1"
    with pytest.raises(SarshipError, match=r"line 2 has no time.*--time"):
        match(tmp_path, "xview3.csv", xview3)
    found = match(tmp_path, "xview3.csv", xview3, "--time", "2024-06-01T06:00Z")
    assert found.loc[0, ["detection_id", "status"]].tolist() == ["abcv_1", "matched"]


def test_real_xview3_labels_are_read(real_data):
    from sarship.ais.detections import read_detections

    table = read_detections(real_data / "detection/xview3-labels.csv.gz", pd.Timestamp(0, tz="UTC"))
    assert (len(table), table["scene"].nunique()) == (14_864, 40)


@pytest.mark.parametrize("speed_kn", [0, 4, 45])
def test_a_speed_that_the_ships_own_positions_contradict_is_not_used(tmp_path, speed_kn):
    found = match(tmp_path, "ships.geojson", TABLES["ships.geojson"], speed_kn=speed_kn)
    assert found.loc[0, "status"] == "matched" and found.loc[0, "distance_m"] < 30


def test_an_anonymous_ship_is_matched(tmp_path):
    found = match(tmp_path, "ships.geojson", TABLES["ships.geojson"], identity="vessel_id")
    assert found.loc[0, ["status", "ais_name"]].tolist() == ["matched", "219000001"]


def test_ais_with_no_time_cannot_be_matched_to(tmp_path):
    (tmp_path / "ships.geojson").write_text(TABLES["ships.geojson"])
    (tmp_path / "ais.csv").write_text("mmsi,lat,lon\n219000001,0,-30")
    with pytest.raises(SarshipError, match="no position with a time"):
        call(tmp_path, "match", "ships.geojson", "ais.csv")
