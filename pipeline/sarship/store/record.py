"""A chip on its way into the store. Every source yields these, and so does the detector."""

import math
from dataclasses import dataclass
from datetime import datetime

from sarship_models.chip import Chip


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
UNLISTED_IMAGE = "image that its table leaves out"
UNUSED_TABLE = "table that is not used"
NO_CHIPS = "delivery without chips"
# These stand for no chip, so they are reported and not counted.
NOTICES = (UNLISTED_IMAGE, UNUSED_TABLE, NO_CHIPS)


def size_or_nan(metres: float | None) -> float:
    """AIS gives 0 for a size that is not known."""
    return metres or math.nan
