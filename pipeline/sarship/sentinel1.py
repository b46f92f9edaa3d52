"""What the name of a Sentinel-1 product says."""

import re
from datetime import UTC, datetime

POLARISATIONS = ("vv", "hh", "vh", "hv")  # co-pol first
# Mission, mode, product, polarisation, start, stop, orbit, data take and checksum.
SENTINEL1_NAME = re.compile(
    r"(?P<mission>S1[A-Z])_\w\w_(?P<product>GRD|SLC)._\dS(?P<polarisation>[SD][HV])_"
    r"(?P<start>\d{8}T\d{6})_\d{8}T\d{6}_(?P<take>\d{6}_[0-9A-F]{6})(?:_[0-9A-F]{4})?"
)


def start_time(scene: str) -> datetime | None:
    """When a Sentinel-1 scene began, if this is the name of one."""
    name = SENTINEL1_NAME.search(scene)
    try:
        return datetime.fromisoformat(name["start"]).replace(tzinfo=UTC) if name else None
    except ValueError:
        return None
