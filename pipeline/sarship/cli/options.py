"""Parses the options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer


def parse_time_option(text: str) -> datetime:
    from sarship.tables.cells import is_bare_date, parse_time

    try:
        time = parse_time(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} {error}.") from error
    if is_bare_date(text):
        raise typer.BadParameter(f"{text!r} has no time of day. Write it as 2024-04-03T10:30:00Z.")
    return time


def _parse_detector(text: str) -> str:
    if text in ("learned", "cfar"):
        return text
    if not Path(text).is_file():
        raise typer.BadParameter(f"{text!r} is no file. Give learned, cfar, or a detector's file.")
    return str(Path(text).resolve())


DetectorOption = Annotated[
    str | None,
    typer.Option(
        parser=_parse_detector,
        metavar="NAME",
        help="learned, cfar, or a file of your own. Default: `scan.detector`, or learned.",
    ),
]
Structures = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH", help="A table or GeoJSON of known structures, besides the project's."
    ),
]
