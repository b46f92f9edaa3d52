"""Runs dvc.yaml's stages, after making the project ready for them."""

import json
import logging
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from typing import Any

from dvc.exceptions import DvcException, ReproductionError
from dvc.lock import LockError
from dvc.repo import Repo
from dvc.stage.exceptions import StageCmdFailedError
from filelock import FileLock, Timeout

from sarship.layout import Project
from sarship.places import address_in
from sarship.project.links import refresh_links, refuse_linked_data
from sarship.project.pinned_data import restore_or_report
from sarship.project.upgrade import move_out_of_cache
from sarship.settings.file import read_params, update_params
from sarship.settings.schema import Params
from sarship.snapshot import commit, commit_edits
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


def prepare(project: Project) -> str:
    """Check the settings, link the code, pin data/, and write in the tasks if there are none.

    The result says which pinned files are gone, if any are.
    """
    params = read_params(project.params)
    refresh_links(project)
    move_out_of_cache(project)
    project.imported_split("any").parent.mkdir(exist_ok=True)
    commit_edits(project)
    vanished = check_data(project)
    pin_data(project, "Pin data/", vanished)
    if not params.tasks:
        _write_tasks(project, params)
    return vanished


def check_data(project: Project) -> str:
    """Call this before adding to data/ or pinning it."""
    project.state.mkdir(exist_ok=True)
    if project.data.is_symlink() and not project.data.exists():
        raise SarshipError(
            f"{project.data} links to {project.data.readlink()}, which is not there."
        )
    project.data.mkdir(exist_ok=True)
    remote = address_in("SARSHIP_REMOTE", project)
    with dvc_repo(project, remote and f"{remote}/dvc") as repo:
        if vanished := restore_or_report(project, repo):
            log.warning("%s", vanished)
    return vanished


def pin_data(project: Project, subject: str, vanished: str = "") -> None:
    """Committed at once: checking out the older pin would delete the newer raw files."""
    reproduce(project, "data.dvc")
    commit(project, f"{subject}\n\n{vanished}", "data.dvc")


def _write_tasks(project: Project, params: Params) -> None:
    from sarship.dataset.match import validated_chips
    from sarship.dataset.tasks import supported_tasks
    from sarship.quality.verdict import QualityVerdict
    from sarship.reports.stops import reporting_stops

    reproduce(project, "validate")
    with reporting_stops(project):
        QualityVerdict.read(project.quality).enforce()
    chips, kept = validated_chips(project)
    tasks = supported_tasks(chips[kept], params)
    update_params(project.params, {"tasks": tasks})
    commit(project, "Write in the tasks that data/ supports", "params.yaml")
    log.info("Wrote the tasks that data/ supports into params.yaml: %s.", ", ".join(tasks))


def reproduce(project: Project, *targets: str, alone: bool = False) -> None:
    """`dvc repro`, which also pins data/ in data.dvc. `alone` leaves out what comes before."""
    project.state.mkdir(exist_ok=True)
    project.failure.unlink(missing_ok=True)
    refuse_linked_data(project)
    with dvc_repo(project) as repo, _leaving_no_stage_running():
        repo.reproduce(list(targets) or None, single_item=alone)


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
