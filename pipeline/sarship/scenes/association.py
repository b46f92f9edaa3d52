"""Matches searched scenes to AIS. A scene is matched again only when its own AIS changes."""

import json
import logging
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from sarship.ais.association import AllStats, match_passes, ship_reports, timely, with_gaps
from sarship.ais.partitions import ships
from sarship.ais.stage import DIGEST
from sarship.ais.statistics import read_statistics
from sarship.files.cache import Cache
from sarship.hashing import files_hash
from sarship.store.shards import read_small

log = logging.getLogger(__name__)


def match_scenes(scenes: list[Path], partitions: list[Path], cache: Cache) -> pd.DataFrame:
    all_stats = {partition: read_statistics(partition) for partition in partitions}
    known = ships(partitions)
    facts: dict[int, object] = {row[0]: row for row in known.iter_rows()}
    tables = [read_small(_matches(scene, all_stats, known, facts, cache)) for scene in scenes]
    matched = pa.concat_tables(tables, promote_options="permissive").to_pandas()
    return with_gaps(matched, all_stats)


def _matches(
    scene: Path, all_stats: AllStats, known: pl.DataFrame, facts: dict[int, object], cache: Cache
) -> Path:
    """A scene that has not changed costs no reading of tables, since a year has hundreds."""
    digest = files_hash([file := scene / "detections.parquet"])

    def remembered(key: object, find: Callable[[pd.DataFrame], list[Any]]) -> list[Any]:
        def write(folder: Path) -> None:
            dated = pd.read_parquet(file).dropna(subset="time")
            (folder / "list.json").write_text(json.dumps(find(dated) if len(dated) else []))

        return list(json.loads((cache.entry(key, write) / "list.json").read_bytes()))

    ends = remembered(digest, lambda dated: [str(dated["time"].min()), str(dated["time"].max())])
    span = list(map(datetime.fromisoformat, ends))
    own = timely(all_stats, span[0], span[1]) if span else {}
    inputs = digest, [(partition / DIGEST).read_text() for partition in own]
    near = remembered(inputs, lambda dated: sorted(ship_reports(dated, own)["mmsi"].unique()))

    def write_matches(folder: Path) -> None:
        log.info("Matching %s", scene.name)
        nearby = known.filter(pl.col("mmsi").is_in(near)).sort("mmsi")
        matches = match_passes(pd.read_parquet(file), own, nearby)
        matches.to_parquet(folder / "matches.parquet", index=False)

    # A file of any day may give the size or type of a ship that was near this scene.
    return cache.entry((inputs, list(map(facts.get, near))), write_matches) / "matches.parquet"
