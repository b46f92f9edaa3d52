"""What an MMSI says about the station that sends it."""

import re

SHIP_MMSIS = (200_000_000, 799_999_999)
# What reports by AIS and is no ship, by the first digits of its MMSI (ITU-R M.585).
STATIONS = {
    "00": "base station",
    "97": "distress beacon",
    "98": "daughter craft",
    "99": "aid to navigation",
    "": "other station",
}
STATION_TYPES = tuple(STATIONS.values())


def is_placeholder(mmsi: int) -> bool:
    """Unrelated ships share these: 111111111, 123456789, 412000000 and the like."""
    return bool(
        re.fullmatch(r"(\d)\1*|1234567(89?)?|987654321|\d{3}0{6}|1193046|\d{1,5}", str(mmsi))
    )
