"""Runs dvc.yaml's stages, after making the project ready for them."""

import logging
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

from dvc.exceptions import DvcException, ReproductionError
from dvc.lock import LockError
from dvc.repo import Repo
from dvc.stage.exceptions import StageCmdFailedError

from sarship.layout import Project
from sarship.project.links import refresh_links
from sarship.settings.file import read_params, update_params
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


def prepare(project: Project) -> None:
    """Check the settings, link the code, and write in the tasks if there are none."""
    params = read_params(project.params)
    refresh_links(project)
    project.data.mkdir(exist_ok=True)
    project.imported_split("any").parent.mkdir(exist_ok=True)
    if params.tasks:
        return
    from sarship.dataset.match import validated_chips
    from sarship.dataset.tasks import supported_tasks
    from sarship.quality.verdict import QualityVerdict
    from sarship.reports.data_quality import reporting_stops

    reproduce(project, "validate")
    with reporting_stops(project):
        QualityVerdict.read(project.quality).enforce()
    chips, kept = validated_chips(project)
    tasks = supported_tasks(chips[kept], params)
    update_params(project.params, {"tasks": tasks})
    log.info("Wrote the tasks that data/ supports into params.yaml: %s.", ", ".join(tasks))


def reproduce(project: Project, *targets: str, alone: bool = False) -> None:
    """`dvc repro`, which also pins data/ in data.dvc. `alone` leaves out what comes before."""
    with _repo(project) as repo:
        repo.reproduce(list(targets) or None, single_item=alone)


def stage_names(project: Project) -> list[str]:
    """Every stage, with matrix stages under their full names, such as `train@sentinel1-dpss`."""
    with _repo(project) as repo:
        return [stage.addressing for stage in repo.index.stages]


@contextmanager
def _repo(project: Project) -> Iterator[Any]:
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with chdir(project.root), Repo(".") as repo:
            yield repo
    except LockError as error:
        raise SarshipError("Another run is using this project. Wait for it to end.") from error
    except DvcException as error:
        cause = error.__cause__ if isinstance(error, ReproductionError) else error
        if isinstance(cause, StageCmdFailedError):
            raise SarshipError(f"Stopped: {error}, for the reason above.") from error
        raise SarshipError(
            f"DVC: {error}" + (f": {cause}" if cause is not error else "")
        ) from error
