"""reports/verdicts.json: where each task stood when the last run ended."""

import json

from pydantic import BaseModel, TypeAdapter

from sarship.layout import Project


class Standing(BaseModel):
    name: str  # in the registry
    champion: int | None
    version: int  # of the run's challenger
    model: str
    verdict: str
    place: str  # which a person may have changed since the verdict
    reason: str
    is_new: bool

    def sentence(self) -> str:
        who = f"version {self.version} ({self.model})"
        if self.is_new:
            text = f"{who} was {self.verdict}. {self.reason}"
        else:
            text = f"nothing new to judge; {who} stands as: {self.place}."
            text += f" {self.reason}" if self.place == "refused" else ""
        if self.place == "held":
            text += f" Approve it with `sarship registry approve {self.name}`."
        return text


_STANDINGS = TypeAdapter(dict[str, Standing])


def write_standings(project: Project, standings: dict[str, Standing]) -> None:
    project.reports.mkdir(exist_ok=True)
    (project.reports / "verdicts.json").write_bytes(_STANDINGS.dump_json(standings, indent=2))
    write_champions(project, {each.name: each.champion for each in standings.values()})


def write_champions(project: Project, champions: dict[str, int | None]) -> None:
    """The file changes only when a champion does, so that later stages can depend on it."""
    text = json.dumps(champions, indent=2, sort_keys=True)
    (project.root / "outputs/champions.json").write_text(text)


def read_standings(project: Project) -> dict[str, Standing]:
    return _STANDINGS.validate_json((project.reports / "verdicts.json").read_bytes())
