"""The validate stage. It always succeeds, with a verdict; the match stage enforces that."""

import logging
import re

import pandas as pd

from sarship.layout import Project
from sarship.provenance import provenance
from sarship.quality.check import Check
from sarship.quality.checks import all_checks, measured, measured_chips
from sarship.quality.suites import run_suites
from sarship.quality.verdict import QUARANTINE_COLUMNS, QualityVerdict, RowCounts, describe_faults
from sarship.settings.schema import Quality
from sarship.store.chips import Store
from sarship.store.record import NO_IMAGE, NOTICES
from sarship.tables.writing import write_table

log = logging.getLogger(__name__)


def validate(project: Project, settings: Quality) -> QualityVerdict:
    store = Store.open(project.store)
    is_notice = store.chips["problem"].isin(NOTICES)
    chips = store.chips[~is_notice]
    readable = store.chips[store.chips["problem"] == ""]
    checks = all_checks(project)
    tables = {
        "chips": measured_chips(readable, store.ais, checks),
        "ais": measured(store.ais, "ais", checks),
    }
    promised = _promised_columns(readable, store.ais)
    values = {name: column for name, (column, _) in promised.items()}
    failed_rows, blank = run_suites(
        checks, tables, values, project.reports / "data-docs", provenance(project)
    )
    quarantine = _quarantine(checks, chips, tables, failed_rows)

    stops = [promised[name][1] for name in blank]
    counts = {}
    for name, noun, rows_in in (("chips", "chips", chips), ("ais", "AIS records", store.ais)):
        own = quarantine[quarantine["table"] == name]
        counts[name] = RowCounts(
            rows_in=len(rows_in), kept=len(rows_in) - len(own), quarantined=len(own)
        )
        faults = own[own["fault"]]
        if name == "chips" and len(own) == len(rows_in):
            stops += ["No chip is usable.", *describe_faults(own)[:3]]
            stops += list(store.chips.loc[is_notice, "remedy"].head(3))
        elif len(faults) > settings.max_bad_share * (len(rows_in) - len(own) + len(faults)):
            stops += [
                f"{len(faults)} of {len(rows_in)} {noun} are bad, more than "
                f"`quality.max_bad_share` ({settings.max_bad_share:g}) allows.",
                *describe_faults(faults)[:3],
            ]
    verdict = QualityVerdict(**counts, stops=stops)
    write_table(quarantine, project.quality / "quarantine.parquet")
    write_table(quarantine.drop(columns="row"), project.quality / "quarantine.csv")
    (project.quality / "verdict.json").write_text(verdict.model_dump_json(indent=2), "utf-8")
    log.info("Kept %d of %d chips.", verdict.chips.kept, verdict.chips.rows_in)
    return verdict


def _promised_columns(chips: pd.DataFrame, ais: pd.DataFrame) -> dict[str, tuple[pd.Series, str]]:
    """Each column that a source claims to fill, over its chips, and what to say if it is blank."""
    known = chips.join(ais.groupby("chip_id")[["mmsi", "length_m", "width_m"]].first(), "chip_id")
    known["label"] = known["label"].replace("", None)
    promised = {}
    for source, rows in known.groupby("source"):
        for column in sorted(set(" ".join(rows["promised"].unique()).split())):
            claimed = rows[rows["promised"].str.contains(column, regex=False)]
            file = re.sub(r", (line|row|record) \d+$", "", claimed["labelled_in"].iloc[0])
            message = (
                f"The column `{column}` is blank throughout {file}. Fill it in, or remove it."
                if source == "chips"
                else f"No {source} chip has an AIS `{column}`, from {file} on. "
                "Its Ship.xml or meta.csv is missing or blank: download the data again."
            )
            promised[f"{source}: {column}"] = (claimed[column], message)
    return promised


def _quarantine(
    checks: list[Check],
    chips: pd.DataFrame,
    tables: dict[str, pd.DataFrame],
    failed_rows: dict[str, list[int]],
) -> pd.DataFrame:
    """A row that fails several checks is listed once, under the first."""
    rows = [
        ("chips", chip.Index, chip.chip_id, chip.problem, chip.remedy, chip.problem != NO_IMAGE)
        for chip in chips[chips["problem"] != ""].itertuples()
    ]
    for check in checks:
        failed = tables[check.table].loc[failed_rows[check.reason]]
        rows += [
            (check.table, i, row["chip_id"], check.reason, check.remedy.format(**row), check.fault)
            for i, row in failed.to_dict("index").items()
        ]
    table = pd.DataFrame(rows, columns=list(QUARANTINE_COLUMNS)).astype(QUARANTINE_COLUMNS)
    return table.drop_duplicates(["table", "row"], ignore_index=True)
