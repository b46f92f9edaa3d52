"""A searched and matched scene's results: its classes, its tables and its page."""

import functools
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import polars as pl

from sarship.ais.association import WINDOW, AllStats, status_reasons, timely
from sarship.ais.partitions import ships
from sarship.ais.stage import DIGEST, project_partitions
from sarship.ais.statistics import read_statistics
from sarship.dataset.identity import with_usable_sizes
from sarship.dataset.labels import classes_of
from sarship.dataset.vessels import read_register, with_register
from sarship.files.atomic import write_text
from sarship.files.cache import Cache
from sarship.hashing import files_hash
from sarship.inference.model_choice import NoModel, StoredModel, best_fit
from sarship.inference.reasons import type_reasons
from sarship.inference.traffic import traffic_in
from sarship.inference.unfamiliar import unfamiliar_batch
from sarship.layout import Project
from sarship.provenance import provenance
from sarship.reports.index import SUMMARY, SceneSummary
from sarship.reports.scan import scan_page, with_findings
from sarship.scenes.dark_ships import surest_first
from sarship.scenes.facts import SceneFacts, file_name, searched_scenes
from sarship.scenes.flags import type_mismatch
from sarship.scenes.scene_map import OVERVIEW, SceneMap
from sarship.scenes.tally import count_findings, tally
from sarship.store.chips import read_chips
from sarship.store.shards import merge_shards
from sarship.tables.writing import write_table
from sarship.training.record import TrainingRecord, read_seen
from sarship_models.chip import Chip

log = logging.getLogger(__name__)
MAX_NAMED = 4
UNCLASSIFIED = {
    "predicted": "str",
    "confidence": "float64",
    "unfamiliar": "boolean",
    "predicted_from_image": "str",
    "type_reason": "str",
}


def cached_results(
    work: Project, project: Project | None, models: list[StoredModel], cache: Cache
) -> dict[str, Path]:
    """A folder for each scene, made again only when its matches, its AIS or a model change."""
    detections, partitions = pd.read_parquet(work.detections), project_partitions(work)
    all_stats = {each: read_statistics(each) for each in partitions}
    known = functools.cache(functools.partial(ships, partitions))
    register = read_register(project) if project else {}
    versions = [(model.uri, TrainingRecord.read(model.folder).fingerprint) for model in models]
    by_scene, entries = dict(iter(detections.groupby("scene"))), {}
    for scene in searched_scenes(work):
        facts, scene_map = SceneFacts.read(scene), SceneMap.read(scene)
        own, time = by_scene.get(facts.name, detections[:0]), scene_map and scene_map.time
        ais = timely(all_stats, time, time, WINDOW) if time else {}
        types = list(own["mmsi"].map(register))
        pixels = files_hash([scene / "chips", scene / OVERVIEW])
        digests = [(partition / DIGEST).read_text() for partition in ais]
        key = facts, pixels, own.to_csv(index=False), types, versions, digests
        inputs = SceneInputs(scene, own, ais, known, models, register, project)
        entries[file_name(facts.name)] = cache.entry(key, functools.partial(_write, inputs))
    return entries


@dataclass(frozen=True)
class SceneInputs:
    folder: Path
    detections: pd.DataFrame
    ais: AllStats  # the partitions of its time
    known: Callable[[], pl.DataFrame]  # every ship's name, type and size
    models: list[StoredModel]
    register: dict[int, str]
    project: Project | None


def _write(inputs: SceneInputs, into: Path) -> None:
    folder, facts = inputs.folder, SceneFacts.read(inputs.folder)
    table, chips, warnings, notes = _classified(inputs)
    table = with_findings(table)
    traffic = traffic_in(folder, table, inputs.ais, inputs.known())
    table = table.join(traffic.added).assign(chip=range(len(table)))
    table = surest_first(table).drop(columns="pixel_m")
    chips = [chips[place] for place in table.pop("chip")]
    for warning in warnings:
        log.warning("%s: %s", facts.name, warning)
    log.info("%s: %s. %s", facts.name, tally(table), " ".join([*facts.notes, *notes]))
    files = [Path(each).name for each in (facts.where, *(s.file for s in inputs.ais.values()))]
    more = f" and {len(files) - MAX_NAMED} more" if len(files) > MAX_NAMED else ""
    made = provenance(inputs.project, ", ".join(files[:MAX_NAMED]) + more)
    sentences = {"warnings": warnings, "notes": notes, "made": made}
    page = scan_page(folder, table, chips, traffic.unseen, traffic.tracks, **sentences)
    write_text(into / "scan.html", page)
    if warnings:
        write_text(into / "warnings.txt", "\n".join(warnings) + "\n")
    for suffix in ("csv", "geojson", "parquet"):
        write_table(table, into / f"detections.{suffix}")
    write_table(traffic.unseen, into / "unseen.csv")
    scene_map, counts = SceneMap.read(folder), count_findings(table)
    summary = SceneSummary(
        scene=facts.name,
        time=scene_map.time if scene_map else next(iter(table["time"].dropna()), None),
        searched_km2=facts.searched_km2,
        detections=len(table),
        dark=counts["dark"],
        matched=counts["matched to AIS"],
        no_coverage=counts["without AIS coverage"],
        unseen=len(traffic.unseen),
        warning=next(iter(warnings), "").partition(". ")[0],
        simulated=facts.simulated,
    )
    write_text(into / SUMMARY, summary.model_dump_json())


def _classified(inputs: SceneInputs) -> tuple[pd.DataFrame, list[Chip], list[str], list[str]]:
    """The detections with their classes, their chips, the warnings and the notes."""
    folder, table = inputs.folder, inputs.detections.reset_index(drop=True)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        store = merge_shards([folder], Path(scratch))
        sizes = with_usable_sizes(
            table[["ais_length_m", "ais_width_m"]].set_axis(["length_m", "width_m"], axis=1)
        )
        chips = store.chips.join(sizes).assign(
            mmsi=table["mmsi"], label=table["ais_type"].fillna(""), measured_m=table["length_m"]
        )
        chips = with_register(chips, inputs.register)
        warnings = status_reasons(table)
        try:
            model, problems = best_fit(inputs.models, chips, store.folder)
            answers = _classify(model, chips[problems == ""], store.folder)
            warning = unfamiliar_batch(
                model, lambda rows: read_chips(store.folder, chips.loc[rows]), answers["unfamiliar"]
            )
            warnings += filter(None, [warning])
            notes = [f"Classified with {model}."]
        except NoModel as error:
            answers = pd.DataFrame(index=chips.index, columns=list(UNCLASSIFIED)).astype(
                UNCLASSIFIED
            )
            answers = answers.assign(label=chips["label"], type_mismatch=False, model="")
            notes = [f"Not classified. {error}"]
        table = table.assign(chip_id=table["detection_id"]).join(answers)
        table["type_mismatch"] = table["type_mismatch"].eq(True)
        return table, list(read_chips(store.folder, chips)), warnings, notes


def _classify(model: StoredModel, chips: pd.DataFrame, store: Path) -> pd.DataFrame:
    prediction = model.predictor.predict(read_chips(store, chips))
    answers, from_image = (
        prediction.table(use_size).set_index(chips.index) for use_size in (True, False)
    )
    label = classes_of(chips, TrainingRecord.read(model.folder).task)
    return answers.assign(
        predicted_from_image=from_image["predicted"],
        type_reason=type_reasons(
            prediction, chips["measured_m"].to_numpy(), read_seen(model.folder)
        ),
        label=label.mask(label == "", chips["label"]),
        type_mismatch=type_mismatch(label, from_image),
        model=model.uri,
    ).astype(UNCLASSIFIED)
