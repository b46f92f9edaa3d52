"""reports/label-audit-<task>.html: the suspects, each beside look-alikes of every class."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from sarship.audit.suspects import Evidence, ranked, weigh_evidence
from sarship.dataset.corrections import COLUMNS, EXCLUDE
from sarship.dataset.identity import has_mmsi
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.evaluation.shape_model import shape_measures
from sarship.files.atomic import write_text
from sarship.layout import Project, table_number
from sarship.provenance import provenance
from sarship.reports.page import render, thumbnails
from sarship.settings.schema import Task
from sarship.store.chips import read_chips
from sarship.tables.text import as_csv
from sarship_models.errors import SarshipError

SHOWN_SHARE, MAX_SHOWN = 0.1, 300
LOOK_ALIKES = 3


def audit(project: Project, name: str, task: Task) -> pd.DataFrame:
    """Writes the page. Gives a row for each chip, the most suspect first."""
    summary = SplitSummary.read(project.split(name))
    chips, classes = used(read_split(project.split(name))).reset_index(drop=True), summary.classes
    if chips.empty:
        raise SarshipError(f"{name} has no labelled chips. See {project.data_quality}.")
    measures = shape_measures(project.store, chips, task)
    evidence = weigh_evidence(chips, measures, classes)
    table = ranked(chips, evidence, classes)
    count = min(math.ceil(SHOWN_SHARE * len(chips)), MAX_SHOWN)
    shown = table.index[~table["reviewed"]][:count]
    alike = _look_alikes(chips, measures, shown, classes)
    suspects = [
        _suspect(chips, table, evidence, row, classes) | {"alike": own}
        for row, own in zip(shown, alike, strict=True)
    ]
    pictured = {*shown, *(row for own in alike for rows in own.values() for row in rows)}
    earlier = [table_number(file.name) for file in project.tables("corrections")]
    page = render(
        "audit.html",
        ["elements.js", "audit.css", "audit.js"],
        data={
            "task": name,
            "classes": classes,
            "exclude": EXCLUDE,
            "header": ",".join(COLUMNS),
            "suspects": suspects,
            "chips": _pictured(project, chips.loc[sorted(pictured)]),
        },
        total=len(chips),
        file_name=f"corrections~{max(earlier) + 1}.csv" if earlier else "corrections.csv",
        simulated=summary.simulated,
        made=provenance(project),
    )
    write_text(project.audit(name), page)
    return table


def _look_alikes(
    chips: pd.DataFrame, measures: np.ndarray, shown: pd.Index, classes: list[str]
) -> list[dict[str, list[int]]]:
    """For each suspect and class, the nearest chips of other ships that are no suspects."""
    scaled = pd.DataFrame(measures).apply(lambda c: (c - c.mean()) / c.std()).fillna(0).to_numpy()
    ships = chips["ship"].where(has_mmsi(chips), chips["original"])
    found = []
    for row in shown:
        distances = pd.Series(cdist(scaled[[row]], scaled, "cityblock")[0]).drop(shown)
        order = distances[ships != ships[row]].sort_values().index
        nearest = chips["task_class"][order][~ships[order].duplicated()]
        found.append({c: nearest.index[nearest == c][:LOOK_ALIKES].tolist() for c in classes})
    return found


def _suspect(
    chips: pd.DataFrame, table: pd.DataFrame, evidence: Evidence, row: int, classes: list[str]
) -> dict[str, Any]:
    chip, reasons = table.loc[row], []
    for what, chances in (("image", evidence.image[row]), ("AIS size", evidence.size[row])):
        if np.isfinite(chances).all():
            best, own = chances.argmax(), classes.index(chip["label"])
            rival = f", and {chip['label']} at {chances[own]:.0%}" if best != own else ""
            reasons.append(f"The {what} says {classes[best]} at {chances[best]:.0%}{rival}.")
    counts = zip(classes, evidence.other_chips[row], strict=True)
    if labels := ", ".join(f"{n:.0f} {name}" for name, n in counts if n > 0):
        reasons.append(f"The labels of this ship's other chips are: {labels}.")
    is_named = pd.notna(chip["mmsi"]) and chips.at[row, "ship"] == f"{chip['mmsi']:09d}"
    return {
        "row": int(row),
        "cell": as_csv(table.loc[[row], ["chip_id"]], header=False).removesuffix("\n"),
        "mmsi": chips.at[row, "ship"] if is_named else None,
        "ship_chips": int((chips["ship"] == chips.at[row, "ship"]).sum()) if is_named else 1,
        "reasons": reasons,
        **chip[["chip_id", "label", "suggested", "split"]].to_dict(),
    }


def _pictured(project: Project, chips: pd.DataFrame) -> dict[int, Any]:
    return {
        row.Index: {
            "pictures": list(thumbnails(chip, row.polarisations).items()),
            "name": row.name,
            "size": f"{row.length_m:g} by {row.width_m:g} m" if row.length_m > 0 else "no AIS size",
            "span_m": float(np.multiply(chip.bands[0].shape, chip.pixel_m).max()),
        }
        for row, chip in zip(chips.itertuples(), read_chips(project.store, chips), strict=True)
    }
