"""Whether AIS was heard at a detection's time and place. Only then does silence mean dark."""

import numpy as np
from scipy.spatial import KDTree

from sarship.ais.tracks import Tracks
from sarship.globe import direction, length, to_lat_lon

WITHIN_S = 600
WITHIN_M = 30_000
SURROUNDINGS_M = 60_000
# A feed is often cut to an area. With this many ships about, its edge shows.
SHIPS_TO_SHOW_AN_EDGE = 10
BEYOND_THE_EDGE_M = 2000


def covered(xyz: np.ndarray, seconds: np.ndarray, tracks: Tracks) -> np.ndarray:
    result = np.zeros(len(xyz), dtype=bool)
    # One report for each ship and two minutes is enough.
    _, some = np.unique(np.c_[tracks.track, tracks.seconds // 120], axis=0, return_index=True)
    tree = KDTree(tracks.xyz[some])
    for i, place in enumerate(xyz):
        near = some[tree.query_ball_point(place, SURROUNDINGS_M)]
        offsets = tracks.xyz[near] - place
        timely = np.abs(tracks.seconds[near] - seconds[i]) <= WITHIN_S
        result[i] = (timely & (length(offsets) <= WITHIN_M)).any()
        if result[i] and len(np.unique(tracks.track[near])) >= SHIPS_TO_SHOW_AN_EDGE:
            compass = np.array(
                [direction(*to_lat_lon(place), bearing) for bearing in (0, 90, 180, 270)]
            )
            result[i] = (offsets @ compass.T).max(axis=0).min() > -BEYOND_THE_EDGE_M
    return result
