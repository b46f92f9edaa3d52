"""Where each day's AIS file is published."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import shapely

from sarship.fetch.area import Area, Box
from sarship.hashing import short_hash
from sarship_models.errors import SarshipError

DANISH_BUCKET = "https://s3.eu-central-1.amazonaws.com/aisdata.ais.dk"


@dataclass(frozen=True)
class AisSource:
    name: str
    patterns: Sequence[str]  # tried in turn
    waters: Sequence[Box] = ()

    def addresses(self, day: date) -> list[str]:
        """With any `$NAME` left in, so that they can be shown."""
        return [_filled(pattern, day) for pattern in self.patterns]


SOURCES = {
    "noaa": AisSource(
        "noaa",
        [
            "https://noaaocm.blob.core.windows.net/ais/csv2/csv{year}/ais-{date}.csv.zst",
            "https://coast.noaa.gov/htdata/CMSP/AISDataHandler/{year}/AIS_{year}_{month}_{day}.zip",
        ],
        # The mainland, Hawaii, Puerto Rico and the Virgin Islands, and Guam.
        [(-130, 24, -65, 49.5), (-162, 17, -153, 24), (-68, 17, -64, 19.5), (143, 12, 147, 16)],
    ),
    # Recent days lie at the top, older ones under their year, and the oldest in one zip a month.
    "dma": AisSource(
        "dma",
        [
            f"{DANISH_BUCKET}/aisdk-{{date}}.zip",
            f"{DANISH_BUCKET}/{{year}}/aisdk-{{date}}.zip",
            f"{DANISH_BUCKET}/{{year}}/aisdk-{{year}}-{{month}}.zip",
        ],
        [(6, 54.3, 16, 58.5)],
    ),
}


def ais_source(setting: str | None, area: Area) -> AisSource | None:
    if setting is None or setting in SOURCES:
        return SOURCES.get(setting or "")
    if setting == "auto":
        in_waters = (
            source
            for source in SOURCES.values()
            if any(area.shape.intersects(shapely.box(*box)) for box in source.waters)
        )
        return next(in_waters, None)
    try:
        days = {_filled(setting, date(2020, *each)) for each in ((1, 1), (1, 2), (2, 1))}
    except (LookupError, ValueError, AttributeError):
        days = set()
    if len(days) < 3 or not setting.startswith(("http://", "https://", "s3://")):
        raise SarshipError(
            f"params.yaml: `fetch.ais` is {setting!r}. Give noaa, dma, auto, null, or a URL with "
            "{date}, or with {year}, {month} and {day}."
        )
    return AisSource(f"own-{short_hash(setting.partition('?')[0])[:6]}", [setting])


def _filled(pattern: str, day: date) -> str:
    """`${NAME}` is a variable, and no field."""
    pattern = re.sub(r"\$\{(\w+)\}", r"${{\1}}", pattern)
    return pattern.format(date=day, year=day.year, month=f"{day:%m}", day=f"{day:%d}")
