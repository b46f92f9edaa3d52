"""Fetches one day of AIS, and keeps only the area and the hours around each of its passes."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path, PurePosixPath

import polars as pl

from sarship.ais.cleaning import LONG_RANGE_MESSAGE
from sarship.ais.coverage import WITHIN_M
from sarship.ais.gaps import damage_in
from sarship.ais.partitions import positions, ships, with_static, write_partition
from sarship.ais.statistics import read_statistics
from sarship.fetch.access import with_variables
from sarship.fetch.area import Area
from sarship.fetch.download import Missing
from sarship.fetch.sparse import SparseCopy
from sarship.files.tree import Tree, is_archive, on_disk, open_archive
from sarship.tables.cells import date_in_name
from sarship_models.errors import SarshipError

AROUND_PASS = timedelta(hours=1)
MARGIN_M = WITHIN_M
MAX_ZIP_HEADER_BYTES = 2**17


class NotPublished(Missing):
    """A day's file is not there, or not yet."""


@dataclass(frozen=True)
class Extract:
    file: str
    start: datetime
    stop: datetime
    outline: str  # of the area, as WKT


@dataclass(frozen=True)
class AisJob:
    name: str
    day: date
    addresses: list[str]
    extracts: list[Extract]


def fetch_ais(
    job: AisJob, copy_of: Callable[[str, str, Path], SparseCopy], scratch: Path, into: Path
) -> None:
    (partition := scratch / "partition").mkdir()
    with _first_copy(job, copy_of, scratch) as copy, _own_day(copy, job.day) as (tree, file):
        write_partition(tree, file, partition)
    stats = read_statistics(partition)
    if damage := damage_in(stats):
        raise SarshipError(damage)
    if not (stats.first and stats.last and stats.first.date() <= job.day <= stats.last.date()):
        raise SarshipError(f"{stats.file} has no position on {job.day}.")
    known = ships([partition])
    for extract in job.extracts:
        area = Area.of_wkt(extract.outline).widened(MARGIN_M)
        own, stations = (
            _cut(positions([partition], kind), extract, area) for kind in ("positions", "stations")
        )
        rows = pl.concat([with_static(own, known), stations]).sort("mmsi", "time", "lat", "lon")
        # Under names that the readers know, so that the rows are taken for what they were.
        rows.with_columns(
            message_type=pl.when("coarse").then(LONG_RANGE_MESSAGE),
            type_of_mobile=pl.when(pl.col("mmsi").is_in(stations["mmsi"].implode())).then(
                pl.lit("AtoN")
            ),
        ).drop("coarse").write_parquet(into / extract.file)


def _cut(rows: pl.LazyFrame, extract: Extract, area: Area) -> pl.DataFrame:
    _, south, _, north = area.shape.bounds
    found = rows.filter(
        pl.col("time").is_between(extract.start, extract.stop),
        pl.col("lat").is_between(south, north),
    ).collect(engine="streaming")
    return found.filter(area.contains(found["lat"].to_numpy(), found["lon"].to_numpy()))


def _first_copy(
    job: AisJob, copy_of: Callable[[str, str, Path], SparseCopy], scratch: Path
) -> SparseCopy:
    for address in job.addresses:
        name = PurePosixPath(address.partition("?")[0]).name.lstrip(".") or "ais"
        with suppress(Missing):
            return copy_of(with_variables(address), address, scratch / "day" / name)
    raise NotPublished(f"The AIS of {job.day} is not published.")


@contextmanager
def _own_day(copy: SparseCopy, day: date) -> Iterator[tuple[Tree, str]]:
    """Of a zip that holds a file for each day of a month, only this day's is downloaded."""
    members: list[zipfile.ZipInfo] = []
    with suppress(zipfile.BadZipFile):  # the reader reports it
        members = zipfile.ZipFile(copy).infolist() if is_archive(copy.path.name) else []
    days = {member: found for member in members if (found := date_in_name(member.filename))}
    tree = on_disk(copy.path.parent, copy.remote.name.partition("?")[0].rpartition("/")[0])
    if len(set(days.values())) < 2:
        copy.verify(None)
        yield tree, copy.path.name
        return
    own = [member for member, found in days.items() if found == day.timetuple()[:3]]
    if not own:
        raise NotPublished(f"The AIS of {day} is not in {copy.remote.name}.")
    start = own[0].header_offset
    copy.fill([(start, start + MAX_ZIP_HEADER_BYTES + own[0].compress_size)])
    with open_archive(tree, copy.path.name) as inside:
        yield inside, own[0].filename
