"""`sarship ais` and `match`."""

import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sarship.cli.destinations import refuse_to_replace
from sarship.cli.options import Structures, parse_time_option
from sarship.cli.output import PlacedOut, as_text, emit

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)
HELP = "Tables, JSON or NMEA logs, packed or plain, or folders of them."


def ais(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help=HELP)],
    out: PlacedOut = None,
) -> None:
    """Clean AIS: one row for each valid ship position."""
    from sarship.api.ais import from_cleaned_ais
    from sarship.tables.writing import write_batches

    def put_out(batches: Iterator["pl.DataFrame"]) -> None:
        if out:
            write_batches((batch.to_arrow() for batch in batches), out)
        else:
            for batch in batches:
                print(as_text(batch.drop("ship_type_code", "long_range").to_pandas()))

    refuse_to_replace(out, paths)
    from_cleaned_ais(paths, put_out)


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
    from sarship.api.ais import match

    refuse_to_replace(out, [detections, *paths, *(structures or [])])
    matched = match(detections, paths, time=time, structures=structures or [])
    counts = matched["status"].value_counts().items()
    log.info("%s.", ", ".join(f"{n} {status}" for status, n in counts) or "No detections")
    if fixed := matched["fixed"].sum():
        log.info("Fixed structures: %d. Dark ships: %d.", fixed, matched["dark_ship"].sum())
    unprinted = "status_reason fixed_reason dark_reason ais_width_m ais_lat ais_lon"
    emit(matched, out, tuple(unprinted.split()))
