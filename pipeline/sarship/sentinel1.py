"""What the names of Sentinel-1 products and of their images say."""

import re
from datetime import UTC, datetime

POLARISATIONS = ("vv", "hh", "vh", "hv")  # co-pol first
POLARISATION_WORD = re.compile(r"(?<![^_. -])[vh]{2}(?![^_. -])", re.IGNORECASE)
WITH_SEPARATOR = re.compile(r"^[vh]{2}(?:[_. -]|$)|[_. -][vh]{2}(?![^_. -])", re.IGNORECASE)
# Mission, mode, product, polarisation, start, stop, orbit, data take and checksum.
SENTINEL1_NAME = re.compile(
    r"(?P<mission>S1[A-Z])_(?P<mode>\w\w)_(?P<product>GRD|SLC)._\dS(?P<polarisation>[SD][HV])_"
    r"(?P<start>\d{8}T\d{6})_(?P<stop>\d{8}T\d{6})_"
    r"(?P<take>\d{6}_[0-9A-F]{6})(?:_[0-9A-F]{4})?"
)


def polarisation_in(path: str) -> str:
    """The one polarisation that a file's name gives, or else its folder's name, or ""."""
    words = next(filter(None, map(_polarisations, reversed(path.split("/")))), {""})
    return words.pop() if len(words) == 1 else ""


def without_polarisation(path: str) -> str:
    """What the paths of one image's polarisations share: a/VV/1_vv becomes a/1."""
    *folders, name = (
        WITH_SEPARATOR.sub("", part) if len(_polarisations(part)) == 1 else part
        for part in path.split("/")
    )
    return "/".join([*filter(None, folders), name])


def _polarisations(name: str) -> set[str]:
    return {word.lower() for word in POLARISATION_WORD.findall(name)}


def start_time(scene: str) -> datetime | None:
    """When a Sentinel-1 scene began, if this is the name of one."""
    return _time(scene, "start")


def middle_time(scene: str) -> datetime | None:
    start, stop = _time(scene, "start"), _time(scene, "stop")
    return start + (stop - start) / 2 if start and stop else None


def _time(scene: str, which: str) -> datetime | None:
    name = SENTINEL1_NAME.search(scene)
    try:
        return datetime.fromisoformat(name[which]).replace(tzinfo=UTC) if name else None
    except ValueError:
        return None
