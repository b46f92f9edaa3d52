"""The match stage: each task's chips, with their AIS record, their ship and their class.

A task's table has a row for each kept chip in its scope. `set_aside` is blank, or says why
the task does not use the chip. A chip that a correction names has its class from before that, in
`delivered_class`.
"""

import json
import logging

import numpy as np
import pandas as pd

from sarship.dataset.copy_groups import with_copy_groups
from sarship.dataset.corrections import apply_corrections, read_corrections, targets
from sarship.dataset.identity import join_ais, with_identity
from sarship.dataset.labels import classes_of, is_ignored
from sarship.dataset.tasks import in_scope
from sarship.dataset.unused import unused_deliveries
from sarship.dataset.vessels import read_register, with_register
from sarship.layout import Project
from sarship.quality.verdict import QualityStop, QualityVerdict, read_quarantine
from sarship.settings.schema import Params, Task
from sarship.store.chips import Store
from sarship.tables.writing import write_table
from sarship_models.chip import RADIOMETRIES
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
UNKNOWN_LABEL = "unknown label"
OTHER_RADIOMETRY = "another radiometry"
OTHER_NOISE = "another thermal noise"
EXCLUDED = "excluded in corrections.csv"
OTHER_CLASS = "not a class of this task"
OVER_THE_CAP = "over the cap"
SIMULATED = "simulated, beside real chips"


def match(project: Project, params: Params) -> None:
    QualityVerdict.read(project.quality).enforce()
    if not params.tasks:
        raise SarshipError(
            "params.yaml has no tasks. Run `sarship run` once: it writes in the tasks that "
            "data/ supports. Or add your own under `tasks`."
        )
    chips, kept = validated_chips(project)
    corrections = read_corrections(project, params.tasks)
    notes = [
        f"{correction.where} matches no chip. Check its chip_id or mmsi."
        for correction in corrections
        if not targets(correction, chips).any()
    ]
    stops: list[str] = []
    unclaimed = kept.copy()
    tables, labelled = {}, pd.Series(False, chips.index)
    for name, task in params.tasks.items():
        corrected = apply_corrections(chips, [c for c in corrections if c.task in ("", name)])
        table = label_for_task(corrected[kept & in_scope(chips, task)], task)
        is_changed = table["corrected"] | (table["set_aside"] == EXCLUDED)
        delivered = classes_of(chips.loc[table.index[is_changed]], task)
        tables[name] = table.assign(delivered_class=delivered.reindex(table.index, fill_value=""))
        labelled[table.index[table["set_aside"].isin(["", OVER_THE_CAP])]] = True
    identity = with_copy_groups(chips, labelled, project)[["ship", "ships", "original"]]
    for name, task in params.tasks.items():
        table = tables[name].drop(columns=["ship", "ships"]).join(identity)
        unclaimed[table.index[table["set_aside"] != OTHER_RADIOMETRY]] = False
        write_table(table, project.matched / f"{name}.parquet")
        log.info("%s: labelled %d of %d chips.", name, (table["set_aside"] == "").sum(), len(table))
        unknown = table[table["set_aside"] == UNKNOWN_LABEL]
        usable = len(unknown) + (table["set_aside"] == "").sum()
        too_many = len(unknown) > params.quality.max_bad_share * usable
        (stops if too_many else notes).extend(_unknown_labels(unknown, name, task))
        if count := (table["set_aside"] == SIMULATED).sum():
            notes.append(f"{name}: {count} simulated chips are left out, since it has real ones.")
        if len(other := table[table["set_aside"] == OTHER_NOISE]):
            kind = other["thermal_noise"].iloc[0]
            notes.append(
                f"{name}: {len(other)} chips with their thermal noise {kind} are left out, from "
                f"{other['file'].min()} on. To use them, add a task with `thermal_noise: {kind}`."
            )
    for (sensor, radiometry), rows in chips[unclaimed].groupby(["sensor", "radiometry"]):
        notes.append(
            f"No task uses {len(rows)} {sensor} chips of {RADIOMETRIES[radiometry]}, from "
            f"{rows['file'].iloc[0]} on. Add a task for them in params.yaml, or set `tasks: {{}}` "
            "to have all tasks written anew."
        )
    stored, set_aside = Store.open(project.store).chips, [t["set_aside"] for t in tables.values()]
    notes += unused_deliveries(stored, read_quarantine(project.quality), set_aside, labelled)
    (project.matched / "notes.json").write_text(json.dumps(notes, indent=2))
    if stops:
        raise QualityStop("\n".join(["Too many labels are unknown.", *stops]))


def validated_chips(project: Project) -> tuple[pd.DataFrame, pd.Series]:
    """The readable chips, joined to their AIS, and which of them validation kept."""
    store, quarantine = Store.open(project.store), read_quarantine(project.quality)
    chips = store.chips[store.chips["problem"] == ""].drop(columns=["problem", "remedy"])
    ais = store.ais.copy()
    ais.loc[quarantine.loc[quarantine["table"] == "ais", "row"], ["length_m", "width_m"]] = np.nan
    chips = with_identity(join_ais(chips, ais), store.ais)
    chips = with_register(chips, read_register(project))
    quarantined = chips.index.isin(quarantine.loc[quarantine["table"] == "chips", "row"])
    return chips, pd.Series(~quarantined, index=chips.index)


def label_for_task(chips: pd.DataFrame, task: Task) -> pd.DataFrame:
    classes, label = classes_of(chips, task), _first_label(chips, task)
    fits = chips["radiometry"] == task.radiometry
    has_real = (fits & ~chips["simulated"] & ~chips["excluded"] & (classes != "")).any()
    counted = fits & (classes != "") & ~(chips["simulated"] & has_real)
    ignored = label.isin([each for each in label.unique() if is_ignored(each, task)])
    reasons = {
        OTHER_RADIOMETRY: ~fits,
        SIMULATED: chips["simulated"] & has_real,
        OTHER_NOISE: _has_other_noise(chips, counted, task),
        EXCLUDED: chips["excluded"],
        "": classes != "",
        "no label": label == "",
        OTHER_CLASS: ignored | chips["corrected"],
    }
    set_aside = np.select(list(reasons.values()), list(reasons), UNKNOWN_LABEL)
    table = chips.assign(task_class=classes, set_aside=pd.array(set_aside, dtype="str"))
    return with_class_cap(table.drop(columns="excluded").sort_values("pixel_hash"), task)


def _has_other_noise(chips: pd.DataFrame, counted: pd.Series, task: Task) -> pd.Series:
    noise, wanted = chips["thermal_noise"], task.thermal_noise
    if wanted == "commonest":
        removed, kept = ((noise[counted] == kind).sum() for kind in ("removed", "kept"))
        wanted = "removed" if removed > kept else "kept"
    return ~noise.isin(["", wanted]) & (wanted != "both")


def with_class_cap(table: pd.DataFrame, task: Task) -> pd.DataFrame:
    if task.max_class_chips:
        # In the order of their hashes, which is as good as a random one.
        place = table[table["set_aside"] == ""].groupby("task_class").cumcount()
        table.loc[place.index[place >= task.max_class_chips], "set_aside"] = OVER_THE_CAP
    return table


def read_notes(project: Project) -> list[str]:
    path = project.matched / "notes.json"
    return json.loads(path.read_bytes()) if path.is_file() else []


def _first_label(chips: pd.DataFrame, task: Task) -> pd.Series:
    label = chips[task.label_from[0]]
    for column in task.label_from[1:]:
        label = label.mask(label == "", chips[column])
    return label


def _unknown_labels(unknown: pd.DataFrame, name: str, task: Task) -> list[str]:
    groups = sorted(unknown.groupby(_first_label(unknown, task)), key=lambda g: -len(g[1]))
    return [
        f"{rows['labelled_in'].min()}: unknown label {label!r} ({len(rows)} set aside). Correct "
        f"it, or list it under `tasks.{name}.classes` or `.ignore` in params.yaml."
        for label, rows in groups[:5]
    ]
