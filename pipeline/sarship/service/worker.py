"""Trains one model on a machine that shares no disk with the project."""

import os
import shutil
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

from filelock import FileLock
from ruamel.yaml import YAML

from sarship.layout import Project
from sarship.places import Place, place
from sarship.project.links import refresh_links
from sarship.project.pipeline import dvc_repo, reproduce
from sarship.settings.file import read_params
from sarship.training.plan import plan_training, training_code_hash
from sarship.training.record import CHECKPOINT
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
    code: str
    remote: str
    dvc: str
    workdir: str  # where to work, on a machine that names no SARSHIP_WORKDIR


def run_job(job: Job) -> dict[str, Any]:
    """Pull the inputs, reproduce the stage, push, and give its entry of dvc.lock."""
    if job["code"] != training_code_hash():
        raise SarshipError(
            "This worker has another sarship than the project. Install the same on both."
        )
    root = Path(os.environ.get("SARSHIP_WORKDIR") or job["workdir"]).expanduser().resolve()
    project, files = Project(root / job["stage"]), place(job["remote"])
    project.root.mkdir(parents=True, exist_ok=True)
    with FileLock(project.root / "job.lock"):
        files.get(job["files"], project.root / "job.zip")
        with zipfile.ZipFile(project.root / "job.zip") as archive:
            archive.extractall(project.root)
        (project.root / ".dvc/config.local").write_text(OWN_DVC_SETTINGS)
        # A worker that was killed here left DVC's note of what it was writing.
        (project.root / ".dvc/tmp/rwlock").unlink(missing_ok=True)
        refresh_links(project)
        with dvc_repo(project, job["dvc"]) as repo:
            repo.pull(job["inputs"], force=True)
        plan = plan_training(project, read_params(project.params), job["task"], job["model"])
        checkpoint = plan.folder / CHECKPOINT
        with _keeping_checkpoint(files, f"checkpoints/{checkpoint.parent.name}", checkpoint):
            reproduce(project, job["stage"], alone=True)
            with dvc_repo(project, job["dvc"]) as repo:
                repo.push([job["stage"]])
                repo.gc(workspace=True, force=True)
        shutil.rmtree(project.root / ".dvc/cache/runs", ignore_errors=True)
        return dict(YAML(typ="safe").load(project.root / "dvc.lock")["stages"][job["stage"]])


@contextmanager
def _keeping_checkpoint(files: Place, name: str, checkpoint: Path) -> Iterator[None]:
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
