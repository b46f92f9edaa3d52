"""`sarship chips` and `predict`: the commands that read chips from any path."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sarship.cli.destinations import refuse_to_replace
from sarship.cli.output import Out, PlacedOut, emit
from sarship_models.errors import PartlyRead

if TYPE_CHECKING:
    import pandas as pd

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Archives, folders or images.")
]


def chips(paths: Paths, out: PlacedOut = None) -> None:
    """List the chips in archives or folders."""
    from sarship.api.chips import MORE_COLUMNS, list_chips

    _emit_even_a_part(partial(list_chips, paths), out, tuple(MORE_COLUMNS.split()))


def predict(
    paths: Paths,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="URI",
            help="An MLflow URI or a model's folder. Default: the champion that fits.",
        ),
    ] = None,
    ais: Annotated[
        bool, typer.Option(help="Use the AIS length and width, where a chip has them.")
    ] = True,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain",
            help="Add each member's vote and the most similar training ships, and write a page "
            "with pictures beside --out, or else as explanation.html.",
        ),
    ] = False,
    out: Out = None,
) -> None:
    """Classify chips."""
    from sarship.api.models import predict

    refuse_to_replace(out, [model, *filter(Path.is_file, paths)])
    page = (out or Path("explanation")).with_suffix(".html") if explain else None
    work = partial(predict, paths, model, ais=ais, explain=page)
    _emit_even_a_part(work, out, ("model", "file", "problem", "similar_ships"))


def _emit_even_a_part(
    work: Callable[[], "pd.DataFrame"], out: Path | None, unprinted: tuple[str, ...]
) -> None:
    try:
        emit(work(), out, unprinted)
    except PartlyRead as error:
        emit(error.result, out, unprinted)
        raise
