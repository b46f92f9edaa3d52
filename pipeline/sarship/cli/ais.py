"""`sarship ais` and `match`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from sarship.cli.destinations import refuse_to_replace
from sarship.cli.options import Structures, parse_time_option
from sarship.cli.output import PlacedOut, as_text, emit
from sarship.layout import Project
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
HELP = "Tables, JSON or NMEA logs, packed or plain, or folders of them."


def ais(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help=HELP)],
    out: PlacedOut = None,
) -> None:
    """Clean AIS: one row for each valid ship position."""
    from sarship.ais.partitions import cleaned_batches
    from sarship.tables.writing import write_batches

    refuse_to_replace(out, paths)
    with reading_ais(paths) as partitions:
        batches = (batch.rename({"coarse": "long_range"}) for batch in cleaned_batches(partitions))
        if out:
            write_batches((batch.to_arrow() for batch in batches), out)
        else:
            for batch in batches:
                print(as_text(batch.drop("ship_type_code", "long_range").to_pandas()))


def match(
    detections: Annotated[Path, typer.Argument(help="A table or GeoJSON of detections.")],
    paths: Annotated[list[Path], typer.Argument(metavar="AIS...", help=HELP)],
    out: PlacedOut = None,
    time: Annotated[
        datetime | None,
        typer.Option(
            parser=parse_time_option, metavar="TEXT", help="For detections that have no time."
        ),
    ] = None,
    structures: Structures = None,
) -> None:
    """Match detections to AIS, and find the dark ones."""
    from sarship.ais.association import match_to_partitions, status_reasons
    from sarship.ais.detections import read_detections
    from sarship.scenes.dark_ships import with_dark_ships
    from sarship.scenes.flags import with_structures
    from sarship.scenes.structures import read_structures

    refuse_to_replace(out, [detections, *paths, *(structures or [])])
    table, project = read_detections(detections, time), Project.around(Path.cwd())
    listed = read_structures([*(project.structures if project else []), *(structures or [])])
    with reading_ais(paths, whole=True) as partitions:
        matched = match_to_partitions(table, partitions)
    matched = with_dark_ships(with_structures(matched, matched[:0], listed))
    for reason in status_reasons(matched):
        log.warning("%s", reason)
    counts = matched["status"].value_counts().items()
    log.info("%s.", ", ".join(f"{n} {status}" for status, n in counts) or "No detections")
    if fixed := matched["fixed"].sum():
        log.info("Fixed structures: %d. Dark ships: %d.", fixed, matched["dark_ship"].sum())
    unprinted = "status_reason fixed_reason dark_reason ais_width_m ais_lat ais_lon"
    emit(matched, out, tuple(unprinted.split()))


@contextmanager
def reading_ais(paths: list[Path], whole: bool = False) -> Iterator[list[Path]]:
    """A damaged file fails the command after the rest is done, or with `whole` before.

    Matching needs it whole: the ships of a lost file would pass for dark.
    """
    from sarship.ais.partitions import temporary_partitions
    from sarship.ais.statistics import read_statistics, why_unusable

    with temporary_partitions(paths) as partitions:
        all_stats = [read_statistics(partition) for partition in partitions]
        errors = "\n".join(why_unusable(all_stats, needs_times=whole))
        if errors and (whole or not any(each.first or each.timeless for each in all_stats)):
            raise SarshipError(errors)
        yield partitions
        for stats in map(read_statistics, partitions):
            log.info("%s", "\n".join([stats.sentence(), *stats.concerns()]))
        if errors:
            raise SarshipError(errors)
