"""Makes a project ready for its stages: upgraded, with its data pinned and its tasks written."""

import logging
from importlib.metadata import version

from sarship.files.storage import address_in
from sarship.git import commit, commit_edits
from sarship.layout import Project
from sarship.pipeline.pinned_data import restore_or_report
from sarship.pipeline.runner import dvc_repo, reproduce
from sarship.project.templates import MANAGED
from sarship.project.upgrade import upgrade
from sarship.settings.file import read_params, update_params
from sarship.settings.schema import Params
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


def prepare(project: Project) -> str:
    """Check the settings, upgrade the project, pin data/, and write in the tasks if there are none.

    The result says which pinned files are gone, if any are.
    """
    params = read_params(project.params)
    project.imported_split("any").parent.mkdir(exist_ok=True)
    upgrade_and_commit(project)
    vanished = check_data(project)
    pin_data(project, "Pin data/", vanished)
    if not params.tasks:
        _write_tasks(project, params)
    return vanished


def upgrade_and_commit(project: Project, replace_edited: bool = False) -> None:
    """A person's edits are committed first, so that git keeps any that are replaced."""
    commit_edits(project)
    upgrade(project, replace_edited)
    commit(project, f"Upgrade the project to sarship {version('sarship')}", *MANAGED)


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
