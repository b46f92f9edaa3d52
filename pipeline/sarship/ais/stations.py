"""Explains detections by what reports and is no single ship: a buoy, a tender or a shared MMSI.

These get only the detections that no ship explains, so they never cost a ship its match.
"""

import pandas as pd

from sarship.ais.matching import match_pass
from sarship.mmsi import STATIONS, is_placeholder

# Aircraft, and virtual aids to navigation, are not on the water.
NOT_AFLOAT = r"111[2-7]\d{5}|99\d{3}6\d{3}"
FIXED = ("base station", "aid to navigation")
SENDER_CELL_DEG = 0.05


def with_placeholder(reports: pd.DataFrame) -> pd.DataFrame:
    """The reports under a placeholder MMSI, whose other senders one track cannot explain."""
    shared = [mmsi for mmsi in reports["mmsi"].unique() if is_placeholder(mmsi)]
    return reports[reports["mmsi"].isin(shared)]


def match_stations(detections: pd.DataFrame, reports: pd.DataFrame) -> pd.DataFrame:
    """The rows of `match_pass` for the detections that these reports explain."""
    reports = reports.reset_index(drop=True)
    digits = reports["mmsi"].astype(str).str.zfill(9)
    is_shared = reports["mmsi"].map(is_placeholder).astype(bool)
    kinds = digits.str[:2].map(STATIONS).fillna(STATIONS[""]).mask(is_shared, reports["ship_type"])
    # One placeholder may be many senders, which only their places tell apart.
    cells = (reports[["lat", "lon"]] // SENDER_CELL_DEG).mul(is_shared, axis=0)
    senders = reports.groupby([reports["mmsi"], cells["lat"], cells["lon"]]).ngroup()
    tracks = reports.assign(
        mmsi=senders, ship_type=kinds, sog_kn=reports["sog_kn"].mask(kinds.isin(FIXED), 0)
    )
    result = match_pass(detections, tracks[is_shared | ~digits.str.fullmatch(NOT_AFLOAT)])
    result = result[result["status"].isin(["matched", "ambiguous"])]
    mmsi_of = dict(zip(senders, reports["mmsi"], strict=True))

    def real_mmsis(candidates: str) -> str:
        return " ".join(dict.fromkeys(str(mmsi_of[int(each)]) for each in candidates.split()))

    return result.assign(
        mmsi=result["mmsi"].map(mmsi_of).astype("Int64"),
        candidates=result["candidates"].map(real_mmsis, na_action="ignore").astype("str"),
    )
