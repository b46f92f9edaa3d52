"""`sarship scan`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from sarship.cli.ais import reading_ais
from sarship.cli.destinations import check_page, refuse_to_replace
from sarship.cli.output import PlacedOut, emit
from sarship.layout import Project

log = logging.getLogger(__name__)
PRINTED = "lat lon length_m status mmsi distance_m ais_type ais_length_m predicted confidence"
FLAGS = ("dark_ship", "ghost", "fixed", "type_mismatch", "length_mismatch", "unfamiliar")


def scan(
    scenes: Annotated[
        list[Path],
        typer.Argument(
            metavar="SCENE...", help="Sentinel-1 GRD products as folders or zips, or GeoTIFFs."
        ),
    ],
    ais: Annotated[
        list[Path] | None, typer.Option(metavar="PATH...", help="AIS files or folders.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="URI", help="Default: the champion that fits.")
    ] = None,
    out: PlacedOut = None,
    page: Annotated[
        Path | None,
        typer.Option(help="Default: beside --out, or else <scene>.html here.", callback=check_page),
    ] = None,
    time: Annotated[str | None, typer.Option(help="For a GeoTIFF whose name has no time.")] = None,
    flight_heading: Annotated[
        float | None,
        typer.Option(min=-360, max=360, help="For a GeoTIFF: about 348 ascending, 192 descending."),
    ] = None,
) -> None:
    """Detect, match and classify the ships in a whole scene."""
    import pandas as pd

    from sarship.project.scan import scan
    from sarship.reports.page import write_page
    from sarship.scenes.discovery import sources_at
    from sarship.scenes.facts import file_name
    from sarship.sources.rasters import reading_images
    from sarship.tables.cells import parse_time

    refuse_to_replace(out, [model, *(ais or []), *filter(Path.is_file, scenes)])
    given: dict[str, Any] = {} if flight_heading is None else {"flight_heading_deg": flight_heading}
    try:
        given |= {"start": parse_time(time)} if time else {}
    except ValueError as error:
        raise typer.BadParameter(f"{time!r} {error}.", param_hint="--time") from error
    with reading_images():
        opened = [replace(source.open(), **given) for path in scenes for source in sources_at(path)]
    with reading_ais(ais or [], whole=True) as spools:
        results = scan(opened, spools, model, Project.around(Path.cwd()))

    table = pd.concat([each.table for each in results], ignore_index=True)
    if out is None:
        flags = [" ".join(f for f in FLAGS if row[f] is True) for row in table.to_dict("records")]
        table = table[["scene"] * (len(results) > 1) + PRINTED.split()].assign(flags=flags)
    emit(table, out)
    for each in results:
        name = file_name(each.name)
        path = page or (out.with_suffix(".html") if out else Path(f"{name}.html"))
        path = path.with_stem(f"{path.stem}-{name}") if len(results) > 1 and (page or out) else path
        write_page(path, each.page)
        log.info("Wrote %s", path)


def spread_ais_option(arguments: list[str]) -> list[str]:
    """Let one `--ais` take every path up to the next option, as a shell's wildcard gives them."""
    spread: list[str] = []
    for argument in arguments:
        if arguments[0] == "scan" and spread[-2:-1] == ["--ais"] and not argument.startswith("-"):
            spread.append("--ais")
        spread.append(argument)
    return spread
