"""Cleaned AIS, and detections matched to it."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from sarship.ais.partitions import cleaned_batches, temporary_partitions
from sarship.ais.statistics import read_statistics, why_unusable
from sarship.api.paths import OnePath, Paths, as_paths
from sarship.layout import Project
from sarship_models.errors import PartlyRead, SarshipError

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def read_ais(paths: Paths) -> "pd.DataFrame":
    """A row for each valid ship position, as `sarship ais` gives."""
    return from_cleaned_ais(paths, lambda batches: pl.concat(batches).to_pandas())


def from_cleaned_ais[T](paths: Paths, work: Callable[[Iterator[pl.DataFrame]], T]) -> T:
    """`work` gets the rows in batches, so that it need not hold them all."""

    def on_batches(partitions: list[Path]) -> T:
        return work(batch.rename({"coarse": "long_range"}) for batch in cleaned_batches(partitions))

    return _from_partitions(paths, on_batches, whole=False)


def match(
    detections: "pd.DataFrame | OnePath",
    ais: Paths,
    *,
    time: datetime | None = None,
    structures: Paths = (),
) -> "pd.DataFrame":
    """The detections with their AIS ships and their status, as `sarship match` gives."""
    import pandas as pd

    from sarship.ais.association import match_to_partitions, status_reasons
    from sarship.ais.detections import read_detections
    from sarship.scenes.dark_ships import with_dark_ships
    from sarship.scenes.flags import with_structures
    from sarship.scenes.structures import read_structures

    time, project = in_utc(time), Project.around()
    if isinstance(detections, pd.DataFrame):
        # Through the reader of files, which knows every provider's columns and checks the values.
        with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
            detections.to_csv(file := Path(scratch, "table.csv"), index=False)
            table = read_detections(file, time, "The table").set_axis(detections.index)
    else:
        table = read_detections(Path(detections).expanduser(), time)
    listed = read_structures([*(project.structures if project else []), *as_paths(structures)])
    own = table.reset_index(drop=True)
    matched = _from_partitions(
        ais, lambda partitions: match_to_partitions(own, partitions), whole=True
    )
    matched = with_dark_ships(with_structures(matched, matched[:0], listed))
    for reason in status_reasons(matched):
        log.warning("%s", reason)
    return matched.set_axis(table.index)


def in_utc(time: datetime | None) -> datetime | None:
    """A time with no zone is UTC, as it is in files."""
    from sarship.tables.cells import parse_time

    return time and parse_time(time.isoformat())


def _from_partitions[T](paths: Paths, work: Callable[[list[Path]], T], whole: bool) -> T:
    """A damaged file fails after the rest is done, or with `whole` before.

    Matching needs it whole: the ships of a lost file would pass for dark.
    """
    with temporary_partitions(as_paths(paths)) as partitions:
        all_stats = [read_statistics(partition) for partition in partitions]
        errors = "\n".join(why_unusable(all_stats, needs_times=whole))
        if errors and (whole or not any(each.first or each.timeless for each in all_stats)):
            raise SarshipError(errors)
        result = work(partitions)
        for stats in map(read_statistics, partitions):
            log.info("%s", stats.sentence())
            for concern in stats.concerns():
                log.warning("%s", concern)
    if errors:
        raise PartlyRead(errors, result)
    return result
