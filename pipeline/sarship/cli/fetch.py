"""`sarship fetch` and `record`."""

import signal
from datetime import date
from typing import Annotated

import typer

from sarship.cli.output import as_text
from sarship.layout import Project


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} is no date. Write it as 2024-03-31.") from error


def fetch(
    first: Annotated[
        date | None,
        typer.Option(
            "--from",
            parser=_parse_day,
            metavar="DATE",
            help="The first day, in UTC. Default: `fetch.recent_days` before the last.",
        ),
    ] = None,
    last: Annotated[
        date | None,
        typer.Option(
            "--to", parser=_parse_day, metavar="DATE", help="The last day. Default: today."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be read and kept.")
    ] = False,
) -> None:
    """Get the scenes and the AIS of the project's area."""
    project = Project.here()
    if not dry_run:
        from sarship.service.fetching import fetch

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print("\n".join(fetch(project, first, last)))
        return
    from sarship.fetch.estimate import estimate
    from sarship.fetch.plan import plan_fetch
    from sarship.settings.file import read_params

    table = estimate(plan := plan_fetch(project, read_params(project.params), first, last))
    if len(table):
        print(as_text(table.round(1).astype(str)))
    read, kept = table["MB to read"].sum(), table["MB to keep"].sum()
    print(
        f"Scenes: {len(plan.scenes):,}. Days of AIS: {len(plan.ais):,}. About "
        f"{read:,.0f} MB to read, and {kept:,.1f} MB to keep."
    )


def record(
    feed: Annotated[str, typer.Argument(metavar="HOST:PORT", help="A TCP server of NMEA.")],
    minutes: Annotated[float, typer.Option(min=0.01, help="How much each file holds.")] = 60,
) -> None:
    """Record a live AIS feed into the inbox, until Ctrl-C."""
    from sarship.service.recorder import record

    host, _, port = feed.removeprefix("tcp://").rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16) or "/" in host:
        raise typer.BadParameter(f"{feed!r} is no host and port, such as 127.0.0.1:10110.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    record(Project.here(), host.strip("[]"), int(port), minutes)
