"""The connection to MLflow: `MLFLOW_TRACKING_URI`, or else the project's own SQLite file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import mlflow
from filelock import FileLock
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from sarship.layout import Project
from sarship.registry.own_store import open_own_store
from sarship_models.errors import SarshipError, Unavailable

CHAMPION = "champion"
CHALLENGER = "challenger"
REMOVED = "files_removed"  # the tag of a run or version whose weights were cleaned up


@dataclass(frozen=True)
class Registry:
    client: mlflow.MlflowClient
    artifact_root: Path | None  # None leaves the choice to the server
    project_root: Path | None

    def other_owner(self, location: str) -> Path | None:
        """The project that holds this place on disk, if that is another one."""
        place = Path(unquote(urlparse(location).path) if location.startswith("file:") else location)
        owner = Project.around(place) if place.is_absolute() and self.project_root else None
        return owner.root if owner and owner.root != self.project_root else None

    def experiment(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            location = str(self.artifact_root / name) if self.artifact_root else None
            return self.client.create_experiment(name, location)
        if owner := self.other_owner(found.artifact_location):
            raise _foreign(f"The MLflow experiment {name} keeps its files in", owner)
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def finished_run(self, experiment: str, condition: str) -> Run | None:
        """One that a kill left half written is deleted."""
        for run in self.client.search_runs([experiment], condition):
            if run.info.status == "FINISHED":
                return run
            self.client.delete_run(run.info.run_id)
        return None

    def names(self) -> list[str]:
        found = pages(self.client.search_registered_models, filter_string="tags.sarship = 'true'")
        return sorted(model.name for model in found)

    def aliases(self, name: str) -> dict[str, int]:
        found = self.client.search_registered_models(f"name = '{name}'")
        aliases = self.client.get_registered_model(name).aliases if found else {}
        return {alias: int(version) for alias, version in aliases.items()}

    def versions(self, name: str, condition: str = "") -> list[ModelVersion]:
        query = f"name = '{name}'" + (f" and {condition}" if condition else "")
        found = pages(self.client.search_model_versions, filter_string=query)
        return sorted(found, key=lambda version: int(version.version))

    def fetch(self, name: str, version: int, scratch: Path, part: str = "") -> Path:
        """A version's MLflow model, or a part of it. What is on this disk is not copied."""
        location = self.client.get_model_version_download_uri(name, str(version))
        uri = f"{location}/{part}".rstrip("/")
        if Path(uri).exists():
            return Path(uri)
        try:
            into = str(scratch / f"{name}-{version}")
            return Path(mlflow.artifacts.download_artifacts(uri, dst_path=into))
        except (OSError, MlflowException) as error:
            raise Unavailable(
                f"The files of {name} version {version} cannot be fetched from {location}. "
                "Restore them, or check the artifact store and its credentials."
            ) from error

    def fetch_uri(self, uri: str, scratch: Path) -> Path:
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(scratch)))


def registry_lock(project: Project) -> FileLock:
    project.state.mkdir(exist_ok=True)
    return FileLock(project.state / "registry.lock")


@contextmanager
def connect(project: Project | None, writing: bool = False) -> Iterator[Registry]:
    project = project and project.home
    uri = previous = os.environ.get("MLFLOW_TRACKING_URI")
    root = project.root.resolve() if project else None
    # However a project's own store is named, it must follow that project when it is copied.
    owner = _owner_of_store(uri) if uri else root
    if owner:
        uri = f"sqlite:///{owner / 'mlflow.db'}"
    if not uri:
        raise SarshipError(
            "There is no registry here. Change into a project, or set MLFLOW_TRACKING_URI."
        )
    if writing and root and owner and owner != root:
        raise _foreign("MLFLOW_TRACKING_URI names the store of", owner)
    served = uri.startswith(("http", "databricks"))
    if project:
        _keep_to_one_store(project, is_named=bool(previous), is_used=served and writing)
    try:
        mlflow.set_tracking_uri(uri)
        client = open_own_store(owner) if owner else mlflow.MlflowClient()
        yield Registry(client, None if served or not root else root / "mlartifacts", root)
    except MlflowException as error:
        cause = error.message.partition("\n")[0][:300]
        raise Unavailable(f"MLflow refused or cannot be reached: {cause}") from error
    finally:
        # MLflow exports the address, which would then pass for the user's own choice.
        mlflow.set_tracking_uri(previous)  # type: ignore[arg-type]


def _keep_to_one_store(project: Project, is_named: bool, is_used: bool) -> None:
    """A forgotten variable would start a second registry, with another champion."""
    mark = project.state / "uses-tracking-server"
    if is_used:
        project.state.mkdir(exist_ok=True)
        mark.touch()
    elif not is_named and mark.exists() and not (project.root / "mlflow.db").exists():
        raise SarshipError(
            "This project's models are on a tracking server. Set MLFLOW_TRACKING_URI to its "
            "address, or to sqlite:///mlflow.db to start a registry of the project's own."
        )


def _owner_of_store(uri: str) -> Path | None:
    if not uri.startswith("sqlite:///"):
        return None
    file = Path(uri.removeprefix("sqlite:///").partition("?")[0]).absolute()
    owner = Project.around(file.parent)
    return (
        owner.root
        if owner and owner.root / "mlflow.db" == file.parent.resolve() / file.name
        else None
    )


def _foreign(what: str, owner: Path) -> SarshipError:
    return SarshipError(
        f"{what} another project, {owner}, which this one must not change. "
        "Unset MLFLOW_TRACKING_URI, or name a tracking server that stores the files itself."
    )


def pages(search: Callable[..., Any], **arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(**arguments, page_token=token)
        yield from page
        if not (token := page.token):
            return
