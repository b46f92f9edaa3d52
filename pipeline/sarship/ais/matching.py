"""Matches one pass's detections to AIS tracks, one to one, by position and length."""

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
    nearest = tracks.reports.iloc[np.argsort(np.abs(tracks.seconds), kind="stable")]
    facts = nearest.groupby("mmsi", as_index=False)[list(STATIC)].first()
    xyz = to_xyz(detections["lat"].to_numpy(), detections["lon"].to_numpy())

    detection, track = _candidates(xyz, seconds, tracks)
    ais_length_m = facts["length_m"].to_numpy(float)[track]
    expected, gain = _log_likelihood(
        detections.iloc[detection], tracks.at(track, seconds[detection]), ais_length_m
    )
    neighbours = KDTree(xyz).query_ball_point(xyz, CROWD_M, return_length=True) - 1
    dark_per_m2 = LEAST_DARK_PER_M2 + SHARE_DARK * neighbours / (np.pi * CROWD_M**2)
    gain += np.log(SHARE_DETECTED / (1 - SHARE_DETECTED) / dark_per_m2[detection])
    pairs = pd.DataFrame({"detection": detection, "track": track, "gain": gain}).query(
        "gain > @LEAST_GAIN"
    )
    chosen, margin = assign(len(detections), *(pairs[column].to_numpy() for column in pairs))

    matched = (chosen != NOBODY) & (margin >= np.log(MATCH_ODDS))
    alone = (chosen == NOBODY) & (margin >= np.log(DARK_ODDS))
    status = np.where(matched, "matched", "ambiguous").astype(object)
    status[alone] = np.where(covered(xyz[alone], seconds[alone], tracks), "dark", "no_coverage")
    result["status"] = pd.array(status, dtype="str")

    won = pairs.index[
        (matched[pairs["detection"]] & (chosen[pairs["detection"]] == pairs["track"]))
    ]
    rows, ship = detections.index[detection[won]], facts.iloc[track[won]]
    lat, lon = to_lat_lon(expected[won])
    found = {"mmsi": ship["mmsi"], "ais_name": ship["name"], "ais_type": ship["ship_type"]}
    found |= {"ais_length_m": ship["length_m"], "ais_width_m": ship["width_m"]}
    found |= {"ais_lat": lat.round(6), "ais_lon": lon.round(6)}
    found["distance_m"] = length(expected[won] - xyz[detection[won]]).round(1)
    for column, values in found.items():
        result[column] = pd.Series(np.asarray(values), rows).astype(ADDED[column])
    doubtful = pairs[status[pairs["detection"]] == "ambiguous"].sort_values("gain", ascending=False)
    for row, own in doubtful.groupby("detection"):
        mmsis = facts["mmsi"].iloc[own["track"].head(3)]
        result.loc[detections.index[row], "candidates"] = " ".join(map(str, mmsis))
    return result


def unmatched(detections: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"status": "no_coverage"}, detections.index, list(ADDED)).astype(ADDED)


def _candidates(
    xyz: np.ndarray, seconds: np.ndarray, tracks: Tracks
) -> tuple[np.ndarray, np.ndarray]:
    every = np.arange(tracks.track.max() + 1)
    state = tracks.at(every, np.full(len(every), seconds.max() / 2))
    speed = np.minimum(length(state.velocity) + 2 * state.velocity_sd_m_s, TOP_M_S)
    reach_m = 1500 + 4 * state.place_sd_m + speed * (150 + seconds.max() / 2)
    near = KDTree(xyz).query_ball_point(state.xyz, reach_m)
    return np.concatenate([*near, []]).astype(int), np.repeat(every, [len(each) for each in near])


def _log_likelihood(
    pairs: pd.DataFrame, state: State, ais_length_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the radar should show each pair's ship, and the log density of what it did show."""
    lat, lon, heading, incidence, slant_range_m, seen_length_m = (
        pairs.reindex(
            columns=[
                "lat",
                "lon",
                "flight_heading_deg",
                "incidence_deg",
                "slant_range_m",
                "length_m",
            ]
        )
        .to_numpy(float)
        .T
    )
    gain_s = shift_per_speed_s(incidence, slant_range_m)
    ahead, right = direction(lat, lon, heading), direction(lat, lon, heading + 90)
    expected = state.xyz + doppler_shift(state.velocity, ahead, right, gain_s)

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
