# ruff: noqa: E501
import gzip
import io
import itertools
import json
import logging
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import call, read_ais
from pyais import encode_dict

from sarship.ais import files, partitions
from sarship.ais.partitions import temporary_partitions
from sarship_models.errors import SarshipError

COLUMNS = "mmsi time lat lon sog_kn cog_deg heading_deg length_m width_m ship_type"
TIME = pd.Timestamp("2024-04-03T10:30:00Z")
SHIP = [219000734, TIME, 56.5, -10.25, 12.5, 0, 7, 54, 15, "passenger"]
NOAA = (
    "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,VesselType,Length,Width\n"
    "219000734.0,2024-04-03T10:30:00,56.5,-10.25,12.5,0.0,7.0,ANE,1012.0,54.0,15.0\n"
)
STATIC = {
    "type": 5,
    "mmsi": 219000734,
    "ship_type": 65,
    "to_bow": 24,
    "to_stern": 30,
    "to_port": 7,
    "to_starboard": 8,
}
POSITION = {
    "type": 1,
    "mmsi": 219000734,
    "lat": 56.5,
    "lon": -10.25,
    "speed": 12.5,
    "course": 0,
    "heading": 7,
}
PART_1, PART_2 = encode_dict(STATIC)
(REPORT,) = encode_dict(POSITION)
LAYOUTS = {
    "NOAA": NOAA,
    "spaces": NOAA.replace(",", ", "),
    "decimal commas": NOAA.replace(",", ";").replace(".", ","),
    "NOAA 2025": "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_type,length,width\n"
    "219000734,2024-04-03 10:30:00,-10.25,56.5,12.5,0,7,60,54,15",
    "Danish": "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,SOG,COG,Heading,Ship type,A,B,C,D\n"
    "03/04/2024 10:30:00,Class A,219000734,56.5,-10.25,12.5,0.0,7,Passenger,24,30,7,8\n",
    "Danish 2015": "03/04/2024 10:30:00;Class A;219000734;56,5;-10,25;Moored;0,0;12,5;0,0;7;"
    "Unknown;;;Passenger;;15;54;GPS;4,2;;;AIS\r\n",
    "Norwegian": "courseOverGround,latitude,longitude,shipType,speedOverGround,trueHeading,mmsi,msgtime,length,beam\n"
    "0,56.5,349.75,60,12.5,7,219000734,2024-04-03T12:30:00+02:00,54,15\n",
    "satellite": '"MMSI","Message_ID","Time","Ship_Type","Length","Width","SOG","Longitude","Latitude","COG","Heading"\n'
    '"219000734","1","20240403_103000","","","","12.5","-10.25","56.5","0.0","7"\n'
    '"219000734","5","20240403_180000","60","54","15","","","","",""\n',
    "spreadsheet": "\ufeffAIS export\n\nDate\tTime\tMMSI\tLat\tLon\tSpeed\tCourse\tHeading\tShip type\tLength (m)\tBeam\n"
    "\t\t\t\t\t\t\t\t\t\t\n2024-04-03\t10:30\t219 000 734\t 56.5\t-10.25\t12.5\t0\t7\tPASSENGER\t54 m\t15\n",
    "tag blocks": f"\\g:1-2-7,c:1712100000*00\\{PART_1}\n$GPGSA,A,3*00\n\\g:2-2-7*00\\{PART_2}\n"
    f"\\s:66,c:1712140200000*00\\{REPORT}\n",
    "Gatehouse": f"$PGHP,1,2024,4,3,10,30,0,0,219,,1,1,28*23\n{REPORT}\n{PART_1}\n{PART_2}\n",
    "trailing epoch": f"{PART_2}\n{PART_1}\n{PART_2}\n{REPORT},s1,1712140200\n{PART_1}\n",
}


def saved(tmp_path, content, name="ais"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("day/ais.csv", content)
        archive.writestr("README.txt", "about")
    return file.getvalue()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_row(tmp_path, layout):
    table, _ = read_ais(saved(tmp_path, LAYOUTS[layout]))
    assert table[COLUMNS.split()].to_numpy().tolist() == [SHIP]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.csv.gz", gzip.compress),
        ("a.csv.zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
        ("a.zip", zipped),
        ("a.csv", lambda content: content.decode().encode("utf-16")),
        (
            "a.parquet",
            lambda content: pd.read_csv(io.BytesIO(content), parse_dates=[1]).to_parquet(),
        ),
    ],
)
def test_every_packing_gives_the_same_row(tmp_path, name, pack):
    table, _ = read_ais(saved(tmp_path, pack(NOAA.encode()), name))
    assert table[COLUMNS.split()].to_numpy().tolist() == [SHIP]


def test_not_available_is_missing_and_every_row_is_accounted_for(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 200)
    monkeypatch.setattr("sarship.ais.files.HEAD_BYTES", 128)
    monkeypatch.setattr(partitions, "KEYS_IN_MEMORY", 2)
    rows = [
        "211000001,2024-04-03T10:30:00,1,2,102.3,360,511,,0,0,0",
        "211000002,2024-04-03T10:30:00,1,2,0,-49.6,400,,,,",
        '211000003,2024-04-03T10:30:00,1,2,102.2,-60.6,0,"OPEN QUOTE,,,',
        "211000004,2024-04-03T10:30:00,91,181,0,0,0,,80,200,30",
        "211000004,2024-04-03T10:31:00,1,2,0,0,0,\udcff,,,",
        "211000005,2024-04-03T10:30:00,91,181,0,0,0,,,,",
        "2190048,2024-04-03T10:30:00,1,2,0,0,0,,,,",
        "992190934,2024-04-03T10:30:00,1,2,0,0,0,,,,",
        "2.11E+08,2024-04-03T10:30:00,1,2,0,0,0,,,,",
        "211000006,yesterday,1,2,0,0,0,,,,",
        "211000007,2024-04-03T10:30:00,1,2,0,0,0,A, B,,,",
        "211000001,2024-04-03T10:30:00,1,2,102.3,360,511,,0,0,0",
    ]
    content = "\n".join([NOAA.splitlines()[0], *rows]).encode(errors="surrogateescape")
    table, stats = read_ais(saved(tmp_path, content))
    assert table[["sog_kn", "cog_deg", "heading_deg", "length_m"]].fillna(
        -1
    ).to_numpy().tolist() == [
        [-1, -1, -1, -1],
        [0, -1, -1, -1],
        [102.2, 349, 0, -1],
        [0, 0, 0, 200],
    ]
    assert table["ship_type"].fillna("").tolist() == ["", "", "", "tanker"]
    assert stats.rows == {
        "ship position": 4,
        "repeated position": 1,
        "no position": 2,
        "not a ship": 2,
        "unreadable MMSI": 1,
        "unreadable time": 1,
        "unreadable line": 1,
    }
    assert "rounded by a spreadsheet" in stats.examples["unreadable MMSI"]


def test_a_log_with_no_time_says_so_and_survives_bad_lines(tmp_path, caplog):
    far = encode_dict(
        {"type": 27, "mmsi": 219000735, "lat": 10, "lon": 20, "speed": 63, "course": 511}
    )[0]
    lines = [
        REPORT,
        REPORT[:-2] + "00",
        "!AIVDM,1,1,,B,,0*25",
        REPORT[:20],
        "\x00\xff",
        PART_1,
        far,
        REPORT,
    ]
    with caplog.at_level(logging.INFO, "sarship"):
        call(tmp_path, "ais", saved(tmp_path, "\n".join(lines)), "--out", "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table["sog_kn"].fillna(-1)) == [12.5, -1, 12.5] and table["time"].isna().all()
    assert "ais: 8 rows" in caplog.text and "has no time in it" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (bytes(range(256)) * 9, "no header with the column `mmsi`"),
        ("mmsi,time,lon\n219000734,2024-04-03,1", "no column `lat`"),
        ("mmsi,time,lat,lon\n219000734,03/04/2024 10:30,1,1", "day or the month first"),
        (gzip.compress(NOAA.encode())[:-20], "damaged"),
    ],
)
def test_an_unreadable_file_is_named_and_leaves_the_output_alone(tmp_path, content, message):
    out = saved(tmp_path, "yesterday's", "out.csv")
    with pytest.raises(SarshipError, match=f"ais.*{message}"):
        call(tmp_path, "ais", saved(tmp_path, content), "--out", out)
    assert out.read_text() == "yesterday's"


def test_sizes_join_across_files_and_geojson_is_lon_lat(tmp_path):
    paths = (
        saved(tmp_path, f"{REPORT},1712140200", "a"),
        saved(tmp_path, f"{PART_1}\n{PART_2}", "b"),
    )
    call(tmp_path, "ais", *paths, "--out", "out.geojson")
    (feature,) = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [-10.25, 56.5]}
    assert [feature["properties"][key] for key in ("time", "length_m")] == [
        "2024-04-03T10:30:00Z",
        54,
    ]


def test_every_real_file_is_read_and_its_lines_add_up(real_data):
    for path in sorted(real_data.glob("ais/*/*")):
        if path.suffix != ".chk":
            table, stats = read_ais(path)
            lines = [line for line in path.read_text(errors="replace").splitlines() if line.strip()]
            header = path.suffix == ".csv" and "2015" not in path.name
            expected = (
                sum(max(1, line.count("!AIVDM") * (line[0] != "#")) for line in lines) - header
            )
            assert (path.name, sum(stats.rows.values())) == (path.name, expected)
            # That one has a single whole message, which is no ship's.
            assert bool(stats.error) == (path.name == "spire-test.nmea"), stats.error
            assert len(table) == stats.rows.get("ship position", 0)


def test_real_negative_courses_come_out_near_the_heading(real_data):
    table, _ = read_ais(real_data / "ais/noaa/NYHarbor_2020_06_30_first6000.csv")
    moving = table.query("sog_kn > 5 and cog_deg > 205").dropna(subset="heading_deg")
    assert len(moving) > 100
    assert np.median(np.abs((moving["cog_deg"] - moving["heading_deg"] + 180) % 360 - 180)) < 5


@pytest.mark.parametrize(
    ("log", "key"), [("ais-nmea.log", "ais-nmea.log.chk"), ("sample.aivdm", "sample.aivdm.js.chk")]
)
def test_decodes_agree_with_gpsd(real_data, log, key):
    folder = real_data / "ais/nmea-gpsd"
    lines = ["", *(folder / key).read_text().splitlines()]
    # Where the key echoes the log, gpsd repeats an answer after each GPS sentence.
    answers = [
        json.loads(line)
        for before, line in itertools.pairwise(lines)
        if '"class":"AIS"' in line and (key != f"{log}.chk" or before.startswith("!"))
    ]
    answers = [a for a in answers if 200_000_000 <= a["mmsi"] < 800_000_000]
    expected = []
    for a in (a for a in answers if a["type"] in (1, 2, 3, 18, 19, 27)):
        degree, tenth = (1, 1) if a["scaled"] else (600_000, 10)
        speed, course = (
            np.nan if isinstance(a[k], str) else a[k] / tenth for k in ("speed", "course")
        )
        if abs(a["lat"] / degree) <= 90:
            motion = [
                (speed, 63 if a["type"] == 27 else 102.3),
                (course, 360),
                (a.get("heading", 511), 360),
            ]
            expected.append(
                [
                    a["mmsi"],
                    a["lat"] / degree,
                    a["lon"] / degree,
                    *(v if v < top else np.nan for v, top in motion),
                ]
            )
    table, _ = read_ais(folder / log)
    ours = table[["mmsi", "lat", "lon", "sog_kn", "cog_deg", "heading_deg"]].to_numpy()
    np.testing.assert_allclose(ours, expected, rtol=0, atol=5e-5)

    with temporary_partitions([folder / log]) as cleaned:
        ships = (
            partitions.ships(cleaned)
            .to_pandas()
            .set_index("mmsi")
            .fillna({"length_m": 0, "width_m": 0, "ship_type_code": 0})
        )
    statics = [a for a in answers if a["type"] in (5, 19, 24) and "to_bow" in a]
    assert len(statics) >= 4
    for a in statics:
        told = [a["to_bow"] + a["to_stern"], a["to_port"] + a["to_starboard"], a["shiptype"]]
        assert ships.loc[a["mmsi"], ["length_m", "width_m", "ship_type_code"]].tolist() == told


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-06-01T08:00:00+0200",
        "2024-06-01 08:00:00 +02:00",
        "[2024-06-01 08:00:00+02]",
        "2024-06-01 08:00:00.000 CEST:",
        "2024-06-01 03:00:00 UTC-3",
        "2024-06-01 06:00:00 INFO",
        "2024-06-01T06:00:00Z,",
    ],
)
def test_an_nmea_line_keeps_its_time_zone(tmp_path, stamp):
    (tmp_path / "log").write_text(f"{stamp} !AIVDM,1,1,,A,15M67FC000G?ufbE`FepT@3n00Sa,0*5F\n")
    call(tmp_path, "ais", "log", "--out", "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["time"].item() == "2024-06-01T06:00:00Z"
