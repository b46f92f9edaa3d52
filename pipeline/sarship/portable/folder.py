"""Exports a registered version as one folder, and imports such a folder as a first champion."""

import logging
import re
import shutil
import tempfile
from pathlib import Path

from sarship.files.atomic import replacing
from sarship.git import commit, commit_edits
from sarship.layout import MODEL_FILES, Project, registered_name
from sarship.promotion.listing import REVIEW, find_version, save_review
from sarship.promotion.promote import MAX_DESCRIPTION_LETTERS
from sarship.registry.history import Event, History
from sarship.registry.runs import ensure_version, import_run
from sarship.registry.tracking import CHAMPION, Registry
from sarship.settings.file import read_params, update_params
from sarship.settings.schema import NAME
from sarship.training.record import TrainingRecord, read_seen
from sarship_models.errors import SarshipError
from sarship_models.manifest import Manifest
from sarship_models.predictor import Predictor

log = logging.getLogger(__name__)
CARD, ONNX = "card.md", "model.onnx"
# These name the exporting project's own folders and runs.
LOCAL_KEYS = ("artifact_path", "run_id", "model_id")


def export_version(registry: Registry, name: str, number: int | None, to: Path, onnx: bool) -> int:
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise SarshipError(f"{to} exists. Name a new folder.")
    if number is None and CHAMPION not in registry.aliases(name):
        raise SarshipError(f"{name} has no champion. Name a --version.")
    version = find_version(registry, name, number)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch, replacing(to) as folder:
        source = registry.fetch(name, int(version.version), Path(scratch))
        shutil.copytree(
            source, folder, ignore=shutil.ignore_patterns("__pycache__", "registered_model_meta")
        )
        _forget_origin(folder / "MLmodel")
        (folder / CARD).write_text(version.description or "", "utf-8")
        if "verdict" in version.tags:
            save_review(registry, version, folder / REVIEW)
        if onnx:
            from sarship.portable.onnx_graph import write_onnx

            try:
                write_onnx(folder / MODEL_FILES, folder / ONNX)
            except SarshipError as error:
                log.warning("The folder has no %s. %s", ONNX, error)
    return int(version.version)


def _forget_origin(file: Path) -> None:
    from ruamel.yaml import YAML

    fields = YAML().load(file)
    YAML().dump({key: value for key, value in fields.items() if key not in LOCAL_KEYS}, file)


def import_folder(
    registry: Registry, project: Project, folder: Path, task: str | None, by: str
) -> tuple[str, int]:
    """Gives the registered name and version."""
    manifest = Manifest.read(files := folder / MODEL_FILES)
    manifest.refuse_untrusted_code(folder)
    Predictor.load(files), read_seen(files)  # a damaged copy must not become the champion
    record, tasks = TrainingRecord.read(files), read_params(project.params).tasks
    task = task or record.task_name
    if not re.fullmatch(NAME, task):
        raise SarshipError(
            f"{task!r} is no name for a task. Use lower-case letters, digits, - and _."
        )
    name = registered_name(task, manifest.simulated)
    history = History(registry, name)
    history.apply_pending()
    if champion := registry.aliases(name).get(CHAMPION):
        raise SarshipError(
            f"{name} has a champion already, version {champion}, which only the gate replaces. "
            "Import under another --task, or name the folder with --model."
        )
    if (own := tasks.get(task)) and (own.sensor, own.radiometry) != (
        manifest.sensor,
        record.task.radiometry,
    ):
        raise SarshipError(
            f"The model reads {manifest.sensor} chips that are {record.task.radiometry}, and the "
            f"task {task} has others. Import it under another --task."
        )
    if not own:
        commit_edits(project)
        settings = record.task.model_dump(exclude_defaults=True, exclude={"sources"})
        update_params(project.params, {"tasks": {task: settings}})
        commit(project, f"Add the task of an imported model, {task}", "params.yaml")
    run = import_run(registry, name, files, record)
    version = ensure_version(registry, name, run)
    reason = f"Imported from {folder.resolve().name}. This project's gate has not judged it."
    card = (folder / CARD).read_text("utf-8") if (folder / CARD).is_file() else ""
    registry.client.update_model_version(
        name, str(version), f"{reason}\n\n{card}"[:MAX_DESCRIPTION_LETTERS]
    )
    history.append(
        Event(action="approved", version=version, champion_before=None, reason=reason, by=by)
    )
    return name, version
