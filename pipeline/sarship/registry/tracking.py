"""The connection to MLflow: `MLFLOW_TRACKING_URI`, or else the project's own SQLite file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


@dataclass(frozen=True)
class Registry:
    client: mlflow.MlflowClient
    artifact_root: Path | None  # None leaves the choice to the server

    def experiment(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            location = str(self.artifact_root / name) if self.artifact_root else None
            return self.client.create_experiment(name, location)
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
def connect(project: Project | None) -> Iterator[Registry]:
    uri = previous = os.environ.get("MLFLOW_TRACKING_URI")
    root = project.root.resolve() if project else None
    if not uri:
        if root is None:
            raise SarshipError(
                "There is no registry here. Change into a project, or set MLFLOW_TRACKING_URI."
            )
        uri = f"sqlite:///{root / 'mlflow.db'}"
    served = uri.startswith(("http", "databricks"))
    try:
        mlflow.set_tracking_uri(uri)
        client = open_own_store(root, uri) if root and not previous else mlflow.MlflowClient()
        registry = Registry(client, None if served or not root else root / "mlartifacts")
        yield registry
    except MlflowException as error:
        cause = error.message.partition("\n")[0][:300]
        raise Unavailable(f"MLflow refused or cannot be reached: {cause}") from error
    finally:
        # MLflow exports the address, which would then pass for the user's own choice.
        mlflow.set_tracking_uri(previous)  # type: ignore[arg-type]


def pages(search: Callable[..., Any], **arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(**arguments, page_token=token)
        yield from page
        if not (token := page.token):
            return
