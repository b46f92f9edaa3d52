"""Parses the options that several commands share."""

from datetime import datetime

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
