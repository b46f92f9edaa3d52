"""Brings a project that an earlier sarship made up to date."""

import difflib
import logging
import re

from filelock import FileLock, Timeout

from sarship.files.atomic import remove, write_text
from sarship.layout import Project
from sarship.project.templates import MANAGED, is_unedited, read_copy, revision, template_text
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


def upgrade(project: Project, replace_edited: bool = False) -> None:
    """Replaces unedited copies of dvc.yaml and the DAGs, and shows how edited ones fall behind.

    An outdated dvc.yaml is an error, since DVC would call outdated results up to date.
    """
    _move_out_of_cache(project)
    outdated = _update_copies(project, replace_edited)
    for name in outdated.keys() - {"dvc.yaml"}:
        log.warning("%s", outdated[name])
    if "dvc.yaml" in outdated:
        raise SarshipError(outdated["dvc.yaml"])
    remove(project.root / ".code")


def _update_copies(project: Project, replace_edited: bool = False) -> dict[str, str]:
    """Gives a message for each copy that is left outdated."""
    outdated = {}
    for name in MANAGED:
        if not (path := project.root / name).is_file():
            continue  # a team may do without a DAG
        own, new = read_copy(path), template_text(name)
        if revision(own) > revision(new):
            outdated[name] = f"{name} was written by a newer sarship. Upgrade sarship."
        elif own != new and (is_unedited(own) or replace_edited):
            write_text(path, new)
            log.info("Upgraded %s.", name)
        elif revision(own) < revision(new):
            outdated[name] = _difference(name, own, new)
    return outdated


def _difference(name: str, own: str, new: str) -> str:
    lines = difflib.unified_diff(
        own.splitlines(), new.splitlines(), f"{name} (yours)", f"{name} (new)", lineterm=""
    )
    return "\n".join(
        [
            *lines,
            f"{name} is from an earlier sarship, and was edited, so it is left as it is. The "
            "difference is above. Make those changes, with the line `# sarship template "
            f"{revision(new)}`. Or run `sarship upgrade --replace`, and make your edits again.",
        ]
    )


def upgrade_dag_file(project: Project, name: str) -> None:
    """For a DAG file of the first release, as Airflow reads it. An edited one cannot run."""
    message = _update_copies(project).get(name)
    if message or name not in MANAGED:
        raise SarshipError(message or f"{name} must import `sarship.dags`. See docs/operate.md.")


def finish_run_of_first_release(project: Project) -> None:
    """Lets a bare `dvc repro` that started from 0.1.0's dvc.yaml run to its end.

    That graph depends on source files, through links in .code/. Empty files take their place
    until the next run, which has today's graph.
    """
    if not (links := [path for path in project.root.glob(".code/*") if path.is_symlink()]):
        return
    sources = re.findall(r"- (\.code/\S+)", read_copy(project.root / "dvc.yaml"))
    if not sources:
        return
    if message := _update_copies(project).get("dvc.yaml"):
        raise SarshipError(message)
    for link in links:
        link.unlink()
    for source in sorted(set(sources), reverse=True):
        if not (path := project.root / source).exists():
            write_text(path, "")


def _move_out_of_cache(project: Project) -> None:
    """Version 0.1.0 kept Airflow's database and studies' results in .sarship/."""
    for result in project.state.glob("studies/*/result.json"):
        project.study_results.mkdir(exist_ok=True)
        result.replace(project.study_results / f"{result.parent.name}.json")
    if (old := project.state / "airflow").is_dir() and not project.airflow.exists():
        try:
            with FileLock(old / "up.lock", blocking=False):
                (old / ".gitignore").write_text("*\n")
                old.rename(project.airflow)
        except Timeout:
            return  # it is in use, and the next `sarship up` moves it
