"""Chips at any paths."""

import logging
from collections.abc import Callable

import pandas as pd

from sarship.api.paths import Paths, as_paths
from sarship.dataset.identity import join_ais
from sarship.layout import Project
from sarship.quality.verdict import describe_faults
from sarship.sources.ingest import temporary_store
from sarship.store.chips import Store
from sarship.store.record import NO_IMAGE, NOTICES, UNREADABLE_FILE
from sarship_models.errors import PartlyRead, SarshipError

log = logging.getLogger(__name__)
MAIN_COLUMNS = (
    "chip_id scene product polarisations label mmsi length_m width_m co_pol_db cross_pol_db"
)
MORE_COLUMNS = (
    "detailed_label name time lat lon radiometry rows cols row_m col_m simulated file thermal_noise"
)


def list_chips(paths: Paths) -> pd.DataFrame:
    """A row for each chip in these archives, folders or images, as `sarship chips` gives."""

    def listed(store: Store) -> pd.DataFrame:
        table = join_ais(store.chips[store.chips["problem"] == ""], store.ais)
        return table[f"{MAIN_COLUMNS} {MORE_COLUMNS}".split()]

    return from_chips_at(paths, Project.around(), listed)


def from_chips_at(
    paths: Paths, project: Project | None, work: Callable[[Store], pd.DataFrame]
) -> pd.DataFrame:
    """Bad chips are reported and passed over. A whole file lost fails, after the rest is done."""
    with temporary_store(as_paths(paths), project) as store:
        table = store.chips.assign(reason=store.chips["problem"])
        bad, lost = table[table["problem"] != ""], table[table["problem"] == UNREADABLE_FILE]
        if len(bad) == len(table):
            raise SarshipError("\n".join(bad["remedy"].head(3)) or "There are no chips there.")
        if simulated := table["simulated"].sum():
            log.info("%d of these chips are simulated.", simulated)
        for line in describe_faults(bad.drop(lost.index)):
            log.warning("%s", line)
        chips = table[~table["problem"].isin([UNREADABLE_FILE, NO_IMAGE, *NOTICES])]
        result = work(Store(store.folder, chips, store.ais)).reset_index(drop=True)
    if len(lost):
        raise PartlyRead("\n".join(lost["remedy"]), result)
    return result
