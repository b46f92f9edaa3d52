"""A searched scene, classified and put on a page: `sarship scan`, and the scan stage."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from sarship.ais.association import match_to_spools, status_reasons
from sarship.dataset.identity import with_usable_sizes
from sarship.dataset.labels import classes_of
from sarship.dataset.vessels import read_register, with_register
from sarship.layout import Project
from sarship.project.champions import NoModel, StoredModel, best_fit, candidates
from sarship.project.unfamiliar import unfamiliar_batch
from sarship.reports.page import write_page
from sarship.reports.scan import scan_page
from sarship.scenes.facts import SceneFacts, file_name
from sarship.scenes.flags import type_mismatch, with_flags
from sarship.scenes.scene import Scene
from sarship.scenes.search import found_in, search
from sarship.scenes.tally import tally
from sarship.settings.file import read_params
from sarship.settings.schema import Scan
from sarship.sources.cache import Cache
from sarship.sources.shards import merge_shards
from sarship.store import read_chips
from sarship.tables.writing import write_table
from sarship.training.record import TrainingRecord, read_seen

log = logging.getLogger(__name__)
UNCLASSIFIED = {
    "predicted": "str",
    "confidence": "float64",
    "unfamiliar": "boolean",
    "predicted_from_image": "str",
}


@dataclass(frozen=True)
class Scanned:
    name: str
    table: pd.DataFrame
    page: str
    warnings: list[str]  # why its statuses or its classes cannot be relied on


def scan(
    scenes: Sequence[Scene], spools: Sequence[Path], uri: str | None, project: Project | None
) -> list[Scanned]:
    """In a project, its settings and register apply, and its earlier scenes tell what is fixed."""
    settings = read_params(project.params).scan if project else Scan()
    register = read_register(project.root) if project else {}
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        models = candidates(uri, project, Path(scratch))
        folders = {scene.name: Path(scratch, file_name(scene.name)) for scene in scenes}
        for scene in {scene.name: scene for scene in scenes}.values():
            search(scene, settings, folders[scene.name])
        matched = match_to_spools(found_in(list(folders.values())), spools)
        earlier = (
            pd.read_parquet(project.detections)
            if project and project.detections.exists()
            else matched[:0]
        )
        table = with_flags(matched, earlier)
        return [
            _finish(folder, table[table["scene"] == name], models, register)
            for name, folder in folders.items()
        ]


def cached_scans(project: Project, folders: list[Path], cache: Cache) -> dict[str, Path]:
    """A page and a table for each scene, made again only when its matches or a champion change."""
    register, detections = read_register(project.root), pd.read_parquet(project.detections)
    entries = {}
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        models = candidates(None, project, Path(scratch))
        versions = [(model.uri, TrainingRecord.read(model.folder).fingerprint) for model in models]
        for folder in folders:
            facts = SceneFacts.read(folder)
            own = detections[detections["scene"] == facts.name]
            key = facts, own.to_csv(index=False), list(own["mmsi"].map(register)), versions
            entries[folder.name] = cache.entry(key, partial(_write, folder, own, models, register))
    return entries


def _write(
    folder: Path,
    detections: pd.DataFrame,
    models: list[StoredModel],
    register: dict[int, str],
    into: Path,
) -> None:
    scanned = _finish(folder, detections, models, register)
    write_page(into / "scan.html", scanned.page)
    if scanned.warnings:
        (into / "warnings.txt").write_text("\n".join(scanned.warnings) + "\n", "utf-8")
    for name in ("detections.csv", "detections.geojson"):
        write_table(scanned.table, into / name)


def _finish(
    folder: Path, detections: pd.DataFrame, models: list[StoredModel], register: dict[int, str]
) -> Scanned:
    name, table = SceneFacts.read(folder).name, detections.reset_index(drop=True)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        store = merge_shards([folder], Path(scratch))
        sizes = with_usable_sizes(
            table[["ais_length_m", "ais_width_m"]].set_axis(["length_m", "width_m"], axis=1)
        )
        chips = store.chips.join(sizes).assign(
            mmsi=table["mmsi"], label=table["ais_type"].fillna("")
        )
        chips = with_register(chips, register)
        warnings = status_reasons(table)
        try:
            model, problems = best_fit(models, chips, store.folder)
            answers = _classify(model, chips[problems == ""], store.folder)
            batch = chips, store.folder, answers["unfamiliar"], read_seen(model.folder)
            warnings += filter(None, [unfamiliar_batch(model.predictor, *batch)])
            notes = [f"Classified with {model}."]
        except NoModel as error:
            answers = pd.DataFrame(index=chips.index, columns=list(UNCLASSIFIED)).astype(
                UNCLASSIFIED
            )
            answers = answers.assign(label=chips["label"], type_mismatch=False, model="")
            notes = [f"Not classified. {error}"]
        table = table.assign(chip_id=table["detection_id"]).join(answers)
        table["type_mismatch"] = table["type_mismatch"].eq(True)
        page = scan_page(folder, table, chips, store.folder, warnings, notes)
    for warning in warnings:
        log.warning("%s: %s", name, warning)
    log.info("%s: %s. %s", name, tally(table), " ".join([*SceneFacts.read(folder).notes, *notes]))
    return Scanned(name, table.drop(columns="pixel_m"), page, warnings)


def _classify(model: StoredModel, chips: pd.DataFrame, store: Path) -> pd.DataFrame:
    prediction = model.predictor.predict(read_chips(store, chips))
    answers, from_image = (
        prediction.table(use_size).set_index(chips.index) for use_size in (True, False)
    )
    label = classes_of(chips, TrainingRecord.read(model.folder).task)
    return answers.assign(
        predicted_from_image=from_image["predicted"],
        label=label.mask(label == "", chips["label"]),
        type_mismatch=type_mismatch(label, from_image),
        model=model.uri,
    ).astype(UNCLASSIFIED)
