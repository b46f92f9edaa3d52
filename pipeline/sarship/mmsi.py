"""What an MMSI says about the station that sends it."""

import re
from typing import Any

from sarship.hashing import draw

LEAST_MMSI = 2_000_000  # a base station's, which begins with 00
SHIP_MMSIS = (200_000_000, 799_999_999)
# A feed's anonymous ship id stands in for an MMSI as 13 digits, of which the first is 9.
FIRST_ANONYMOUS = 9 * 10**12
# What reports by AIS and is no ship, by the first digits of its MMSI (ITU-R M.585).
STATIONS = {
    "00": "base station",
    "97": "distress beacon",
    "98": "daughter craft",
    "99": "aid to navigation",
    "": "other station",
}
STATION_TYPES = tuple(STATIONS.values())


def anonymous_mmsi(ship_id: str) -> int:
    """The same for an id in every file, also after a spreadsheet has written 17 as 17.0."""
    plain = re.sub(r"^(-?\d+)[.,]0*$", r"\1", ship_id.strip().casefold())
    return FIRST_ANONYMOUS + int(draw(plain) * 10**12)


def is_ship(mmsis: Any) -> Any:
    """For a number, or a column of pandas or Polars."""
    is_anonymous = (mmsis >= FIRST_ANONYMOUS) & (mmsis < FIRST_ANONYMOUS + 10**12)
    return ((mmsis >= SHIP_MMSIS[0]) & (mmsis <= SHIP_MMSIS[1])) | is_anonymous


def is_placeholder(mmsi: int) -> bool:
    """Unrelated ships share these: 111111111, 123456789, 412000000 and the like."""
    return bool(
        re.fullmatch(r"(\d)\1*|1234567(89?)?|987654321|\d{3}0{6}|1193046|\d{1,5}", str(mmsi))
    )
