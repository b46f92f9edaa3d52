"""What every source yields."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from sarship_models.chip import Chip

# Mission, mode, product, polarisation, start, stop, orbit, data take and checksum.
SENTINEL1_NAME = re.compile(
    r"(?P<mission>S1[A-Z])_\w\w_(?P<product>GRD|SLC)._\dS(?P<polarisation>[SD][HV])_"
    r"(?P<start>\d{8}T\d{6})_\d{8}T\d{6}_(?P<take>\d{6}_[0-9A-F]{6})(?:_[0-9A-F]{4})?"
)


@dataclass(frozen=True)
class AisRecord:
    """What a source says of the ship in a chip. A size that is not known is NaN."""

    file: str
    mmsi: int | None = None
    name: str = ""
    length_m: float = math.nan
    width_m: float = math.nan


@dataclass(frozen=True)
class Record:
    """A chip, or with `problem` and `remedy` set, what stands in the place of one."""

    chip_id: str
    file: str
    source: str = ""
    sensor: str = ""
    scene: str = ""
    product: str = ""
    polarisations: str = ""
    label: str = ""
    detailed_label: str = ""
    labelled_in: str = ""
    time: datetime | None = None
    lat: float = math.nan
    lon: float = math.nan
    simulated: bool = False
    promised: str = ""  # the columns that the source claims to fill, between spaces
    problem: str = ""
    remedy: str = ""
    chip: Chip | None = None
    ais: tuple[AisRecord, ...] = ()


UNREADABLE_FILE = "unreadable file"
UNREADABLE_IMAGE = "unreadable image"
UNREADABLE_ROW = "unreadable row"
NO_IMAGE = "AIS record without a chip"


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


def size_or_nan(metres: float | None) -> float:
    """AIS gives 0 for a size that is not known."""
    return metres or math.nan


def start_time(scene: str) -> datetime | None:
    """When a Sentinel-1 scene began, if this is the name of one."""
    name = SENTINEL1_NAME.search(scene)
    try:
        return datetime.fromisoformat(name["start"]).replace(tzinfo=UTC) if name else None
    except ValueError:
        return None
