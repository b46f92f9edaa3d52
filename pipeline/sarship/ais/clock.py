"""Whether the AIS and the image agree on the time. Only moving ships can show that.

If they do not line up, each report votes for the clock offset at which its ship would pass through
a detection. A wrong clock makes many ships vote for one offset.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
from scipy.spatial import Delaunay, KDTree, QhullError
from scipy.special import pdtrc

from sarship.ais.doppler import doppler_shift, shift_per_speed_s
from sarship.ais.tracks import Tracks
from sarship.globe import Plane, direction, dot, length, to_xyz

MOVING_M_S = 1.5
MAX_OFFSET = pd.Timedelta(hours=14, minutes=10)  # the furthest time zone
MAX_RECKONING_S, REACH_M = 330, 4000
ON_TRACK_M = 100
VOTE_WINDOW_S = 60
MIN_SEEN_LENGTH_M = 30  # a radar often misses smaller boats
MAX_PLACE_SD_M = 500
MIN_SHIPS, MIN_LINED_UP_SHARE = 5, 0.25
FALSE_ALARM_SHARE = 0.01


@dataclass(frozen=True)
class LineUp:
    moving_mmsis: list[int]
    expected: int  # moving ships that AIS puts among the detections
    matched: int
    dark: int

    @property
    def is_convincing(self) -> bool:
        return self.matched >= max(3, self.expected / 2)


def line_up(detections: pd.DataFrame, reports: pd.DataFrame, result: pd.DataFrame) -> LineUp:
    dark = int((result["status"] == "dark").sum())
    if reports.empty:
        return LineUp([], 0, 0, dark)
    tracks = Tracks.of(reports, detections["time"].median())
    every = np.arange(tracks.track.max() + 1)
    state, ships = tracks.at(every, np.zeros(len(every))), tracks.reports.groupby("mmsi")
    lengths_m = ships["length_m"].max()
    moving = length(state.velocity) > MOVING_M_S
    visible = (state.place_sd_m < MAX_PLACE_SD_M) & ~(lengths_m < MIN_SEEN_LENGTH_M).to_numpy()
    mmsis = lengths_m.index[moving].tolist()
    close_calls = result["candidates"].dropna().str.split().str[0].astype(int)
    matched = len({*result["mmsi"].dropna(), *close_calls} & set(mmsis))
    return LineUp(
        mmsis, int((moving & visible & _among(detections, state.xyz)).sum()), matched, dark
    )


def thinned(reports: pl.LazyFrame) -> pl.LazyFrame:
    """One report in two minutes of each ship that may be moving."""
    moving = reports.filter(pl.col("sog_kn").fill_null(99) > 2)
    period = pl.col("time").dt.truncate("2m").alias("period")
    return (
        moving.group_by("mmsi", period).agg(pl.all().sort_by("time", "lat").first()).drop("period")
    )


def why_not_lined_up(detections: pd.DataFrame, reports: pd.DataFrame, lineup: LineUp) -> str:
    """The likely cause, or "" if nothing speaks against the clock."""
    if found := _best_offset(detections, reports, lineup.matched):
        offset_s, ships = found
        side = "ahead of" if offset_s > 0 else "behind"
        return (
            f"The AIS clock seems to be {_duration(offset_s)} {side} "
            f"the image's: {ships} moving ships line up with that offset, and {lineup.matched} "
            "without it. Check the time zone of both."
        )
    too_few = lineup.matched < MIN_LINED_UP_SHARE * min(
        lineup.expected, lineup.matched + lineup.dark
    )
    if too_few and min(lineup.expected, lineup.dark) >= MIN_SHIPS:
        return (
            f"Only {lineup.matched} of {lineup.expected} moving ships line up with the image, at "
            "no clock offset within 14 hours. Check the date and positions of both, and the "
            "flight heading."
        )
    return ""


def _best_offset(
    detections: pd.DataFrame, reports: pd.DataFrame, matched: int
) -> tuple[float, int] | None:
    """The offset in seconds that lines up far more ships than chance does, and their number."""
    if reports.empty or (votes := _votes(detections, reports)).empty:
        return None
    # Two sets of windows, half a window apart, so that no peak is cut in two.
    votes = pd.concat(
        votes.assign(window=(votes["offset_s"] / VOTE_WINDOW_S + half) // 1 - half)
        for half in (0, 0.5)
    )
    ships = votes.groupby("window")[["track", "detection"]].nunique().min(axis=1)
    best, count = ships.idxmax(), int(ships.max())
    offset_s = float(votes.loc[votes["window"] == best, "offset_s"].median())
    # What chance gives is read from the hours around it, since traffic varies over the day.
    seconds = (reports["time"] - detections["time"].median()).dt.total_seconds()
    windows = np.arange(seconds.min() // VOTE_WINDOW_S, seconds.max() / VOTE_WINDOW_S + 1, 0.5)
    around = windows[(np.abs(windows - best) > 1) & (np.abs(windows - best) < 120)]
    chance = (ships.reindex(around, fill_value=0).sum() + 1) / (len(around) + 1)
    is_clear = pdtrc(count - 1, chance) * len(windows) / 2 < FALSE_ALARM_SHARE
    return (offset_s, count) if is_clear and count > 2 * matched and abs(offset_s) > 30 else None


def _votes(detections: pd.DataFrame, reports: pd.DataFrame) -> pd.DataFrame:
    epoch = detections["time"].min()
    tracks = Tracks.of(reports, epoch)
    columns = ["lat", "lon", "flight_heading_deg", "incidence_deg", "slant_range_m"]
    lat, lon, heading, incidence, slant_range_m = (
        detections.reindex(columns=columns).to_numpy(float).T
    )
    xyz, moving = to_xyz(lat, lon), np.flatnonzero(length(tracks.velocity) > MOVING_M_S)
    pairs = KDTree(tracks.xyz[moving]).sparse_distance_matrix(
        KDTree(xyz), REACH_M, output_type="ndarray"
    )
    report, seen = moving[pairs["i"]], pairs["j"]
    velocity, gain_s = tracks.velocity[report], shift_per_speed_s(incidence, slant_range_m)[seen]
    ahead, right = (direction(lat, lon, heading + turn)[seen] for turn in (0, 90))
    to_go = xyz[seen] - tracks.xyz[report] - doppler_shift(velocity, ahead, right, gain_s)
    later_s = dot(to_go, velocity) / dot(velocity, velocity)
    miss_m = length(to_go - velocity * later_s[:, None])
    allowed_m = ON_TRACK_M + np.isnan(heading[seen]) * 0.5 * gain_s * length(velocity)
    seen_s = (detections["time"] - epoch).dt.total_seconds().to_numpy()[seen]
    offset_s = tracks.seconds[report] + later_s - seen_s
    votes = pd.DataFrame({"track": tracks.track[report], "detection": seen, "offset_s": offset_s})
    return votes[(miss_m < allowed_m) & (np.abs(later_s) < MAX_RECKONING_S)]


def _among(detections: pd.DataFrame, xyz: np.ndarray) -> np.ndarray:
    """Which places lie within the detections' outline, which is all that is known of the image."""
    lat, lon = detections["lat"].to_numpy(), detections["lon"].to_numpy()
    plane = Plane(lat[0], lon[0])
    try:
        return Delaunay(plane.xy(to_xyz(lat, lon))).find_simplex(plane.xy(xyz)) >= 0
    except QhullError:  # fewer than three detections, or all in a line
        return np.zeros(len(xyz), dtype=bool)


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    parts = [f"{hours} h" if hours else "", f"{minutes} min" if minutes else ""]
    return " ".join(filter(None, parts))
