"""Runs dvc.yaml's stages through DVC."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException, ReproductionError
from dvc.lock import LockError
from dvc.repo import Repo
from dvc.repo.reproduce import plan_repro
from dvc.stage.exceptions import StageCmdFailedError
from filelock import FileLock, Timeout

from sarship.layout import Project
from sarship.pipeline.pinned_data import refuse_linked_data
from sarship.settings.file import read_params
from sarship.settings.selection import Selection
from sarship_models.errors import SarshipError, Unavailable

log = logging.getLogger(__name__)


class StageFailed(SarshipError):
    """A stage failed, and has printed why. `kind` names the class of its error."""

    def __init__(self, summary: str, kind: str, message: str) -> None:
        super().__init__(summary)
        self.kind, self.message = kind, message


def project_lock(project: Project) -> FileLock:
    """Two DVC commands in one checkout collide, so whoever runs one waits for this first."""
    project.state.mkdir(exist_ok=True)
    return FileLock(project.state / "project.lock", is_singleton=True)


def is_free(project: Project) -> bool:
    try:
        with project_lock(project).acquire(blocking=False):
            return True
    except Timeout:
        return False


def reproduce(project: Project, *targets: str, alone: bool = False) -> None:
    """`dvc repro`, which also pins data/ in data.dvc. `alone` leaves out what comes before."""
    project.state.mkdir(exist_ok=True)
    project.failure.unlink(missing_ok=True)
    refuse_linked_data(project)
    _put_sarship_on_the_path()
    with dvc_repo(project) as repo, _leaving_no_stage_running():
        repo.reproduce(list(targets) or None, single_item=alone)


def _put_sarship_on_the_path() -> None:
    """The stages must run this sarship, even where its environment is not activated."""
    own, path = str(Path(sys.executable).parent), os.environ.get("PATH", "")
    if path.partition(os.pathsep)[0] != own:
        os.environ["PATH"] = own + os.pathsep + path


@contextmanager
def _leaving_no_stage_running() -> Iterator[None]:
    """When a task times out, neither DVC nor Airflow ends its stage, and a retry would join it."""
    import psutil

    earlier = set(psutil.Process().children(recursive=True))
    try:
        yield
    except BaseException:
        for process in set(psutil.Process().children(recursive=True)) - earlier:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        raise


def reproduce_selected(project: Project, selection: Selection) -> None:
    """The stages of dvc.yaml in DVC's own order, less those that are not asked for."""
    left_out = selection.left_out(read_params(project.params))
    with dvc_repo(project) as repo:
        stages = [each for each in repo.index.stages if not each.is_data_source]
        kinds = {each: each.addressing.partition("@")[0] for each in stages}
        if not (
            last := [
                each for each in stages if selection.until in (None, kinds[each], each.addressing)
            ]
        ):
            known = ", ".join(dict.fromkeys(kinds.values()))
            raise SarshipError(f"dvc.yaml has no stage {selection.until!r}. It has {known}.")
        steps = [each.addressing for each in plan_repro(repo.index.graph, last)]
    with selection.passed_on():
        reproduce(project, *(step for step in steps if step not in left_out), alone=True)


def stage_names(project: Project) -> list[str]:
    """Every stage, with matrix stages under their full names, such as `train@sentinel1-dpss`."""
    with dvc_repo(project) as repo:
        return [stage.addressing for stage in repo.index.stages]


@contextmanager
def dvc_repo(project: Project, remote: str | None = None) -> Iterator[Any]:
    logging.getLogger("dvc").setLevel(logging.ERROR)
    config = (
        {"core": {"remote": "sarship"}, "remote": {"sarship": {"url": remote}}} if remote else {}
    )
    try:
        with chdir(project.root), Repo(".", config=config) as repo:
            yield repo
    except LockError as error:
        raise Unavailable("Another run is using this project. Wait for it to end.") from error
    except DvcException as error:
        cause = error.__cause__ if isinstance(error, ReproductionError) else error
        if isinstance(cause, StageCmdFailedError):
            # With no word from the stage, it crashed or was killed.
            said = project.failure.read_text() if project.failure.exists() else ""
            kind, message = json.loads(said) if said else (Unavailable.__name__, str(cause))
            raise StageFailed(f"Stopped: {error}, for the reason above.", kind, message) from error
        raise Unavailable(f"DVC: {error}" + (f": {cause}" if cause is not error else "")) from error
