"""Numbers, MMSIs and times as people and spreadsheets write them.

Each parser takes a cell that is not blank, and raises ValueError with the cause.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from dateutil import parser

from sarship.mmsi import anonymous_mmsi

DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?!\d)")
DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[-_]?(0[1-9]|1[0-2])(?:[-_]?([0-3]\d))?(?!\d)")
HASH = re.compile(r"(?=.*[a-z])(?![\d.]+e[+-]?\d\d?$)[\w+/=-]{16,}", re.IGNORECASE | re.ASCII)
GROUPING = re.compile(r"[\s',._\u2019]")
# Hours east of UTC. Names that several zones share, such as CST, IST and BST, are left out.
ZONES = {
    **dict.fromkeys(("UTC", "GMT", "UT", "Z", "WET"), 0),
    **dict.fromkeys(("WEST", "CET", "MEZ", "WAT"), 1),
    **dict.fromkeys(("CEST", "MESZ", "EET", "SAST", "CAT"), 2),
    **dict.fromkeys(("EEST", "MSK", "EAT", "TRT"), 3),
    **dict.fromkeys(("WIB", "ICT"), 7),
    **dict.fromkeys(("WITA", "SGT", "HKT", "MYT", "PHT", "AWST"), 8),
    **dict.fromkeys(("JST", "KST", "WIT"), 9),
    **{"ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3},
    **{"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "AKDT": -8, "AKST": -9, "HST": -10},
}
# dateutil reads UTC+2 as POSIX does, as two hours west. People and JavaScript mean east.
NAME_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT|UT)\s*(?=[+-]\s*\d)", re.IGNORECASE)
NAME_AFTER_OFFSET = re.compile(r"(:\d\d(?:\.\d+)?\s*[+-]\d\d?(?::?\d\d)?)\s*(?:\(.*\)|[A-Z]{3,5})$")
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
    """A hash in place of the MMSI is an anonymous ship id."""
    if HASH.fullmatch(text):
        return anonymous_mmsi(text)
    if exponent := re.fullmatch(r"(\d)[.,]?(\d*)[eE]\+?(\d{1,2})", text):
        if len(exponent[2]) < int(exponent[3]):
            raise ValueError(
                "was rounded by a spreadsheet. Export it again with the column formatted as text"
            )
        text = str(round(parse_number(text)))
    whole = re.fullmatch(
        r"'?\+?(\d+|\d{1,3}(?:[\s',.\u2019]\d{3})+?)(?:[.,]0{1,2}|(?<=\d{4})[.,]0+)?", text
    )
    if not whole or not re.fullmatch(r"0*(\d{1,9}|9\d{12})", digits := GROUPING.sub("", whole[1])):
        raise ValueError("is not an MMSI of up to nine digits")
    return int(digits)


def date_in_name(file: str) -> tuple[int, int, int | None] | None:
    """The year, month and maybe day in a name such as AIS_2024_04_03.csv."""
    date = DATE_IN_NAME.search(file.rpartition("/")[2])
    return (int(date[1]), int(date[2]), int(date[3]) if date[3] else None) if date else None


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
    if re.fullmatch(r"\d\d?(\.0*)?", text):
        raise ValueError("is only a second of the minute. Name the whole time's column `time`")
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(parse_number(text) * 86_400))
    with suppress(ValueError, OverflowError):
        return _in_utc(datetime.fromisoformat(text))
    date = DAY_AND_MONTH.match(text)
    if date and day_first is None and int(date[1]) != int(date[2]):
        raise ValueError("could have the day or the month first. Write dates as 2024-04-03")
    plain = NAME_BEFORE_OFFSET.sub(" ", text.replace("_", " ").replace("\N{MINUS SIGN}", "-"))
    plain = NAME_AFTER_OFFSET.sub(r"\1", plain)
    options: dict[str, Any] = {"dayfirst": bool(date and day_first), "tzinfos": _zone}
    try:
        # Parsed against two defaults, so that a missing year, month or day shows.
        time, check = (
            parser.parse(plain, default=default, **options)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
        if time == check:
            return _in_utc(time)
    except UnknownZone:
        raise
    except (ValueError, OverflowError):
        pass
    raise ValueError("is not a date. Write it as 2024-04-03T10:30:00Z")


class UnknownZone(ValueError):
    pass


def _zone(name: str | None, offset_s: int | None) -> timezone:
    if offset_s is not None or name is None:
        return timezone(timedelta(seconds=offset_s or 0))
    if name not in ZONES:
        raise UnknownZone(f"is in {name}, which names no single time zone. Write it as +02:00")
    return timezone(timedelta(hours=ZONES[name]))


def is_bare_date(text: str) -> bool:
    """Whether a cell that `parse_time` reads has no time of day."""
    return bool(re.fullmatch(r"\d{5}|\d{8}|\d{1,4}([/.-])\w{1,3}\1\d{1,4}|\w+ \w+,? \d{4}", text))


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
