"""Chooses the model for some chips: a named one, or the champion that fits them."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sarship.files.cache import Cache, file_stamp
from sarship.layout import MODEL_FILES, Project, registered_name
from sarship.settings.file import read_params
from sarship.store.chips import read_chips
from sarship_models.errors import SarshipError
from sarship_models.export import Export
from sarship_models.manifest import FILE, Manifest

if TYPE_CHECKING:
    from sarship_models.predictor import Predictor


class NoModel(SarshipError):
    """There is no model for these chips."""


@dataclass(frozen=True)
class StoredModel:
    uri: str
    folder: Path

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.folder)

    @cached_property
    def predictor(self) -> "Predictor":
        from sarship_models.predictor import Predictor

        return Predictor.load(self.folder)

    def __str__(self) -> str:
        return f"{self.uri}, trained on simulated data" if self.manifest.simulated else self.uri

    def problems(self, chips: pd.DataFrame, store: Path) -> pd.Series:
        """For each chip, why this model cannot classify it, or ""."""
        problems, readable = chips["remedy"].copy(), chips[chips["problem"] == ""]
        problems[readable.index] = [
            f"The chip is from {sensor}, and the model reads {self.manifest.sensor}."
            if sensor != self.manifest.sensor
            else self.manifest.refusal(chip) or ""
            for sensor, chip in zip(readable["sensor"], read_chips(store, readable), strict=True)
        ]
        return problems


def candidates(uri: str | None, project: Project | None, scratch: Path) -> list[StoredModel]:
    """The named model, or else every champion, in the order of the tasks."""
    if uri:
        return [_named(uri, project, scratch)]
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return list(_champions(project, scratch))
    if project and (project.root / "mlflow.db").exists():
        return _cached_champions(project, scratch)
    return []


def best_fit(
    models: list[StoredModel], chips: pd.DataFrame, store: Path
) -> tuple[StoredModel, pd.Series]:
    """The first model that takes the most chips. A simulated one comes after any real one."""
    if not models:
        raise NoModel(
            "No task has a champion here. Run `sarship run` in a project, or name a --model."
        )
    fits = [(model, model.problems(chips, store)) for model in models]
    model, problems = max(
        fits, key=lambda fit: ((fit[1] == "").sum(), not fit[0].manifest.simulated)
    )
    if len(chips) and (problems != "").all():
        first = chips.index[chips["problem"] == ""][0]
        causes = [f"{each.uri}: {own[first]}" for each, own in fits]
        raise NoModel("\n".join([f"No model fits {chips.at[first, 'file']}.", *causes]))
    return model, problems


def _named(uri: str, project: Project | None, scratch: Path) -> StoredModel:
    folder = Path(uri)
    if not folder.is_dir():
        if ":" not in uri:
            raise SarshipError(
                f"{uri} is no folder. Name one, or a URI such as models:/sentinel1@champion."
            )
        from sarship.registry.tracking import connect

        with connect(project) as registry:
            folder = registry.fetch_uri(uri, scratch)
    model = StoredModel(
        uri, folder.resolve() if (folder / FILE).is_file() else folder.resolve() / MODEL_FILES
    )
    is_own = uri.startswith("models:/") or (
        project and model.folder.is_relative_to(project.root / "outputs")
    )
    if not is_own and not Export.read(model.folder):  # an export runs without the network's code
        model.manifest.refuse_untrusted_code(folder)
    return model


def _cached_champions(project: Project, scratch: Path) -> list[StoredModel]:
    """Loading MLflow doubles a small `predict`'s time, so ask only when its database changes."""
    files = (project.root / name for name in ("mlflow.db", "mlflow.db-wal"))
    stamps = [file_stamp(file) for file in files if file.exists()]
    key = project.root.resolve(), list(read_params(project.params).tasks), stamps

    def write(folder: Path) -> None:
        found = [(model.uri, str(model.folder)) for model in _champions(project, scratch)]
        (folder / "champions.json").write_text(json.dumps(found))

    cache = Cache(project.state / "champions", "promote")
    with suppress(OSError, ValueError):  # the project is read-only, or another call is writing
        found = json.loads((cache.entry(key, write) / "champions.json").read_bytes())
        cache.prune()
        if all(Path(folder).is_dir() for _, folder in found):
            return [StoredModel(uri, Path(folder)) for uri, folder in found]
    return list(_champions(project, scratch))


def _champions(project: Project | None, scratch: Path) -> Iterator[StoredModel]:
    from sarship.registry.tracking import CHAMPION, connect

    with connect(project) as registry:
        tasks = (project and read_params(project.params).tasks) or registry.names()
        for name in [
            registered_name(task, simulated) for task in tasks for simulated in (False, True)
        ]:
            if version := registry.aliases(name).get(CHAMPION):
                folder = registry.fetch(name, version, scratch, MODEL_FILES)
                yield StoredModel(f"models:/{name}/{version}", folder)
