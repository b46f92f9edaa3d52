"""Numbers, MMSIs and times as people and spreadsheets write them.

Each parser takes a cell that is not blank, and raises ValueError with the cause.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?!\d)")
GROUPING = re.compile(r"[\s',._\u2019]")
SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def parse_number(text: str) -> float:
    plain = re.sub(r"\s|(m|°)$", "", unicodedata.normalize("NFKC", text)).replace(
        "\N{MINUS SIGN}", "-"
    )
    try:
        # A lone comma is a decimal one: no size or angle runs into thousands.
        value = float(plain.replace(",", "" if "." in plain else "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number")
    return value


def parse_mmsi(text: str) -> int:
    if exponent := re.fullmatch(r"(\d)[.,]?(\d*)[eE]\+?(\d{1,2})", text):
        if len(exponent[2]) < int(exponent[3]):
            raise ValueError(
                "was rounded by a spreadsheet. Export it again with the column formatted as text"
            )
        text = str(round(parse_number(text)))
    whole = re.fullmatch(
        r"'?\+?(\d+|\d{1,3}(?:[\s',.\u2019]\d{3})+?)(?:[.,]0{1,2}|(?<=\d{4})[.,]0+)?", text
    )
    if not whole or int(digits := GROUPING.sub("", whole[1])) > 999_999_999:
        raise ValueError("is not an MMSI of up to nine digits")
    return int(digits)


def day_comes_first(cells: Iterable[str]) -> bool | None:
    """What a column's dates prove about their order, if they prove anything."""
    dates = [match for cell in cells if (match := DAY_AND_MONTH.match(cell))]
    day_first, month_first = (any(int(date[i]) > 12 for date in dates) for i in (1, 2))
    return day_first if day_first != month_first else None


def parse_time(text: str, day_first: bool | None = None) -> datetime:
    """A time in UTC. One that names no zone is taken to be in UTC."""
    if re.fullmatch(r"(\d{10}|\d{13})(\.\d+)?", text):
        seconds = float(text)
        return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(parse_number(text) * 86_400))
    with suppress(ValueError, OverflowError):
        return _in_utc(datetime.fromisoformat(text))
    date = DAY_AND_MONTH.match(text)
    if date and day_first is None and int(date[1]) != int(date[2]):
        raise ValueError("could have the day or the month first. Write dates as 2024-04-03")
    try:
        # Parsed against two defaults, so that a missing year, month or day shows.
        time, check = (
            parser.parse(text.replace("_", " "), default=default, dayfirst=bool(date and day_first))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
        if time == check:
            return _in_utc(time)
    except (ValueError, OverflowError):
        pass
    raise ValueError("is not a date. Write it as 2024-04-03T10:30:00Z")


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
