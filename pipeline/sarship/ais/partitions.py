"""A partition is one AIS file, cleaned into a folder, in memory that does not grow with the file.

positions-<n>.parquet   its ships' positions, in their order
stations-<n>.parquet    the positions of aids to navigation and other stations that are no ship
facts.parquet           how often each ship gave each size, type and name
statistics.json         how many rows were kept, and why the others were dropped
"""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from sarship.ais.cleaning import SCHEMA, STATIC, Cleaner
from sarship.ais.discovery import ais_files_at
from sarship.ais.files import read_batches
from sarship.ais.statistics import (
    KEPT,
    NO_POSITION,
    NOT_A_SHIP,
    REPEAT,
    STATIC_ONLY,
    IngestStatistics,
    read_statistics,
    write_statistics,
)
from sarship.files.tree import Tree
from sarship.mmsi import LEAST_MMSI, is_placeholder
from sarship_models.errors import SarshipError

NO_ROWS = pl.DataFrame(schema=SCHEMA)
NO_FACTS = NO_ROWS.select("mmsi", *STATIC, count=pl.lit(0, pl.Int64))
KEYS_IN_MEMORY = 20_000_000


def write_partition(tree: Tree, file: str, folder: Path) -> None:
    """Whatever was read before an error is kept."""
    reading, cleaning, facts = (
        IngestStatistics(file=tree.path(file)),
        IngestStatistics(file=tree.path(file)),
        NO_FACTS,
    )
    cleaner = Cleaner(cleaning)
    try:
        for number, batch in enumerate(_read_ahead(read_batches(tree, file, reading))):
            rows, others = cleaner.clean(batch)
            if others.height:
                others.write_parquet(folder / f"stations-{number:06d}.parquet", compression="lz4")
            facts = pl.concat([facts, _counted(rows.select("mmsi", *STATIC))])
            facts = _summed(facts) if number % 16 == 15 else facts
            if (kept := rows.filter("kept").drop("kept")).height:
                kept.write_parquet(folder / f"positions-{number:06d}.parquet", compression="lz4")
    except SarshipError as error:
        cleaning.error, cleaning.is_ais = str(error), reading.is_ais
    for reason, count in reading.rows.items():
        cleaning.count(reason, count)
    cleaning.rows = dict(sorted(cleaning.rows.items()))
    cleaning.examples |= reading.examples
    time = pl.col("time")
    every = pl.concat([positions([folder]), positions([folder], "stations")])
    span = every.select(first=time.min(), last=time.max(), timeless=time.null_count())
    cleaning.first, cleaning.last, cleaning.timeless = span.collect(engine="streaming").row(0)
    if not cleaning.error and cleaning.rows and KEPT not in cleaning.rows:
        cleaning.error = _why_useless(cleaning, folder)
    _summed(facts).sort(pl.all()).write_parquet(folder / "facts.parquet")
    write_statistics(cleaning, folder)


def _why_useless(stats: IngestStatistics, folder: Path) -> str:
    """A file with no ship's position may still give sizes, or aids to navigation. Then ""."""
    stations = positions([folder], "stations").filter(pl.col("mmsi") >= LEAST_MMSI)
    has_stations = stations.head(1).collect().height > 0
    if has_stations or (STATIC_ONLY in stats.rows and NO_POSITION not in stats.examples):
        return ""
    causes = [f"{stats.sentence()} None of them can be used.", *stats.concerns()[:1]]
    if NOT_A_SHIP in stats.rows:
        causes.append("If its MMSIs are anonymous numbers, name their column `ship_id`.")
    return "\n".join(causes)


def _counted(rows: pl.DataFrame) -> pl.DataFrame:
    """Twice as fast as grouping by so many columns."""
    keys = rows.hash_rows()
    counts = keys.unique_counts().cast(pl.Int64)
    return rows.filter(keys.is_first_distinct()).with_columns(count=counts)


def _summed(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.group_by("mmsi", *STATIC).sum()


def _read_ahead[T](batches: Iterator[T]) -> Iterator[T]:
    """Make the next batch while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


@contextmanager
def temporary_partitions(paths: Sequence[Path]) -> Iterator[list[Path]]:
    files = ais_files_at(paths)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        partitions = [Path(scratch, str(number)) for number in range(len(files))]
        for (tree, file), partition in zip(files, partitions, strict=True):
            partition.mkdir()
            write_partition(tree, file, partition)
        yield partitions


def positions(partitions: Sequence[Path], kind: str = "positions") -> pl.LazyFrame:
    parts = [part for partition in partitions for part in _parts(partition, kind)]
    return pl.scan_parquet(parts, glob=False, hive_partitioning=False) if parts else NO_ROWS.lazy()


def ships(partitions: Sequence[Path]) -> pl.DataFrame:
    """Each ship's commonest size, type and name. A placeholder MMSI is no one ship's."""
    files = [partition / "facts.parquet" for partition in partitions]
    facts = pl.read_parquet(files, glob=False, hive_partitioning=False) if files else NO_FACTS
    table = facts.select(pl.col("mmsi").unique())
    table = table.filter(~pl.Series(map(is_placeholder, table["mmsi"]), dtype=pl.Boolean))
    for column in STATIC:
        votes = facts.drop_nulls(column).group_by("mmsi", column).agg(pl.sum("count"))
        winners = votes.sort("count", column).unique("mmsi", keep="last").drop("count")
        table = table.join(winners, "mmsi", "left")
    return table


def with_static(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """A row keeps its own size and type, since a towboat's changes with its tow."""
    gaps = [column for column in STATIC if rows[column].has_nulls()]
    known = known.select("mmsi", *gaps)
    joined = rows.join(known, "mmsi", "left", suffix=" known", maintain_order="left")
    return joined.with_columns(pl.coalesce(c, f"{c} known") for c in gaps).select(rows.columns)


def find_repeats(partitions: Sequence[Path]) -> dict[Path, np.ndarray]:
    """For each part, which rows give an earlier row's ship, time and place. Counts them too."""
    parts = [part for partition in partitions for part in _parts(partition)]
    repeats = {}
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        files = {part: Path(scratch, f"{number}.npy") for number, part in enumerate(parts)}
        for part, file in files.items():
            rows = pl.read_parquet(part, columns=["mmsi", "time", "lat", "lon"], glob=False)
            # A position with no time repeats nothing, and gets the key 0.
            np.save(file, rows.hash_rows().to_numpy() * rows["time"].is_not_null().to_numpy())
            repeats[part] = np.zeros(rows.height, dtype=bool)
        rounds = sum(map(len, repeats.values())) // KEYS_IN_MEMORY + 1
        for turn in range(rounds if parts else 0):
            _mark_repeats(files, repeats, turn, rounds)
    for partition in partitions:
        stats, count = (
            read_statistics(partition),
            sum(int(repeats[part].sum()) for part in _parts(partition)),
        )
        stats.count(KEPT, -count)
        stats.count(REPEAT, count)
        write_statistics(stats, partition)
    return repeats


def _mark_repeats(
    files: dict[Path, Path], repeats: dict[Path, np.ndarray], turn: int, rounds: int
) -> None:
    """Among the keys that leave this remainder."""
    keys = np.concatenate([(k := np.load(file))[k % rounds == turn] for file in files.values()])
    keys.sort()
    shared = np.unique(keys[1:][(keys[1:] == keys[:-1]) & (keys[1:] != 0)])
    seen = np.zeros(len(shared), dtype=bool)
    for part, file in files.items() if len(shared) else ():
        own = np.load(file)
        rows = np.flatnonzero(own % rounds == turn)
        places = shared.searchsorted(own[rows]).clip(max=len(shared) - 1)
        rows, places = (each[shared[places] == own[rows]] for each in (rows, places))
        repeats[part][rows] = seen[places] | ~pl.Series(places).is_first_distinct().to_numpy()
        seen[places] = True


def cleaned_batches(partitions: Sequence[Path]) -> Iterator[pl.DataFrame]:
    """Every position once, in the files' order, with its ship's size and type."""
    known, repeats = ships(partitions), find_repeats(partitions)
    if not repeats:
        yield NO_ROWS
    yield from _read_ahead(
        with_static(pl.read_parquet(part, glob=False).filter(~repeated), known)
        for part, repeated in repeats.items()
    )


def _parts(partition: Path, kind: str = "positions") -> list[Path]:
    return sorted(partition.glob(f"{kind}-*.parquet"))
