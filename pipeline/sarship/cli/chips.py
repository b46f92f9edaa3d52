"""`sarship chips` and `predict`: the commands that read chips from any path."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sarship.cli.destinations import refuse_to_replace
from sarship.cli.output import Out, PlacedOut, emit
from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Archives, folders or images.")
]
PRINTED = "chip_id scene product polarisations label mmsi length_m width_m co_pol_db cross_pol_db"
ALSO_WRITTEN = (
    "detailed_label name time lat lon radiometry rows cols row_m col_m simulated file thermal_noise"
)


def chips(paths: Paths, out: PlacedOut = None) -> None:
    """List the chips in archives or folders."""
    from sarship.dataset.identity import join_ais

    with _reading(paths) as (table, ais, _):
        table = join_ais(table[table["problem"] == ""], ais)
        emit(table[f"{PRINTED} {ALSO_WRITTEN}".split()], out, tuple(ALSO_WRITTEN.split()))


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
    out: Out = None,
) -> None:
    """Classify chips."""
    from sarship.dataset.identity import join_ais, with_usable_sizes
    from sarship.inference.predict import predict_chips

    refuse_to_replace(out, [model, *filter(Path.is_file, paths)])
    with _reading(paths) as (table, records, store):
        answers = predict_chips(join_ais(table, with_usable_sizes(records)), store, model, ais)
        refused = answers[(answers["problem"] != "") & (table["problem"] == "")]
        for problem, rows in refused.groupby("problem"):
            log.warning(
                "Not classified (%d, from %s on): %s", len(rows), rows["file"].iloc[0], problem
            )
        emit(answers, out, ("model", "file", "problem"))


@contextmanager
def _reading(paths: list[Path]) -> Iterator[tuple["pd.DataFrame", "pd.DataFrame", Path]]:
    """Bad chips are reported and passed over. A whole file lost fails, after the rest is done."""
    from sarship.quality.verdict import describe_faults
    from sarship.sources.ingest import temporary_store
    from sarship.store.record import NO_IMAGE, NOTICES, UNREADABLE_FILE

    with temporary_store(paths) as store:
        table = store.chips.assign(reason=store.chips["problem"])
        bad, lost = table[table["problem"] != ""], table[table["problem"] == UNREADABLE_FILE]
        if len(bad) == len(table):
            raise SarshipError("\n".join(bad["remedy"].head(3)) or "There are no chips there.")
        if simulated := table["simulated"].sum():
            log.info("%d of these chips are simulated.", simulated)
        for line in describe_faults(bad.drop(lost.index)):
            log.warning("%s", line)
        yield (
            table[~table["problem"].isin([UNREADABLE_FILE, NO_IMAGE, *NOTICES])],
            store.ais,
            store.folder,
        )
        if len(lost):
            raise SarshipError("\n".join(lost["remedy"]))
