"""`sarship scan`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from sarship.cli.destinations import check_page, refuse_to_replace
from sarship.cli.options import DetectorOption, Structures, parse_time_option
from sarship.cli.output import PlacedOut, emit

PRINTED = "lat lon length_m score status dark_confidence mmsi distance_m ais_type "
PRINTED += "ais_length_m predicted confidence"
FLAGS = (
    "dark_ship",
    "ghost",
    "fixed",
    "duplicate",
    "on_land",
    "type_mismatch",
    "length_mismatch",
    "unfamiliar",
)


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
    detector: DetectorOption = None,
    structures: Structures = None,
    out: PlacedOut = None,
    page: Annotated[
        Path | None,
        typer.Option(help="Default: beside --out, or else <scene>.html here.", callback=check_page),
    ] = None,
    time: Annotated[
        datetime | None,
        typer.Option(
            parser=parse_time_option, metavar="TEXT", help="For a GeoTIFF whose name has no time."
        ),
    ] = None,
    flight_heading: Annotated[
        float | None,
        typer.Option(min=-360, max=360, help="For a GeoTIFF: about 348 ascending, 192 descending."),
    ] = None,
    units: Annotated[
        Literal["sigma0", "db", "amplitude", "dn", "8bit"] | None,
        typer.Option(help="For a GeoTIFF. Default: from its name or its values."),
    ] = None,
    thermal_noise: Annotated[
        Literal["kept", "removed"] | None,
        typer.Option(help="For a GeoTIFF. Default: from its name or its values."),
    ] = None,
) -> None:
    """Detect, match and classify the ships in a whole scene."""
    from sarship.api.scenes import scan
    from sarship.scenes.discovery import sources_at

    refuse_to_replace(
        out, [model, *(ais or []), *(structures or []), *filter(Path.is_file, scenes)]
    )
    table = scan(
        scenes,
        ais or [],
        model=model,
        detector=detector,
        structures=structures or [],
        page=page or (out.with_suffix(".html") if out else Path()),
        time=time,
        flight_heading=flight_heading,
        units=units,
        thermal_noise=thermal_noise,
    )
    if out is None:
        flags = [" ".join(f for f in FLAGS if row[f] is True) for row in table.to_dict("records")]
        # A folder may hold several scenes, of which only one has detections.
        is_one = sum(len(sources_at(path)) for path in scenes) == 1
        columns = PRINTED.split() if is_one else ["scene", *PRINTED.split()]
        table = table[columns].assign(flags=flags)
    emit(table, out)


def spread_ais_option(arguments: list[str]) -> list[str]:
    """Let one `--ais` take every path up to the next option, as a shell's wildcard gives them."""
    spread: list[str] = []
    for argument in arguments:
        if arguments[0] == "scan" and spread[-2:-1] == ["--ais"] and not argument.startswith("-"):
            spread.append("--ais")
        spread.append(argument)
    return spread
