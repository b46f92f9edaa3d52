"""A registered model's append-only history, which is also the log that aliases follow.

Each event is one run in the experiment `<name>-history`. It is stored whole in a single write,
then applied, then marked finished, so that after a kill the next caller can apply it.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from mlflow.entities import ViewType
from pydantic import BaseModel, Field

from sarship.registry.tracking import CHALLENGER, CHAMPION, Registry, pages

Action = Literal["promoted", "held", "refused", "approved", "rejected", "rolled back"]
VERDICTS = ("promoted", "held", "refused")
PROMOTIONS = ("promoted", "approved", "rolled back")
MAX_REASON_LETTERS = 1500  # a tag holds 8,000


class Event(BaseModel):
    action: Action
    version: int
    champion_before: int | None
    reason: str
    by: str = "the gate"
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    number: int = 0
    # A verdict's facts. The rest of its numbers are in the model's run, in verdict.json.
    model: str = ""
    fingerprint: str = ""
    recipe_hash: str = ""
    data_hash: str = ""
    commit: str = ""
    numbers: dict[str, float] = {}
    tested_on: str = ""
    policy: str = ""
    settings: dict[str, Any] = {}  # the gate's
    held_out_hash: str = ""
    stage_version: int = 1  # of `promote`
    may_pass: bool = False  # see `Verdict`
    best_version: int | None = None  # of this one and the champions before it, for a retrain


@dataclass(frozen=True)
class History:
    registry: Registry
    name: str

    def events(self) -> list[Event]:
        return [event for event, _, _ in self._entries()]

    def append(self, event: Event) -> Event:
        number = max((each.number for each in self.events()), default=0) + 1
        event = event.model_copy(
            update={"number": number, "reason": event.reason[:MAX_REASON_LETTERS]}
        )
        self.registry.client.create_run(
            self.registry.experiment(f"{self.name}-history"),
            run_name=f"{number}: version {event.version} {event.action}",
            tags={"event": event.model_dump_json(), "mlflow.note.content": event.reason},
        )
        self.apply_pending()
        return event

    def apply_pending(self) -> None:
        client = self.registry.client
        for event, run_id, applied in self._entries():
            if applied:
                continue
            version = str(event.version)
            if event.action in VERDICTS:
                client.set_model_version_tag(self.name, version, "verdict", event.action)
                client.set_registered_model_alias(self.name, CHALLENGER, version)
            elif event.action != "rolled back":
                client.set_model_version_tag(self.name, version, f"{event.action}_by", event.by)
            else:
                client.set_model_version_tag(
                    self.name, str(event.champion_before), "rolled_back_by", event.by
                )
            if event.action in PROMOTIONS:
                client.set_registered_model_alias(self.name, CHAMPION, version)
            client.set_terminated(run_id)

    def _entries(self) -> list[tuple[Event, str, bool]]:
        client = self.registry.client
        if (experiment := client.get_experiment_by_name(f"{self.name}-history")) is None:
            return []
        # Deleted runs too: deleting in MLflow's UI does not rewrite history.
        runs = pages(
            client.search_runs,
            experiment_ids=[experiment.experiment_id],
            run_view_type=ViewType.ALL,
        )
        entries = [
            (
                Event.model_validate_json(run.data.tags["event"]),
                run.info.run_id,
                run.info.status == "FINISHED" or run.info.lifecycle_stage == "deleted",
            )
            for run in runs
            if "event" in run.data.tags
        ]
        return sorted(entries, key=lambda entry: (entry[0].number, entry[0].time))


def version_statuses(events: list[Event], champion: int | None) -> dict[int, str]:
    """Each judged version's status today."""
    statuses: dict[int, str] = {}
    for event in events:
        statuses[event.version] = "former champion" if event.action in PROMOTIONS else event.action
        if event.action == "rolled back" and event.champion_before:
            statuses[event.champion_before] = "rolled back"
        if event.action == "held" and event.champion_before != champion:
            statuses[event.version] = "outdated"
    return statuses | ({champion: CHAMPION} if champion else {})


def best_version(events: list[Event], champion: int | None) -> int | None:
    """The best of the champion and those that it replaced as a retrain. A person's choice,
    by a rollback or by force, makes a fresh start."""
    own = [event for event in events if event.version == champion]
    verdicts = [event for event in own if event.action in VERDICTS]
    if not verdicts or own[-1].action == "rolled back" or verdicts[-1].action == "refused":
        return champion
    best = verdicts[-1].best_version
    return (
        best if best and version_statuses(events, champion)[best] == "former champion" else champion
    )


def was_restored(events: list[Event]) -> bool:
    """Whether the champion is one because of a rollback."""
    return [event.action for event in events if event.action in PROMOTIONS][-1:] == ["rolled back"]
