"""What must hold for any input. The examples are seeded; SARSHIP_FUZZ=100 tries 100 times more."""

import gzip
import os
import re
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from helpers import call, listed, make_project, run_data_stages, sea, tiff, write_chips
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin

from sarship.ais.detections import read_detections
from sarship.ais.partitions import cleaned_batches, temporary_partitions
from sarship.ais.statistics import read_statistics
from sarship.dataset.split import read_split
from sarship.quality.verdict import QualityVerdict, read_quarantine
from sarship.sample.opensarship import zipped
from sarship.sample.scene import write_scene_and_ais
from sarship.settings.file import update_params
from sarship.store.chips import Store
from sarship.store.record import UNLISTED_IMAGE
from sarship.tables.cells import parse_mmsi, parse_number, parse_time
from sarship.tables.reading import read_table
from sarship_models.errors import SarshipError

SCENE = "S1A_IW_GRDH_1SDV_20150823T221233_20150823T221258_007396_00A2CA_54D0"
IMAGE = tiff([sea(0, 0.003), sea(1)])
AIS = b"""MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,VesselType,Length,Width
211000001,2024-04-03T10:30:00,54.1,10.2,3.5,10,12,"ANNA, B",70,190,32
211000002,13/04/2024 10:30:00,54.2,10.3,0,0,511,BERTA,Tanker,90,12
"""
NMEA = rb"""\s:x,c:1712140200*00\!AIVDM,1,1,,A,15M67FC000G?ufbE`FepT@3n00Sa,0*5F
$PGHP,1,2024,4,3,10,30,0,0,219,,2190047,1,4A*00
!AIVDM,2,1,1,A,55?MbV02;H;s<HtKR20EHE:0@T4@Dn2222222216L961O5Gf0NSQEp6ClRp8,0*1C,1712140200
!AIVDM,2,2,1,A,88888888880,2*25
"""
LABELS = b"path,label,mmsi,length_m,width_m,time,lat,pixel_m,units\na.tif,Cargo,563012345,190,32,2024-04-03,1,10,sigma0\n"  # noqa: E501
SHIP_XML = b"""<ShipList><ship><SARShipInformation><Center_x>1</Center_x><Center_y>2</Center_y>
<Incidence>31</Incidence></SARShipInformation><MMSI>563012345</MMSI><Name>A &amp; B</Name>
<Length>190</Length><Width>32</Width></ship></ShipList>"""
DETECTIONS = (
    b"detection_id,time,lat,lon,flight_heading_deg,incidence_deg\na,2024-04-03 10:30,54,10,348,35\n"
)
PIECES = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"-", b"9" * 25, b"1e999", b"inf", b" "]
PIECES += [b"0001-01-01T00:00+23:00", b"99999", b"<", b"\xef\xbb\xbf", b"0", b"1e300"]


def trying(examples):
    return settings(
        max_examples=examples * int(os.environ.get("SARSHIP_FUZZ", 1)),
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@pytest.fixture
def accepted():
    """A reader that refused every input would satisfy these tests, so each counts what it reads."""
    inputs = []
    yield inputs
    assert len(inputs) >= 3, "nearly every input was refused"


@st.composite
def damaged(draw, sound):
    content = bytearray(sound)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        piece = draw(st.sampled_from(PIECES) | st.binary(max_size=3))
        content[start : start + draw(st.integers(0, 10))] = piece
    return bytes(content)


@trying(300)
@given(st.text("0123456789 .,:/-+eETZ'm_²٣", min_size=1, max_size=28))
@example("0001-01-01T00:00+23:00")
@example("0/000")
def test_a_cell_gives_a_value_or_a_cause(accepted, text):
    for parse in (parse_number, parse_mmsi, parse_time):
        try:
            accepted.append(parse(text))
        except ValueError as error:
            assert str(error).startswith(("is ", "was ", "could ")), (parse, text)


@trying(150)
@given(damaged(LABELS))
def test_a_table_gives_rows_or_a_message(accepted, content):
    with suppress(SarshipError):
        table = read_table(content, "labels.csv", ["path", "label"], ["path"])
        assert all(row.cells.keys() <= {"path", "label"} for row in table.rows)
        accepted += table.rows[:1]


@trying(60)
@given(damaged(DETECTIONS))
def test_detections_are_placed_or_refused(accepted, tmp_path, content):
    (tmp_path / "detections.csv").write_bytes(content)
    with suppress(SarshipError):
        table = read_detections(tmp_path / "detections.csv")
        assert table["lat"].between(-90, 90).all() and table["time"].notna().all()
        accepted += list(table.index[:1])


@trying(100)
@given(damaged(AIS) | damaged(NMEA) | damaged(gzip.compress(AIS, mtime=0)))
def test_ais_gives_only_sound_positions_and_counts_them(accepted, tmp_path, content):
    (tmp_path / "ais.csv").write_bytes(content)
    with temporary_partitions([tmp_path / "ais.csv"]) as partitions:
        table = pd.concat(batch.to_pandas() for batch in cleaned_batches(partitions))
        assert len(table) == read_statistics(partitions[0]).rows.get("ship position", 0)
    assert table["lat"].between(-90, 90).all() and table["lon"].between(-180, 180).all()
    assert table["mmsi"].between(2e8, 8e8).all()
    accepted += list(table.index[:1])


def _scene(xml=SHIP_XML, image=IMAGE):
    return zipped({"Ship.xml": xml, "Patch_Cal/Cargo_x1_y2.tif": image})


@trying(120)
@given(
    damaged(SHIP_XML).map(_scene)
    | damaged(IMAGE[:300]).map(lambda start: _scene(image=start + IMAGE[300:]))
    | damaged(_scene()[-200:]).map(lambda end: _scene()[:-200] + end)
    | damaged(LABELS).map(lambda table: zipped({"labels.csv": table, "a.tif": IMAGE}))
)
@example(_scene().replace(b"Ship.xml", b"\0hip.xml"))
def test_every_row_of_an_archive_has_pixels_or_a_remedy(accepted, tmp_path, content):
    (tmp_path / f"{SCENE}.zip").write_bytes(content)
    chips = listed(tmp_path / f"{SCENE}.zip")
    assert len(chips) and (chips["offset"].notna() != (chips["remedy"] != "")).all()
    accepted += list(chips["offset"].dropna()[:1])


def _with_a_ship():
    band = sea(side=96)
    band[40:52, 47:50] *= 300
    return band


def _placed_or_refused(scene, folder):
    with suppress(SarshipError):
        call(folder, "scan", scene, "--out", "found.parquet")
        found = pd.read_parquet(folder / "found.parquet")
        assert found["lat"].between(-90, 90).all() and found["lon"].between(-180, 180).all()
        return list(found["lat"])
    return []


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """A SAFE folder of 96 by 96 pixels, and its XML files' sound contents."""
    write_scene_and_ais(folder := tmp_path_factory.mktemp("product"), seed=0)
    with zipfile.ZipFile(next(folder.glob("scenes/*"))) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if "-vv-" in name])
    product = next(folder.glob("*.SAFE"))
    counts = np.rint(600 * np.sqrt(_with_a_ship())).astype("u2")
    next(product.glob("measurement/*")).write_bytes(tiff(counts))
    sound = {}
    for file in sorted(product.rglob("*.xml")):
        file.write_bytes(re.sub(rb"(numberOf\w+>)\d+", rb"\g<1>96", file.read_bytes()))
        sound[file] = file.read_bytes()
    assert len(_placed_or_refused(product, folder)) == 1
    return product, sound


@st.composite
def with_odd_values(draw, xml):
    """Still well formed, so that the damage gets past the XML parser."""
    for _ in range(draw(st.integers(1, 2))):
        start, end = draw(st.sampled_from([m.span(1) for m in re.finditer(rb">([^<]*)</", xml)]))
        value = draw(st.sampled_from([b"", b"nan", b"inf", b"0", b"-1", b"1e300", b"91", b"x"]))
        xml = xml[:start] + value + xml[end:]
    return xml


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        ("latitude", "nan"),
        ("longitude", "1e300"),
        ("incidenceAngle", "0"),
        ("azimuthTimeInterval", "inf"),
        ("productFirstLineUtcTime", "9999-12-31T23:59:59.99"),
        ("sigmaNought", "0 0"),
    ],
)
def test_a_product_with_an_impossible_value_is_refused(product, tmp_path, tag, value):
    folder, sound = product
    for file, xml in sound.items():
        file.write_text(re.sub(f"<{tag}>[^<]*", f"<{tag}>{value}", xml.decode(), count=1))
    with pytest.raises(SarshipError, match=r"\.xml lacks sound|is dated 9999"):
        call(tmp_path, "scan", folder)


@trying(40)
@given(st.data())
def test_a_product_gives_placed_ships_or_a_message(accepted, product, tmp_path, data):
    folder, sound = product
    chosen = data.draw(st.sampled_from(list(sound)))
    for file, xml in sound.items():
        file.write_bytes(data.draw(with_odd_values(xml) | damaged(xml)) if file == chosen else xml)
    accepted += _placed_or_refused(folder, tmp_path)[:1]


CORNERS = [GroundControlPoint(r, c, -30 + c * 9e-5, r * 9e-5) for r in (0, 95) for c in (0, 95)]
GEOTIFFS = [
    tiff(_with_a_ship(), crs="EPSG:32601", transform=from_origin(162_000, 20_000, 10, 10)),
    tiff(_with_a_ship(), crs="EPSG:4326", transform=from_origin(-30, 1, 9e-5, 9e-5)),
    tiff(_with_a_ship(), crs="EPSG:4326", gcps=CORNERS),
]


@st.composite
def with_an_odd_header(draw):
    """Nothing moves, so that the damage gets past the TIFF's own offsets."""
    content = bytearray(draw(st.sampled_from(GEOTIFFS)))
    for _ in range(draw(st.integers(1, 3))):
        content[draw(st.integers(8, len(content) - 4 * 96**2))] = draw(st.integers(0, 255))
    return bytes(content)


@trying(40)
@given(with_an_odd_header())
def test_a_geotiff_gives_placed_ships_or_a_message(accepted, tmp_path, content):
    (tmp_path / "scene.tif").write_bytes(content)
    accepted += _placed_or_refused("scene.tif", tmp_path)[:1]


FAULTS = {
    "vv": ["gone.tif", "1_vv.tif", "blank.tif"],
    "mmsi": ["5.63E+08", "", "123456789"],
    "length_m": ["1022", "long", "1"],
    "label": ["", "Crago"],
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("properties"), chips=0)
    folder = write_chips(project.data / "chips/first", 30)
    (folder / "blank.tif").write_bytes(tiff(0 * sea(side=33)))
    update_params(project.params, {"quality": {"max_bad_share": 1}})
    return project, pd.read_csv(folder / "labels.csv", dtype=str)


@pytest.mark.slow
@trying(3)
@given(st.randoms(use_true_random=False))
def test_rows_in_are_kept_or_quarantined_in_any_order(project, random):
    project, table = project[0], project[1].copy()
    for column, values in FAULTS.items():
        for value in values:
            table.loc[random.randrange(1, len(table)), column] = value
    # More copies than the 200 failures that Great Expectations lists in some of its results.
    table = pd.concat([table, *[table[:1]] * 250], ignore_index=True)
    results = []
    for rows in (table, table.sample(frac=1, random_state=random.randrange(99))):
        rows.to_csv(project.data / "chips/first/labels.csv", index=False)
        run_data_stages(project)
        stats = QualityVerdict.read(project.quality).chips
        kept = read_split(project.split("sentinel1"))
        lost = read_quarantine(project.quality).query("table == 'chips'")
        assert len(table) == stats.rows_in == len(kept) + len(lost) and len(kept) <= 30
        stored = Store.open(project.store).chips
        has_no_row = stored["problem"] == UNLISTED_IMAGE
        assert sorted([*kept["chip_id"], *lost["chip_id"]]) == sorted(
            stored["chip_id"][~has_no_row]
        )
        images = {path.name for path in (project.data / "chips/first").glob("*.tif")}
        unlisted = {file.rpartition("/")[2] for file in stored["file"][has_no_row]}
        assert unlisted == images - {*table["vv"], *table["vh"]}
        columns = ["pixel_hash", "ship", "task_class", "split", "weight", "length_m", "set_aside"]
        results.append((kept[columns].to_csv(index=False), sorted(lost["reason"])))
    assert results[0] == results[1]
