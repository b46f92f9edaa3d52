"""Matches one pass's detections to AIS tracks, one to one, by position and length."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from sarship.ais.assignment import NOBODY, assign
from sarship.ais.cleaning import STATIC
from sarship.ais.coverage import covered
from sarship.ais.doppler import doppler_shift, shift_per_speed_s
from sarship.ais.tracks import TOP_M_S, State, Tracks
from sarship.globe import direction, dot, length, to_lat_lon, to_xyz

MATCH_ODDS = 30  # against the next-best explanation
DARK_ODDS = 10
LEAST_GAIN = -5
TAIL_DEGREES = 3  # of a Student's t: real errors have long tails
CLOCK_SD_S = 10
SHARE_DETECTED = 0.8
# Detections that no track explains: this share of those within reach, and no fewer than this.
SHARE_DARK, CROWD_M, LEAST_DARK_PER_M2 = 0.15, 2000, 1e-8
TRACKS_AT_ONCE = 256
SEEN = ["lat", "lon", "flight_heading_deg", "incidence_deg", "slant_range_m", "length_m"]
ADDED = {
    "mmsi": "Int64",
    "distance_m": "float64",
    "status": "str",
    "candidates": "str",
    "status_reason": "str",
    "ais_name": "str",
    "ais_type": "str",
    "ais_length_m": "float64",
    "ais_width_m": "float64",
    "ais_lat": "float64",
    "ais_lon": "float64",
}


def match_pass(detections: pd.DataFrame, reports: pd.DataFrame) -> pd.DataFrame:
    result = unmatched(detections)
    if reports.empty:
        return result
    epoch = detections["time"].min()
    tracks = Tracks.of(reports, epoch)
    seconds = (detections["time"] - epoch).dt.total_seconds().to_numpy()
    facts = ship_facts(tracks)
    xyz = to_xyz(detections["lat"].to_numpy(), detections["lon"].to_numpy())

    neighbours = KDTree(xyz).query_ball_point(xyz, CROWD_M, return_length=True) - 1
    dark_per_m2 = LEAST_DARK_PER_M2 + SHARE_DARK * neighbours / (np.pi * CROWD_M**2)
    prior = np.log(SHARE_DETECTED / (1 - SHARE_DETECTED) / dark_per_m2)
    seen, ais_length_m = detections.reindex(columns=SEEN), facts["length_m"].to_numpy(float)

    def likelihood(detection: np.ndarray, track: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        state = tracks.at(track, seconds[detection])
        return _log_likelihood(seen.iloc[detection], state, ais_length_m[track])

    plausible = []
    for detection, track in _candidates(xyz, seconds, tracks):
        gain = likelihood(detection, track)[1] + prior[detection]
        some = pd.DataFrame({"detection": detection, "track": track, "gain": gain})
        plausible.append(some[gain > LEAST_GAIN])
    pairs = pd.concat(plausible)
    chosen, is_clear = assign(
        len(detections),
        *(pairs[column].to_numpy() for column in pairs),
        *np.log([MATCH_ODDS, DARK_ODDS]),
    )

    matched, alone = is_clear & (chosen != NOBODY), is_clear & (chosen == NOBODY)
    status = np.where(matched, "matched", "ambiguous").astype(object)
    status[alone] = np.where(covered(xyz[alone], seconds[alone], tracks), "dark", "no_coverage")
    result["status"] = pd.array(status, dtype="str")

    won = np.flatnonzero(matched)
    rows, ship = detections.index[won], facts.iloc[chosen[won]]
    expected = likelihood(won, chosen[won])[0]
    lat, lon = to_lat_lon(expected)
    found = {"mmsi": ship["mmsi"], "ais_name": ship["name"], "ais_type": ship["ship_type"]}
    found |= {"ais_length_m": ship["length_m"], "ais_width_m": ship["width_m"]}
    found |= {"ais_lat": lat.round(6), "ais_lon": lon.round(6)}
    found["distance_m"] = length(expected - xyz[won]).round(1)
    for column, values in found.items():
        result[column] = pd.Series(np.asarray(values), rows).astype(ADDED[column])
    doubtful = pairs[status[pairs["detection"]] == "ambiguous"].sort_values("gain", ascending=False)
    doubtful = doubtful.groupby("detection").head(3)
    mmsis = facts["mmsi"].iloc[doubtful["track"]].astype(str)
    listed = mmsis.groupby(detections.index[doubtful["detection"]]).agg(" ".join)
    result["candidates"] = listed.astype("str")
    return result


def unmatched(detections: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"status": "no_coverage"}, detections.index, list(ADDED)).astype(ADDED)


def ship_facts(tracks: Tracks) -> pd.DataFrame:
    """Each track's MMSI, name, type and size, as they were sent nearest to the epoch."""
    nearest = tracks.reports.iloc[np.argsort(np.abs(tracks.seconds), kind="stable")]
    return nearest.groupby("mmsi", as_index=False)[list(STATIC)].first()


def as_imaged(seen: pd.DataFrame, state: State) -> np.ndarray:
    """Where a radar shows these ships, if it looks at them as it does at these detections."""
    lat, lon, heading, incidence, slant_range_m, _ = seen[SEEN].to_numpy(float).T
    ahead, right = direction(lat, lon, heading), direction(lat, lon, heading + 90)
    gain_s = shift_per_speed_s(incidence, slant_range_m)
    return state.xyz + doppler_shift(state.velocity, ahead, right, gain_s)


def _candidates(
    xyz: np.ndarray, seconds: np.ndarray, tracks: Tracks
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The detections within each track's reach, for a few tracks at a time to bound the memory."""
    every = np.arange(tracks.track.max() + 1)
    state = tracks.at(every, np.full(len(every), seconds.max() / 2))
    speed = np.minimum(length(state.velocity) + 2 * state.velocity_sd_m_s, TOP_M_S)
    reach_m = 1500 + 4 * state.place_sd_m + speed * (150 + seconds.max() / 2)
    tree = KDTree(xyz)
    for some in np.split(every, every[TRACKS_AT_ONCE::TRACKS_AT_ONCE]):
        near = tree.query_ball_point(state.xyz[some], reach_m[some])
        yield np.concatenate([*near, []]).astype(int), np.repeat(some, [len(each) for each in near])


def _log_likelihood(
    seen: pd.DataFrame, state: State, ais_length_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the radar should show each pair's ship, and the log density of what it did show."""
    lat, lon, heading, incidence, slant_range_m, seen_length_m = seen.to_numpy(float).T
    gain_s, expected = shift_per_speed_s(incidence, slant_range_m), as_imaged(seen, state)

    # The error, in axes along and across the flight direction.
    blind = np.isnan(heading)
    axes = np.stack(
        [direction(lat, lon, np.nan_to_num(heading) + turn) for turn in (0, 90)], axis=1
    )
    error = dot((to_xyz(lat, lon) - expected)[:, None], axes)
    late = CLOCK_SD_S * dot(state.velocity[:, None], axes)
    # The antenna may stand far from the middle of the hull.
    variance = 25**2 + (0.2 * np.nan_to_num(ais_length_m, nan=100)) ** 2 + state.place_sd_m**2
    variance += blind * (0.6 * gain_s * length(state.velocity)) ** 2
    covariance = variance[:, None, None] * np.eye(2) + late[:, :, None] * late[:, None]
    covariance[:, 0, 0] += (gain_s * state.velocity_sd_m_s) ** 2
    squared = dot(error, np.linalg.solve(covariance, error[..., None])[..., 0])
    density = -np.log(2 * np.pi * np.sqrt(np.linalg.det(covariance)))
    density -= (TAIL_DEGREES / 2 + 1) * np.log1p(squared / TAIL_DEGREES)

    # Length can tip a close call, but cannot hide a ship that lies about it.
    misfit = (seen_length_m - ais_length_m) / (20 + 0.2 * ais_length_m)
    agreement = np.log(0.05 + 2.5 * np.exp(-(misfit**2) / 2))
    return expected, density + np.where(seen_length_m > 0, np.nan_to_num(agreement), 0)
