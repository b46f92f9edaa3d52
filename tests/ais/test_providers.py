# ruff: noqa: E501
"""One ship, in each provider's layout as its documentation describes it."""

import bz2
import io
import json
import logging
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from helpers import call, read_ais
from pyais import encode_dict
from pyais.util import checksum

from sarship.ship_types import TYPE_OF_CODE, type_of_words
from sarship_models.errors import SarshipError

MMSI, EPOCH, TIME = 219000734, 1712140200, pd.Timestamp("2024-04-03T10:30:00Z")
MOTION = {"mmsi": MMSI, "time": TIME, "lat": 56.5, "lon": -10.25, "sog_kn": 12.5, "cog_deg": 45.5}
STATIC = {"length_m": 54, "width_m": 15, "ship_type": "passenger"}
(REPORT,) = encode_dict(
    {"type": 1, "mmsi": MMSI, "lat": 56.5, "lon": -10.25, "speed": 12.5, "course": 45.5}
)
AISHUB = {"MMSI": MMSI, "TIME": "2024-04-03 10:30:00 GMT", "LONGITUDE": -10.25, "LATITUDE": 56.5}
AISHUB |= {"COG": 45.5, "SOG": 12.5, "NAVSTAT": 0, "TYPE": 60, "A": 24, "B": 30, "C": 7, "D": 8}
RAW = {"TIME": EPOCH, "LONGITUDE": -6150000, "LATITUDE": 33900000, "COG": 455, "SOG": 125}
SIZE = {"to_bow": 24, "to_stern": 30, "to_port": 7, "to_starboard": 8}
GPSD = {"class": "AIS", "mmsi": MMSI, "scaled": False}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(row):
    return pd.DataFrame([row]).to_csv(index=False)


def gps(fields):
    return f"${fields}*{checksum(fields.encode()):02X}"


def aisstream(kind, time, lat, **fields):
    meta = {"MMSI": MMSI, "latitude": lat, "longitude": -10.25, "time_utc": f"{time} +0000 UTC"}
    return {"MetaData": meta, "Message": {kind: {"UserID": MMSI, **fields}}, "MessageType": kind}


def geoparquet(geometry):
    columns = {"mmsi": [MMSI], "base_date_time": [TIME], "sog": [12.5], "cog": [45.5]}
    pq.write_table(pa.table(columns | {"geometry": [geometry]}), file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


# fmt: off
WITH_STATIC = {
    "AISHub": table(AISHUB),
    "AISHub in AIS units": table(AISHUB | RAW),
    "AISHub JSON, packed": bz2.compress(json.dumps([{"ERROR": False, "RECORDS": 1}, [AISHUB | RAW]]).encode()),
    "AISHub XML": '<?xml version="1.0"?><VESSELS RECORDS="1"><vessel {}/></VESSELS>'.format(" ".join(f'{k}="{v}"' for k, v in AISHUB.items())),
    "VesselFinder": json.dumps([{"AIS": AISHUB, "MASTERDATA": {"TYPE": "Ro-Ro/Passenger Ship"}}], indent=1),
    "MarineTraffic": json.dumps([{"MMSI": str(MMSI), "SHIP_ID": "1", "LAT": "56.5", "LON": "-10.25", "SPEED": "125", "COURSE": "45.5", "TIMESTAMP": "2024-04-03T10:30:00", "SHIPTYPE": "6", "TYPE_NAME": "Passenger Ship", "LENGTH": "54", "WIDTH": "15"}]),
    "aisstream.io": lines(
        aisstream("PositionReport", "2024-04-03 10:30:00.000000000", 56.5, MessageID=1, Latitude=56.5, Longitude=-10.25, Sog=12.5, Cog=45.5, Timestamp=0),
        aisstream("ShipStaticData", "2024-04-03 10:35:00.1", 56.4, MessageID=5, Type=60, Dimension={"A": 24, "B": 30, "C": 7, "D": 8}),
    ),
    "BarentsWatch": lines(
        {"type": "Position", "messageType": 1, "mmsi": MMSI, "msgtime": "2024-04-03T12:30:00+02:00", "latitude": 56.5, "longitude": -10.25, "speedOverGround": 12.5, "courseOverGround": 45.5},
        {"type": "Staticdata", "messageType": 5, "mmsi": MMSI, "msgtime": "2024-04-03T10:31:00+00:00", "shipType": 60, "shipLength": 54, "shipWidth": 15},
    ),
    "Digitraffic MQTT": f"vessels-v2/{MMSI}/location " + lines({"time": EPOCH, "sog": 12.5, "cog": 45.5, "lon": -10.25, "lat": 56.5})
    + f"vessels-v2/{MMSI}/metadata " + lines({"timestamp": EPOCH * 1000, "type": 60, "refA": 24, "refB": 30, "refC": 7, "refD": 8}),
    "gpsd": lines(
        {"class": "TPV", "time": "2024-04-03T10:30:00.000Z", "lat": 1, "lon": 2},
        GPSD | {"type": 1, "lon": -6150000, "lat": 33900000, "speed": 125, "course": 455, "second": 0},
        GPSD | {"type": 5, "shiptype": 60, **SIZE},
    ),
    "a ship with its positions": json.dumps({"timestamp": "2025-01-01T00:00:00Z", "data": {"mmsi": MMSI, "type": "Ferry", **SIZE, "positions": [{"lat": 56.5, "lon": -10.25, "speed": 12.5, "course": 45.5, "time": EPOCH}]}}),
}
POSITION_ONLY = {
    "AIS-catcher": "2024-04-03 11:30:00,250 - " + lines({"class": "AIS", "rxtime": "20240403103000", "nmea": [REPORT]}),
    "AIS-catcher's screen": f"{REPORT} ( MSG: 1, MMSI: {MMSI}, timestamp: 20240403103000)",
    "Digitraffic": json.dumps({"type": "FeatureCollection", "features": [{"mmsi": MMSI, "type": "Feature", "geometry": {"type": "Point", "coordinates": [-10.25, 56.5]}, "properties": {"sog": 12.5, "cog": 45.5, "timestamp": 0, "timestampExternal": EPOCH * 1000}}]}, indent=2),
    "RMC": "\n".join([gps("GPRMC,103000.00,A,5506.0,N,00312.0,E,0.0,0.0,030424,,,A"), gps("GPRMC,000000,V,,,,,,,010180,,,N"), REPORT]),
    "ZDA": "\n".join([gps("GNZDA,103000.00,03,04,2024,00,00"), "$GNZDA,113000.00,03,04,2024,00,00*00", REPORT]),
    "second of the minute": table({"UserID": MMSI, "Latitude": 56.5, "Longitude": -10.25, "Sog": 12.5, "Cog": 45.5, "Timestamp": 0, "received": EPOCH}),
    "Global Fishing Watch": table({"lon": -10.25, "lat": 56.5, "timestamp": TIME, "speed": 12.5, "course": 45.5, "seg_id": f"{MMSI}-2024-03-30T00:00:00.000000Z-1"}),
    "GeoParquet": geoparquet(shapely.Point(-10.25, 56.5).wkb),
    "GeoParquet with native points": geoparquet({"x": -10.25, "y": 56.5}),
    "WKT": table({"mmsi": MMSI, "time": TIME, "sog": 12.5, "cog": 45.5, "geom": "SRID=4326;POINT (-10.25 56.5)"}),
    "workbook": workbook(notes=[["about"]], ais=[["Export"], [], ["MMSI", "Time", "Lat", "Lon", "SOG", "COG"], [MMSI, datetime(2024, 4, 3, 10, 30), 56.5, -10.25, 12.5, 45.5]]),
}
# fmt: on


def read(tmp_path, content, name="ais.xml"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_ais(tmp_path / name)


@pytest.mark.parametrize("provider", WITH_STATIC | POSITION_ONLY)
def test_every_provider_gives_the_same_row(tmp_path, provider):
    rows, stats = read(tmp_path, (WITH_STATIC | POSITION_ONLY)[provider])
    expected = MOTION | STATIC if provider in WITH_STATIC else MOTION
    assert (stats.error, stats.unknown_types) == ("", {})
    assert rows[list(expected)].to_dict("records") == [expected]


def test_xml_in_a_folder_is_read_if_it_is_ais(tmp_path):
    (tmp_path / "ships.xml").write_text(WITH_STATIC["AISHub XML"])
    (tmp_path / "about.xml").write_text("<metadata><attrlabl>MMSI</attrlabl></metadata>")
    assert len(read_ais(tmp_path)[0]) == 1


def test_real_gpsd_json_gives_the_rows_of_its_nmea(real_data):
    columns = ["mmsi", "lat", "lon", "sog_kn", "cog_deg", "heading_deg", "length_m", "ship_type"]
    nmea, records = (
        read_ais(real_data / "ais/nmea-gpsd" / name)[0][columns]
        for name in ("sample.aivdm", "sample.aivdm.js.chk")
    )
    assert len(nmea) > 10
    pd.testing.assert_frame_equal(records, nmea, atol=5e-5)


def test_a_gps_fix_does_not_date_messages_for_ever(tmp_path):
    log = "\n".join([gps("GPZDA,103000.00,03,04,2024,00,00"), *[REPORT] * 60])
    assert read(tmp_path, log)[1].timeless == 10


def test_a_bad_json_line_costs_only_itself_and_a_cut_document_is_an_error(tmp_path):
    rows, stats = read(tmp_path, '{"mmsi": 2\n' + WITH_STATIC["BarentsWatch"] + '{"mmsi": 21')
    assert (len(rows), stats.rows["unreadable line"]) == (1, 2)
    assert "is cut off" in read(tmp_path, POSITION_ONLY["Digitraffic"][:-9])[1].error


def fleet(factor, ships=6):
    """Ships that sail north at 8 knots and more, and report their speed times `factor`."""
    return pd.DataFrame(
        {
            "mmsi": MMSI + ship,
            "time": TIME + pd.Timedelta(minutes=minute),
            "lat": 1 + (8 + ship) * minute / 60 * 1852 / 110_574,
            "lon": ship / 10,
            "sog": round((8 + ship) * factor, 2),
        }
        for ship in range(ships)
        for minute in range(0, 12, 3)
    )


@pytest.mark.parametrize(
    ("factor", "note"),
    [(1, None), (10, "tenths"), (0.5144, "metres a second"), (1.852, "kilometres an hour")],
)
def test_speeds_get_the_units_that_the_positions_show(tmp_path, factor, note):
    rows, stats = read(tmp_path, fleet(factor).to_csv(index=False))
    assert list(rows["sog_kn"]) == pytest.approx(list(fleet(1)["sog"]), abs=0.02)
    assert [note in each for each in stats.concerns()] == ([True] if note else [])


def test_speeds_that_fit_no_unit_are_dropped_and_one_faulty_ship_changes_no_other(tmp_path):
    rows, stats = read(tmp_path, fleet(4).to_csv(index=False))
    assert rows["sog_kn"].isna().all() and "contradict" in stats.concerns()[0]
    mixed = pd.concat([fleet(10)[:4], fleet(1)[4:]])
    assert list(read(tmp_path, mixed.to_csv(index=False))[0]["sog_kn"]) == list(mixed["sog"])


def test_real_speeds_are_left_as_they_are(real_data):
    for path in [*real_data.glob("ais/*/*.csv"), *real_data.glob("ais/nmea-[ap]*/*")]:
        assert (path.name, read_ais(path)[1].notes) == (path.name, [])


def test_an_anonymous_id_is_one_ship_in_every_file(tmp_path):
    row = {
        "LON": 114.1,
        "LAT": -31.2,
        "TYPE": "Cargo ship - All",
        "TIMESTAMP": "3/04/2024 6:00:00 PM",
    }
    first, second, other = (
        read(tmp_path, table({"CRAFT_ID": craft} | row))[0].iloc[0]
        for craft in ("-2140000001.00000000000", "-2140000001", "-2140000002")
    )
    assert first["mmsi"] == second["mmsi"] != other["mmsi"] and len(str(first["mmsi"])) == 13
    assert (first["time"].isoformat(), first["ship_type"]) == ("2024-04-03T18:00:00+00:00", "cargo")
    hashed = [
        read(tmp_path, table({column: "ab12" * 16, "t": EPOCH * 1000, "lat": 1, "lon": 2}))[0]
        for column in ("vessel_id", "mmsi")
    ]
    assert hashed[0]["mmsi"].item() == hashed[1]["mmsi"].item()


def test_a_date_in_the_name_settles_day_and_month(tmp_path):
    content = "mmsi,time,lat,lon\n219000734,03/04/2024 10:30,1,1"
    assert read(tmp_path, content, "2024-04-03.csv")[0]["time"].item() == TIME
    assert read(tmp_path, content, "2024-03-04.csv")[0]["time"].item().month == 3


def test_ship_types():
    words = {
        "tanker": "Crude Oil Tanker|LNG Carrier|TANKER_CHEMICALS|Tanker - Hazard A (Major)",
        "cargo": "Ro-Ro Cargo|Vehicles Carrier|DRY_BULK|ContainerShip|Reefer|Fish Carrier",
        "passenger": "Ro-Ro/Passenger Ship|Passenger/Cargo Ship|Cruise Ship",
        "fishing": "Fishing Vessel|Factory Trawler",
        "tug": "Towing long/wide|Pusher Tug|Tug/Supply Vessel",
        "other": "Oil Recovery Vessel|Fishery Patrol Vessel|Offshore Supply Ship|Port tender",
        None: "Undefined|Not available (default)|Reserved|Dhow",
    }
    for kind, texts in words.items():
        assert {text: type_of_words(text) for text in texts.split("|")} == dict.fromkeys(
            texts.split("|"), kind
        )
    kinds = [TYPE_OF_CODE.get(code) for code in (38, 76, 4, 11, 8, 0)]
    assert kinds == ["fishing", "cargo", "other", "other", None, None]


def test_words_that_are_not_understood_are_counted_and_shown(tmp_path, caplog):
    kinds = np.resize(["Dhow", "Dhow", "Junk", "Undefined", "Tanker", "70"], 24)
    fleet(1).assign(ship_type=kinds).to_csv(tmp_path / "ais.csv", index=False)
    with caplog.at_level(logging.INFO, "sarship"):
        call(tmp_path, "ais", "ais.csv")
    assert "12 rows have a ship type that is not understood: 'Dhow' (8), 'Junk' (4)." in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("mmsi,time,lat,lon\n", "has no rows"),
        ("mmsi,timestamp,lat,lon\n219000734,43,1,2", "second of the minute"),
        (f"mmsi,time,y,x,length\n219000734,{EPOCH},6100000,500000,54", "degrees of WGS 84"),
        (f"mmsi,time,lat,lon\n17,{EPOCH},1,2", "name their column `ship_id`"),
        (f"mmsi,time,lat,lon\n219000734,{EPOCH},91,181", "no position 1. None of them"),
        ('{"error": "wrong key"}', "no records with the field `mmsi`"),
        (workbook(notes=[["about"]]), "no header with the column `mmsi`"),
    ],
    ids=range(7),
)
def test_a_file_of_which_no_row_can_be_used_is_an_error(tmp_path, content, cause):
    read(tmp_path, content, "ais")
    with pytest.raises(SarshipError, match=cause):
        call(tmp_path, "ais", "ais")
