from datetime import UTC, datetime

import pandas as pd
import pytest

from sarship.tables.cells import day_comes_first, parse_mmsi, parse_number, parse_time
from sarship.tables.reading import read_table
from sarship.tables.text import as_csv
from sarship.tables.writing import write_table
from sarship_models.errors import SarshipError

CLEAN = "name,length_m\nSøby Æ,12.5\nB,\n"


def cells(content):
    table = read_table(content, "t.csv", ["name", "length_m"], ["name"])
    return [(row.text("name"), row.value("length_m", parse_number)) for row in table.rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", "\t").encode(),
        "NAME;Length (m)\nSøby Æ;12,5\nB;N/A\n".encode(),
        "sep=;\nname;length_m\nSøby Æ;12,5\nB;\n".encode(),
        "Our ships, by name\n\n,,\nname , length_m,note\n,,\n Søby Æ , 12.5 m\nB\n\n".encode(),
        "name,length_m\nSøby Æ,12.5\nname,length_m\nB,\n".encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    assert cells(content) == [("Søby Æ", 12.5), ("B", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header with the column `name`"),
        (b"\x00\x01\xff\xfe\x90" * 50, "t.csv"),
        (b"name,Name\na,b\n", "`name` twice"),
        (b'name,length_m\n"a,1\nb,2\n', "line 2.*quote"),
        (b"name,length_m\na,long\n", "line 2: length_m 'long' is not a number"),
    ],
)
def test_a_bad_table_names_the_cause(content, cause):
    with pytest.raises(SarshipError, match=cause):
        cells(content)


@pytest.mark.parametrize(
    "text",
    ["563012000", "563012000.0", "563012000,00", "563,012,000", "563 012 000", "5.63012000E+08"],
)
def test_mmsi_spellings(text):
    assert parse_mmsi(text) == 563012000


@pytest.mark.parametrize(
    ("text", "cause"),
    [("5.63E+08", "rounded by a spreadsheet"), ("5630120001", "nine digits"), ("12.5", "nine")],
)
def test_a_damaged_mmsi_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_mmsi(text)


@pytest.mark.parametrize(
    "text",
    [
        "2024-04-03T10:30:00Z",
        "2024-04-03 12:30+02:00",
        "2024/4/3 10:30",
        "20240403_103000",
        "3 April 2024 10:30 AM",
        "1712140200",
        "1712140200000",
        "45385.4375",
    ],
)
def test_time_spellings(text):
    assert parse_time(text) == datetime(2024, 4, 3, 10, 30, tzinfo=UTC)


def test_day_and_month_are_never_guessed():
    with pytest.raises(ValueError, match="day or the month"):
        parse_time("03/04/2024", day_comes_first(["03/04/2024", "05/06/2024"]))
    assert parse_time("03/04/2024", day_comes_first(["25/04/2024"])).month == 4
    assert parse_time("03/04/2024", day_comes_first(["04/25/2024"])).month == 3
    with pytest.raises(ValueError, match="not a date"):
        parse_time("10:30")


def test_a_formula_is_written_as_text_and_read_back_whole():
    names = ["=1+1", "@x", "-A", "+B", "plain"]
    written = as_csv(pd.DataFrame({"name": names, "length_m": -1.5}))
    assert written.splitlines()[1] == "'=1+1,-1.5"
    assert cells(written.encode()) == [(name, -1.5) for name in names]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(SarshipError, match=r"\.csv or \.parquet"):
        write_table(pd.DataFrame(), tmp_path / "out.xlsx")


def test_short_utf_8_is_never_taken_for_another_encoding():
    assert cells("name,length_m\na,\N{MINUS SIGN}74.5\n".encode()) == [("a", -74.5)]


def test_what_a_web_page_or_a_fixed_width_export_leaves_in_a_cell_is_dropped():
    content = "mmsi,type\n563012345,Bulk\N{NO-BREAK SPACE}Carrier\0\n".encode()
    (row,) = read_table(content, "vessels.csv", ["mmsi", "type"], ["mmsi"]).rows
    assert row.text("type") == "Bulk Carrier"


@pytest.mark.parametrize(
    "text",
    [
        "2020-06-01 07:30:00 UTC+2",
        "2020-06-01 07:30:00 utc +02:00",
        "2020-06-01 02:30 GMT-3",
        "2020-06-01 11:00:00 UTC+5:30",
        "Mon Jun 01 2020 07:30:00 GMT+0200",
        "Mon Jun 01 2020 07:30:00 GMT+0200 (Central European Summer Time)",
        "2020-06-01 07:30:00 CEST",
        "2020-06-01 12:30:00 WIB",
        "2020-06-01 07:30:00 +0200 CEST",
        "2020-06-01 05:30:00 +0000 UTC",
        "2020-06-01 1:30 AM EDT",
    ],
)
def test_a_time_zone_is_read_as_people_mean_it(text):
    assert parse_time(text).isoformat() == "2020-06-01T05:30:00+00:00"


@pytest.mark.parametrize("zone", ["CST", "IST", "BST", "XYZ"])
def test_a_zone_that_is_not_one_is_refused(zone):
    with pytest.raises(ValueError, match=f"is in {zone}, which names no single time zone"):
        parse_time(f"2020-06-01 07:30:00 {zone}")
