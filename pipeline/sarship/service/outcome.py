"""How a nightly run ended: one line, and links to its reports and MLflow runs."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import urlsplit

from sarship.git import commit
from sarship.layout import Project
from sarship.promotion.listing import find_version
from sarship.promotion.status import TaskStatus, read_statuses
from sarship.registry.history import VERDICTS, History
from sarship.registry.tracking import connect
from sarship.reports.index import NIGHTLY_SUBJECT, write_index
from sarship.settings.file import read_params

MAX_LINE_LETTERS = 300
MAX_NOTE_LETTERS = 1000  # Airflow's column


@dataclass(frozen=True)
class Outcome:
    line: str
    links: dict[str, str] = field(default_factory=dict)

    def as_note(self) -> str:
        """In Markdown, with as many links as fit. The line is code, so that it stays text."""
        note = f"`{self.line.replace('`', '')}`\n"
        for title, address in self.links.items():
            entry = f"[{title}]({address})" if "://" in address else f"{title}: `{address}`"
            if len(note) + len(entry) + 3 <= MAX_NOTE_LETTERS:
                note += f"\n- {entry}"
        return note


def outcome_of_run(project: Project, started: datetime) -> Outcome:
    """From the registry's history, so that a task that is retried says the same."""
    statuses, parts, links = read_statuses(project), [], {}
    with connect(project) as registry:
        for task in read_params(project.params).tasks:
            if not (status := statuses.get(task)):
                parts.append(f"{task} skipped, with too few labels")
                continue
            events = History(registry, status.name).events()
            is_judged = any(e.action in VERDICTS and e.time >= started for e in events)
            parts.append(f"{task} {_verdict(status, is_judged)}")
            if is_judged:
                version = find_version(registry, status.name, status.version)
                run = registry.client.get_run(str(version.run_id)).info
                links[f"{task} review"] = _report(project, project.review(task).name)
                links[f"{task} MLflow run"] = _mlflow_run(run.experiment_id, run.run_id)
    reports = {"scenes": project.index.name, "data quality": project.data_quality.name}
    links = {title: _report(project, name) for title, name in reports.items()} | links
    return Outcome(_one_line("; ".join(parts)), links)


def outcome_of_failure(project: Project, is_quality_stop: bool, task: str, cause: str) -> Outcome:
    if is_quality_stop:
        links = {"data quality": _report(project, project.data_quality.name)}
        return Outcome(_one_line(f"stopped for data quality: {cause}"), links)
    return Outcome(_one_line(f"failed in {task}: {cause}"))


def record_outcome(project: Project, outcome: Outcome, *files: str) -> None:
    """As a commit, even if nothing changed, and on the index page."""
    subject = f"{NIGHTLY_SUBJECT}{datetime.now(UTC):%Y-%m-%d}: {outcome.line}"
    body = "\n".join(f"{title}: {address}" for title, address in outcome.links.items())
    commit(project, f"{subject}\n\n{body}", *files, always=True)
    write_index(project)


def _verdict(status: TaskStatus, is_judged: bool) -> str:
    stays = f"version {status.champion} stays" if status.champion else "there is no champion"
    if not is_judged:
        return f"skipped, with nothing new to judge, and {stays}"
    verdict = f"trained, and version {status.version} {status.verdict}"
    return verdict if status.champion == status.version else f"{verdict}, so {stays}"


def _one_line(text: str) -> str:
    line = " ".join(text.split()).removesuffix(".")
    return line if len(line) <= MAX_LINE_LETTERS else f"{line[:MAX_LINE_LETTERS]}…"


def _report(project: Project, name: str) -> str:
    if base := os.environ.get("SARSHIP_REPORTS_URL"):
        return f"{base.rstrip('/')}/{name}"
    return f"{project.reports.name}/{name}"


def _mlflow_run(experiment: str, run: str) -> str:
    """Without the password that a tracking address may hold."""
    base = os.environ.get("SARSHIP_MLFLOW_URL") or os.environ.get("MLFLOW_TRACKING_URI", "")
    if (parts := urlsplit(base)).scheme not in ("http", "https"):
        return run
    server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return f"{server}/#/experiments/{experiment}/runs/{run}"
