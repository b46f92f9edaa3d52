"""Trains one model on a machine that shares no disk with the project."""

import os
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

from filelock import FileLock
from ruamel.yaml import YAML

from sarship.files.atomic import remove
from sarship.files.storage import Storage
from sarship.layout import Project
from sarship.pipeline.runner import dvc_repo, reproduce
from sarship.settings.file import read_params
from sarship.training.plan import plan_training
from sarship.versions import STAGE_VERSIONS
from sarship_models.errors import SarshipError, Unavailable

SECONDS_BETWEEN_LOOKS = 2
# The project's settings, or this machine's, may name a shared cache, which `gc` would empty.
OWN_DVC_SETTINGS = "[core]\nno_scm = true\n[cache]\ndir = cache\n"


class Job(TypedDict):
    stage: str
    inputs: list[str]
    files: str  # a zip of the project's files, on the remote
    task: str
    model: str
    version: str
    remote: str
    dvc: str
    workdir: str  # where to work, on a machine that names no SARSHIP_WORKDIR


def training_version() -> str:
    return f"{version('sarship')}, training version {STAGE_VERSIONS['train']}"


def run_job(job: Job) -> dict[str, Any]:
    """Pull the inputs, reproduce the stage, push, and give its entry of dvc.lock."""
    if job.get("version") != training_version():
        raise SarshipError(
            f"This worker has another sarship ({training_version()}) than the project "
            f"({job.get('version')}). Install the same on both."
        )
    root = Path(os.environ.get("SARSHIP_WORKDIR") or job["workdir"]).expanduser().resolve()
    project, files = Project(root / job["stage"]), Storage(job["remote"])
    project.root.mkdir(parents=True, exist_ok=True)
    with FileLock(project.root / "job.lock"):
        files.get(job["files"], project.root / "job.zip")
        with zipfile.ZipFile(project.root / "job.zip") as archive:
            archive.extractall(project.root)
        (project.root / ".dvc/config.local").write_text(OWN_DVC_SETTINGS)
        # A worker that was killed here left DVC's note of what it was writing.
        (project.root / ".dvc/tmp/rwlock").unlink(missing_ok=True)
        with dvc_repo(project, job["dvc"]) as repo:
            repo.pull(job["inputs"], force=True)
        plan = plan_training(project, read_params(project.params), job["task"], job["model"])
        checkpoint = plan.checkpoint
        with _keeping_checkpoint(files, f"checkpoints/{checkpoint.parent.name}", checkpoint):
            reproduce(project, job["stage"], alone=True)
            with dvc_repo(project, job["dvc"]) as repo:
                repo.push([job["stage"]])
                repo.gc(workspace=True, force=True)
                remove(Path(repo.stage_cache.cache_dir))
        return dict(YAML(typ="safe").load(project.root / "dvc.lock")["stages"][job["stage"]])


@contextmanager
def _keeping_checkpoint(files: Storage, name: str, checkpoint: Path) -> Iterator[None]:
    """Keeps a copy on the remote until the job is done, so that any worker can go on from it."""
    if name in files.list(name):
        files.get(name, checkpoint)
    done = threading.Event()

    def upload_each_new_one() -> None:
        sent = None
        while not done.wait(SECONDS_BETWEEN_LOOKS):
            with suppress(FileNotFoundError, Unavailable):
                if (written := checkpoint.stat().st_mtime_ns) != sent:
                    files.put(checkpoint, name)
                    sent = written

    uploader = threading.Thread(target=upload_each_new_one, daemon=True)
    uploader.start()
    try:
        yield
    finally:
        done.set()
        uploader.join()
    files.delete(name)
