"""reports/data-quality.html"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from sarship.ais.stage import project_partitions
from sarship.ais.statistics import read_statistics
from sarship.dataset import findings
from sarship.dataset.assignment import SPLITS
from sarship.dataset.identity import describe_chips, describe_ships, has_mmsi
from sarship.dataset.match import read_notes
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.evaluation.drift import measure_drift
from sarship.files.atomic import write_text
from sarship.layout import Project
from sarship.provenance import provenance
from sarship.quality.verdict import QualityVerdict, read_quarantine
from sarship.reports.page import render, thumbnails
from sarship.scenes.facts import SceneFacts
from sarship.scenes.fetched import fetched_concerns
from sarship.store.chips import Store, read_chips
from sarship.tables.writing import write_table

EXAMPLES_PER_REASON = 4
MAX_LISTED = 12
SET_ASIDE_COLUMNS = ["chip_id", "reason", "label", "detailed_label", "mmsi", "name", "file"]


def write_data_quality(
    project: Project,
    champion_data: dict[str, pd.DataFrame | None],
    stop: str = "",
    notes: Sequence[str] = (),
) -> None:
    """`champion_data` names the tasks to describe, each with its champion's chips if it has one."""
    store, quarantine = Store.open(project.store), read_quarantine(project.quality)
    tasks = [_task(project, name, seen) for name, seen in champion_data.items()]
    concerns = [] if stop else [*raw_input_concerns(project), *read_notes(project), *notes]
    page = render(
        "data_quality.html",
        stop=stop.splitlines(),
        concerns=concerns,
        counts=QualityVerdict.read(project.quality),
        ais=[read_statistics(partition) for partition in project_partitions(project)],
        reasons=_reasons(store, quarantine),
        tasks=tasks,
        simulated=bool(store.chips["simulated"].any()),
        max_listed=MAX_LISTED,
        made=provenance(project),
    )
    write_text(project.data_quality, page)


def raw_input_concerns(project: Project) -> list[str]:
    """What went wrong with AIS files and scenes."""
    all_stats = [read_statistics(partition) for partition in project_partitions(project)]
    scenes = [SceneFacts.read(folder) for folder in project.scene_folders()]
    lines = [stats.error for stats in all_stats] + [scene.error for scene in scenes]
    lines += fetched_concerns(project)
    lines += [line for stats in all_stats for line in stats.concerns()]
    lines += [f"{scene.where}: {note}" for scene in scenes for note in scene.notes]
    lines = list(dict.fromkeys(filter(None, lines)))
    if len(lines) > MAX_LISTED:
        return [*lines[:MAX_LISTED], f"And {len(lines) - MAX_LISTED} more."]
    return lines


def _reasons(store: Store, quarantine: pd.DataFrame) -> list[dict[str, Any]]:
    chips = store.chips[store.chips["offset"].notna()].set_index("chip_id")
    reasons = []
    for (table, reason), rows in quarantine.groupby(["table", "reason"]):
        examples = []
        for row in rows.head(EXAMPLES_PER_REASON).itertuples():
            found = chips[chips.index == row.chip_id]
            pictures = list(
                map(thumbnails, read_chips(store.folder, found), found["polarisations"])
            )
            examples.append({"remedy": row.remedy, "pictures": pictures})
        fault = rows["fault"].iloc[0]
        reasons.append(
            {
                "table": table,
                "reason": reason,
                "count": len(rows),
                "fault": fault,
                "examples": examples,
            }
        )
    return sorted(reasons, key=lambda each: (not each["fault"], -each["count"]))


def _task(project: Project, name: str, seen: pd.DataFrame | None) -> dict[str, Any]:
    table, summary = read_split(project.split(name)), SplitSummary.read(project.split(name))
    chips = used(table)
    set_aside = table.drop(chips.index).rename(columns={"set_aside": "reason"})
    set_aside = set_aside.sort_values(["reason", "chip_id"])
    write_table(set_aside[SET_ASIDE_COLUMNS], project.set_aside(name))
    new = chips[:0]
    if seen is not None:
        # The champion's record holds no test chips, so old ones would pass for new.
        new = chips[(chips["split"] != "test") & ~chips["pixel_hash"].isin(seen["pixel_hash"])]
    shifts = measure_drift(seen, new) if seen is not None else []
    conflicts, odd = findings.conflicting_labels(chips), findings.implausible_sizes(chips)
    confounded = findings.confounded_classes(chips)
    concerns = [
        *(
            f"Drift in {s.name}: from {s.before:.1f} to {s.after:.1f} {s.unit}."
            for s in shifts
            if s.drifted
        ),
        *summary.notes(),
        *([f"Ships with conflicting labels: {len(conflicts)}."] if len(conflicts) else []),
        *([f"Chips with an implausible length for their class: {len(odd)}."] if len(odd) else []),
        *([f"Classes confounded with their origin: {len(confounded)}."] if confounded else []),
    ]
    by_split = pd.crosstab(chips["task_class"], chips["split"]).reindex(
        columns=SPLITS, fill_value=0
    )
    named = chips[has_mmsi(chips)]
    origin = (chips["source"] + " " + chips["product"]).str.strip()
    return {
        "name": name,
        "concerns": concerns,
        "rows_in": len(table),
        "used": len(chips),
        "set_aside": {why: describe_chips(own) for why, own in set_aside.groupby("reason")},
        "set_aside_file": project.set_aside(name).name,
        "set_aside_chips": set_aside.groupby("reason").head(MAX_LISTED).to_dict("records"),
        "by_split": by_split.to_dict("index"),
        "by_origin": pd.crosstab(chips["task_class"], origin),
        "ships": pd.crosstab(named["task_class"], named["split"], named["ship"], aggfunc="nunique")
        .reindex(by_split.index, columns=SPLITS)
        .fillna(0)
        .astype(int)
        .to_dict("index"),
        "grouping": describe_ships(chips["ship"]),
        "near_copies": len(chips) - chips["original"].nunique(),
        "completeness": findings.ais_completeness(chips).to_dict("index"),
        "conflicts": conflicts.to_dict("records"),
        "odd_sizes": odd.to_dict("records"),
        "confounded": confounded,
        "has_champion": seen is not None,
        "new_chips": len(new),
        "shifts": shifts,
    }
