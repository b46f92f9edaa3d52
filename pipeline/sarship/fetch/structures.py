"""Gets an area's wind turbines, platforms and beacons from OpenStreetMap, through Overpass."""

import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from sarship.fetch.access import Plain
from sarship.fetch.area import Area
from sarship.fetch.download import RemoteFile
from sarship.tables.writing import write_table
from sarship_models.errors import Unavailable

OVERPASS = "https://overpass-api.de/api/interpreter"
KINDS = (
    '["generator:source"="wind"]',
    '["man_made"="offshore_platform"]',
    '["seamark:type"~"^(platform|pile|beacon_.*|light_major)$"]',
)
CREDIT = "© OpenStreetMap contributors, ODbL"
SECONDS = 50


@dataclass(frozen=True)
class StructuresJob:
    name: str  # of its file, without the suffix
    server: str


def fetch_structures(job: StructuresJob, area: Area, into: Path) -> None:
    parts = "".join(
        f"nw{kind}({south},{west},{north},{east});"
        for west, south, east, north in area.boxes()
        for kind in KINDS
    )
    query = urlencode({"data": f"[out:json][timeout:{SECONDS}];({parts});out center qt;"})
    # Overpass refuses a client that does not name itself.
    remote = RemoteFile(f"{job.server}?{query}", job.server, Plain({"User-Agent": "sarship"}))
    try:
        answer = json.loads(remote.content())
        rows = [
            (
                each.get("center", each)["lat"],
                each.get("center", each)["lon"],
                f"{each['type']}/{each['id']}",
            )
            for each in answer["elements"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Unavailable(f"{job.server} gave no list of structures.") from None
    # A query that ran out of time or memory is answered with a part of the list, and a remark.
    if "remark" in answer:
        raise Unavailable(
            f"{job.server} gave only a part of the list. Try later, or a smaller area."
        )
    table = pd.DataFrame(rows, columns=["lat", "lon", "osm"]).astype(
        {"lat": float, "lon": float, "osm": "str"}
    )
    inside = area.contains(*np.array(table[["lat", "lon"]]).T)
    write_table(table[inside].sort_values("osm").assign(source=CREDIT), into / f"{job.name}.csv")
