"""Matches searched scenes to AIS. A scene is matched again only when its own AIS changes."""

import logging
from pathlib import Path

import pandas as pd
import polars as pl

from sarship.ais.association import AllStats, match_passes, ship_reports, timely, with_gaps
from sarship.ais.partitions import ships
from sarship.ais.stage import DIGEST
from sarship.ais.statistics import read_statistics
from sarship.files.cache import Cache
from sarship.hashing import files_hash

log = logging.getLogger(__name__)


def match_scenes(scenes: list[Path], partitions: list[Path], cache: Cache) -> pd.DataFrame:
    all_stats = {partition: read_statistics(partition) for partition in partitions}
    known = ships(partitions)
    tables = [_matched(scene, all_stats, known, cache) for scene in scenes]
    return with_gaps(pd.concat(tables, ignore_index=True), all_stats)


def _matched(scene: Path, all_stats: AllStats, known: pl.DataFrame, cache: Cache) -> pd.DataFrame:
    detections = pd.read_parquet(file := scene / "detections.parquet")
    own = timely(detections, all_stats)
    inputs = files_hash([file]), [(partition / DIGEST).read_text() for partition in own]

    def write_ships(folder: Path) -> None:
        dated = detections.dropna(subset="time")
        mmsis = ship_reports(dated, own) if own else known.clear()
        mmsis.select("mmsi").unique().write_parquet(folder / "ships.parquet")

    # A file of any day may give the size or type of a ship that was near this scene.
    near = pl.read_parquet(cache.entry(inputs, write_ships) / "ships.parquet", glob=False)
    facts = known.join(near, "mmsi", "semi").sort("mmsi")

    def write_matches(folder: Path) -> None:
        log.info("Matching %s", scene.name)
        match_passes(detections, own, facts).to_parquet(folder / "matches.parquet")

    return pd.read_parquet(cache.entry((inputs, facts.rows()), write_matches) / "matches.parquet")
