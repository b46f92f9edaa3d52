"""reports/verdicts.json: the status of each task when the last run ended."""

import json

from pydantic import BaseModel, TypeAdapter, ValidationError

from sarship.layout import Project
from sarship.settings.schema import Params


class TaskStatus(BaseModel):
    name: str  # in the registry
    champion: int | None
    version: int  # of the run's challenger
    model: str
    verdict: str
    status: str  # which a person may have changed since the verdict
    reason: str
    is_new: bool

    def sentence(self) -> str:
        who = f"version {self.version} ({self.model})"
        if self.is_new:
            text = f"{who} was {self.verdict}. {self.reason}"
        else:
            text = f"nothing new to judge; the status of {who} is: {self.status}."
            text += f" {self.reason}" if self.status == "refused" else ""
        if self.status == "held":
            text += f" Approve it with `sarship registry approve {self.name}`."
        return text


_STATUSES = TypeAdapter(dict[str, TaskStatus])


def write_statuses(project: Project, new: dict[str, TaskStatus | None], params: Params) -> None:
    """A task that this run left out keeps its status."""
    both = read_statuses(project) | new
    statuses = {task: each for task in params.tasks if (each := both.get(task))}
    project.reports.mkdir(exist_ok=True)
    (project.reports / "verdicts.json").write_bytes(_STATUSES.dump_json(statuses, indent=2))


def write_champions(project: Project, champions: dict[str, int | None]) -> None:
    """The file changes only when a champion does, so that later stages can depend on it."""
    text = json.dumps(champions, indent=2, sort_keys=True)
    (project.root / "outputs/champions.json").write_text(text)


def read_statuses(project: Project) -> dict[str, TaskStatus]:
    try:
        return _STATUSES.validate_json((project.reports / "verdicts.json").read_bytes())
    except (FileNotFoundError, ValidationError):  # the first release's had other keys
        return {}
