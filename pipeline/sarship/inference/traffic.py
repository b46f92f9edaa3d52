"""The AIS traffic in a scene: who was where, who was not seen, and why no one fits a dark ship."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import shapely
from scipy.spatial import KDTree

from sarship.ais.association import AllStats, ship_reports
from sarship.ais.clock import MAX_PLACE_SD_M, MIN_SEEN_LENGTH_M
from sarship.ais.matching import as_imaged, ship_facts
from sarship.ais.partitions import with_static
from sarship.ais.tracks import Tracks
from sarship.globe import M_S_PER_KNOT, length, to_lat_lon, to_xyz
from sarship.scenes.scene_map import NOT_IMAGED, SHORE, SceneMap

NEAREST = 3
TRACK_S = 1200
TRACK_TOLERANCE_M = 15
SAME_TRACK_M = 50
ADDED = {
    "ais_sog_kn": "float64",
    "ais_true_lat": "float64",
    "ais_true_lon": "float64",
    "doppler_shift_m": "float64",
    "nearest_ais": "str",
}
UNSEEN = ["mmsi", "ais_name", "ais_type", "ais_length_m", "ais_sog_kn", "lat", "lon", "reason"]


@dataclass(frozen=True)
class Traffic:
    added: pd.DataFrame  # the columns of `ADDED`, for each detection
    unseen: pd.DataFrame  # the AIS ships in the image that no detection explains
    tracks: dict[int, list[list[float]]]  # by MMSI, on the scene's map


def traffic_in(
    folder: Path, table: pd.DataFrame, all_stats: AllStats, known: pl.DataFrame
) -> Traffic:
    """`table` has the scene's detections, with their `number` on its page."""
    added = pd.DataFrame(index=table.index, columns=list(ADDED)).astype(ADDED)
    scene, none = SceneMap.read(folder), Traffic(added, pd.DataFrame(columns=UNSEEN), {})
    if not (scene and scene.time and all_stats):
        return none
    xy = np.stack(np.meshgrid(*np.linspace(*scene.corners, 9).T), axis=-1).reshape(-1, 2)
    lat, lon = scene.plane.lat_lon(xy)
    epoch = pd.Timestamp(scene.time).tz_convert("UTC")
    probes = pd.DataFrame({"lat": lat, "lon": lon, "time": epoch})
    if (reports := with_static(ship_reports(probes, all_stats), known).to_pandas()).empty:
        return none
    tracks = Tracks.of(reports, epoch)
    ships = ship_facts(tracks)
    state = tracks.at(np.arange(len(ships)), np.zeros(len(ships)))
    lat, lon = to_lat_lon(state.xyz)
    ships = ships.assign(
        lat=lat.round(6),
        lon=lon.round(6),
        sog_kn=(length(state.velocity) / M_S_PER_KNOT).round(1),
        place_sd_m=state.place_sd_m,
        coverage=scene.coverage_at(folder, scene.plane.xy(state.xyz)),
    )
    table = table.assign(seconds=(table["time"] - epoch).dt.total_seconds())
    added = _motion(table[table["mmsi"].isin(ships["mmsi"])], ships, tracks).reindex(table.index)
    added["nearest_ais"] = _nearest(table, ships, tracks)
    shown = ships["mmsi"][(ships["coverage"] != NOT_IMAGED) | ships["mmsi"].isin(table["mmsi"])]
    return Traffic(added.astype(ADDED), _unseen(table, ships), _lines(scene, tracks, shown))


def _motion(matched: pd.DataFrame, ships: pd.DataFrame, tracks: Tracks) -> pd.DataFrame:
    track = pd.Index(ships["mmsi"]).get_indexer(matched["mmsi"])
    state = tracks.at(track, matched["seconds"].to_numpy(float))
    imaged, (lat, lon) = as_imaged(matched, state), to_lat_lon(state.xyz)
    motion = {
        "ais_sog_kn": (length(state.velocity) / M_S_PER_KNOT).round(1),
        "ais_true_lat": lat.round(6),
        "ais_true_lon": lon.round(6),
        "doppler_shift_m": np.where(
            matched["flight_heading_deg"].notna(), length(imaged - state.xyz).round(), np.nan
        ),
    }
    # Under a placeholder MMSI, the track may be another sender's.
    expected = to_xyz(*matched[["ais_lat", "ais_lon"]].to_numpy(float).T)
    return pd.DataFrame(motion, matched.index)[length(imaged - expected) < SAME_TRACK_M]


def _nearest(table: pd.DataFrame, ships: pd.DataFrame, tracks: Tracks) -> pd.Series:
    """A line for each of the ships around a dark one."""
    dark, count = table[table["dark_ship"]], min(NEAREST, len(ships))
    tree = KDTree(to_xyz(ships["lat"].to_numpy(), ships["lon"].to_numpy()))
    places = to_xyz(*dark[["lat", "lon"]].to_numpy(float).T)
    track = tree.query(places, list(range(1, count + 1)))[1].ravel()
    seen = dark.loc[dark.index.repeat(count)]
    state = tracks.at(track, seen["seconds"].to_numpy(float))
    apart_m = length(as_imaged(seen, state) - places.repeat(count, axis=0))
    numbers = table.dropna(subset="mmsi").groupby("mmsi")["number"].first()
    lines = []
    for ship, own_m, gap_m, sd_m in zip(
        ships.iloc[track].itertuples(), seen["length_m"], apart_m, state.place_sd_m, strict=True
    ):
        name = f" {' '.join(ship.name.split())}" if pd.notna(ship.name) else ""
        line = f"{ship.mmsi}{name} would be imaged {_distance(gap_m)} away"
        if ship.mmsi in numbers.index:
            line += f", and is detection {numbers[ship.mmsi]}."
        else:
            line += f", and its place is known to about {_distance(2 * sd_m + 50)}."
        if not 0.5 <= (ratio := ship.length_m / own_m) <= 2 and np.isfinite(ratio):
            line += f" It is {ship.length_m:.0f} m long, against {own_m:.0f} m."
        lines.append(line)
    rows = pd.DataFrame({"line": lines, "apart_m": apart_m}, seen.index).sort_values("apart_m")
    return rows.groupby(level=0)["line"].agg("\n".join)


def _distance(metres: float) -> str:
    return f"{metres / 1000:.1f} km" if metres >= 1000 else f"{round(metres, -1):.0f} m"


def _unseen(table: pd.DataFrame, ships: pd.DataFrame) -> pd.DataFrame:
    explained = {*table["mmsi"].dropna(), *map(int, " ".join(table["candidates"].dropna()).split())}
    ships = ships[(ships["coverage"] != NOT_IMAGED) & ~ships["mmsi"].isin(explained)]
    causes = {
        "Its last report is too old to say where it was.": ships["place_sd_m"] > MAX_PLACE_SD_M,
        "It is at the shore or inland, where ships are hard to see.": ships["coverage"] == SHORE,
        "It is small, and a radar often misses such boats.": ships["length_m"] < MIN_SEEN_LENGTH_M,
    }
    plain = "It is in open water. The detector missed it, or its position or clock is wrong."
    names = {"ship_type": "ais_type"} | {c: f"ais_{c}" for c in ("name", "length_m", "sog_kn")}
    reason = np.select(list(causes.values()), list(causes), plain)
    return ships.rename(columns=names).assign(reason=reason)[UNSEEN]


def _lines(scene: SceneMap, tracks: Tracks, mmsis: pd.Series) -> dict[int, list[list[float]]]:
    rows = (np.abs(tracks.seconds) <= TRACK_S) & tracks.reports["mmsi"].isin(mmsis).to_numpy()
    rows &= np.bincount(tracks.track, rows)[tracks.track] > 1
    line, owners = pd.factorize(tracks.reports["mmsi"][rows])
    if not rows.any():
        return {}
    lines = shapely.linestrings(scene.plane.xy(tracks.xyz[rows]).round(), indices=line)
    simplified = shapely.simplify(lines, TRACK_TOLERANCE_M, preserve_topology=False)
    return {
        int(mmsi): shapely.get_coordinates(each).tolist()
        for mmsi, each in zip(owners, simplified, strict=True)
    }
