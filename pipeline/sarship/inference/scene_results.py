"""A searched and matched scene's results: its classes, its tables and its page."""

import logging
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from sarship.ais.association import status_reasons
from sarship.dataset.identity import with_usable_sizes
from sarship.dataset.labels import classes_of
from sarship.dataset.vessels import with_register
from sarship.files.atomic import write_text
from sarship.files.cache import Cache
from sarship.hashing import files_hash
from sarship.inference.model_choice import NoModel, StoredModel, best_fit
from sarship.inference.unfamiliar import unfamiliar_batch
from sarship.reports.scan import scan_page
from sarship.scenes.dark_ships import surest_first
from sarship.scenes.facts import SceneFacts, file_name
from sarship.scenes.flags import type_mismatch
from sarship.scenes.tally import tally
from sarship.store.chips import read_chips
from sarship.store.shards import merge_shards
from sarship.tables.writing import write_table
from sarship.training.record import TrainingRecord, read_seen

log = logging.getLogger(__name__)
UNCLASSIFIED = {
    "predicted": "str",
    "confidence": "float64",
    "unfamiliar": "boolean",
    "predicted_from_image": "str",
}


def cached_results(
    scenes: list[Path],
    detections: pd.DataFrame,
    models: list[StoredModel],
    register: dict[int, str],
    cache: Cache,
) -> dict[str, Path]:
    """A folder for each scene, made again only when its matches or a model change."""
    versions = [(model.uri, TrainingRecord.read(model.folder).fingerprint) for model in models]
    by_scene, entries = dict(iter(detections.groupby("scene"))), {}
    for scene in scenes:
        facts = SceneFacts.read(scene)
        own = by_scene.get(facts.name, detections[:0])
        types = list(own["mmsi"].map(register))
        pixels = files_hash([scene / "chips", scene / "overview.jpg"])
        key = facts, pixels, own.to_csv(index=False), types, versions
        entries[file_name(facts.name)] = cache.entry(
            key, partial(_write, scene, own, models, register)
        )
    return entries


def _write(
    folder: Path,
    detections: pd.DataFrame,
    models: list[StoredModel],
    register: dict[int, str],
    into: Path,
) -> None:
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
    write_text(into / "scan.html", page)
    if warnings:
        write_text(into / "warnings.txt", "\n".join(warnings) + "\n")
    for suffix in ("csv", "geojson", "parquet"):
        write_table(surest_first(table).drop(columns="pixel_m"), into / f"detections.{suffix}")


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
