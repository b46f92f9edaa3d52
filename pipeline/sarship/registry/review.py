"""What a person does with the registry: look, approve, reject and roll back."""

import tempfile
from pathlib import Path

import pandas as pd
from mlflow.entities.model_registry import ModelVersion

from sarship.evaluation.verdict import describe_settings
from sarship.layout import registered_name
from sarship.registry.history import VERDICTS, Event, History, standing
from sarship.registry.todays_score import todays_score
from sarship.registry.tracking import CHALLENGER, CHAMPION, Registry
from sarship_models.errors import SarshipError

REMOVED = "files_removed"
REVIEW = "review.html"
LISTED = [
    "name",
    "version",
    "model",
    "standing",
    "aliases",
    "macro_f1",
    "gain",
    "tested_on",
    "macro_f1_today",
    "tested_on_today",
    "time",
    "data_hash",
    "commit",
]
LOGGED = [
    "name",
    "time",
    "action",
    "version",
    "champion_before",
    "by",
    "reason",
    "policy",
    "gate",
    "data_hash",
    "commit",
]


def resolve_name(registry: Registry, given: str | None) -> str:
    """A task's registered model. The name may be left out when there is only one."""
    names = registry.names()
    if not names:
        raise SarshipError("The registry is empty. `sarship run` registers a model.")
    wanted = (
        [given, registered_name(given, simulated=True)] if given else names[:1] * (len(names) == 1)
    )
    if found := [name for name in wanted if name in names]:
        return found[0]
    problem = f"The registry has no {given!r}." if given else "Name the task."
    raise SarshipError(f"{problem} It has {', '.join(names)}.")


def find_version(registry: Registry, name: str, number: int | None) -> ModelVersion:
    """That version, or by default the champion, or failing that the newest."""
    versions = {int(version.version): version for version in registry.versions(name)}
    number = number or registry.aliases(name).get(CHAMPION) or max(versions, default=0)
    if number not in versions:
        raise SarshipError(f"{name} has no version {number}. See `sarship registry list`.")
    return versions[number]


def save_review(registry: Registry, version: ModelVersion, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=to.parent) as scratch:
        Path(registry.client.download_artifacts(str(version.run_id), REVIEW, scratch)).replace(to)


def versions_table(registry: Registry, names: list[str]) -> pd.DataFrame:
    rows = []
    for name in names:
        events, aliases = History(registry, name).events(), registry.aliases(name)
        places = standing(events, aliases.get(CHAMPION))
        verdicts = {event.version: event for event in events if event.action in VERDICTS}
        today = todays_score(registry, name)
        for version in registry.versions(name):
            number = int(version.version)
            numbers = verdicts[number].numbers if number in verdicts else {}
            # Verdicts of the first release counted scenes and single chips among their ships.
            count = f"{numbers['ships']:.0f} ships or scenes" if numbers else ""
            rows.append(
                version.tags
                | {
                    "name": name,
                    "version": number,
                    "standing": places.get(number, "not judged"),
                    "aliases": " ".join(
                        a for a in (CHAMPION, CHALLENGER) if aliases.get(a) == number
                    ),
                    "macro_f1": numbers.get("challenger"),
                    "gain": numbers.get("gain"),
                    "tested_on": verdicts[number].tested_on or count if numbers else "",
                    "time": pd.Timestamp(version.creation_timestamp, unit="ms", tz="UTC"),
                }
            )
            if today and today.version == number:
                rows[-1] |= {"macro_f1_today": today.macro_f1, "tested_on_today": today.tested_on}
    return pd.DataFrame(rows, columns=LISTED).astype(
        dict.fromkeys(("macro_f1", "gain", "macro_f1_today"), float) | {"tested_on_today": str}
    )


def history_table(registry: Registry, names: list[str]) -> pd.DataFrame:
    rows = [
        {"name": name, **dict(e), "gate": describe_settings(e.settings)}
        for name in names
        for e in History(registry, name).events()
    ]
    return pd.DataFrame(rows, columns=LOGGED).astype({"champion_before": "Int64"})


def approve(
    registry: Registry, name: str, number: int | None, reason: str, force: bool, by: str
) -> Event:
    history, champion, places = _settled(registry, name)
    held = [version for version, place in places.items() if place == "held"]
    if number is None and not held:
        raise SarshipError(
            f"No version of {name} is waiting for approval. See `sarship registry list`."
        )
    number = int(find_version(registry, name, number or held[-1]).version)
    if number == champion:
        raise SarshipError(f"Version {number} of {name} is the champion already.")
    if REMOVED in find_version(registry, name, number).tags:
        raise SarshipError(
            f"The files of {name} version {number} were cleaned up. Rebuild it from its tag."
        )
    if number not in held and not force:
        raise SarshipError(
            f"Version {number} of {name} has not passed the gate against today's champion "
            f"({places.get(number, 'not judged')}). Add --force to promote it all the same."
        )
    reason = reason if number in held else f"Forced past the gate. {reason}".strip()
    return history.append(
        Event(action="approved", version=number, champion_before=champion, reason=reason, by=by)
    )


def reject(registry: Registry, name: str, number: int | None, reason: str, by: str) -> Event:
    history, champion, places = _settled(registry, name)
    held = [version for version, place in places.items() if place in ("held", "outdated")]
    if (number := number or max(held, default=None)) not in held or number is None:
        which = f"Version {number} of {name} is not" if number else f"No version of {name} is"
        raise SarshipError(f"{which} waiting for approval. See `sarship registry list`.")
    return history.append(
        Event(action="rejected", version=number, champion_before=champion, reason=reason, by=by)
    )


def waiting(registry: Registry, name: str) -> list[int]:
    """The versions that are held for a person."""
    places = standing(History(registry, name).events(), registry.aliases(name).get(CHAMPION))
    return [version for version, place in places.items() if place == "held"]


def rollback(registry: Registry, name: str, number: int | None, reason: str, by: str) -> Event:
    """Restore the latest earlier champion that was not itself rolled back, or the one named."""
    history, champion, places = _settled(registry, name)
    reigns = [
        event.version for event in history.events() if event.action in ("promoted", "approved")
    ]
    former = [version for version in reigns if places[version] == "former champion"]
    if champion is None or (number is None and not former):
        raise SarshipError(f"{name} has no earlier champion to go back to.")
    if number is not None and (number not in reigns or number == champion):
        raise SarshipError(
            f"Version {number} is no earlier champion of {name}. See `sarship registry history`."
        )
    number = int(find_version(registry, name, number or former[-1]).version)
    return history.append(
        Event(action="rolled back", version=number, champion_before=champion, reason=reason, by=by)
    )


def _settled(registry: Registry, name: str) -> tuple[History, int | None, dict[int, str]]:
    history = History(registry, name)
    history.apply_pending()
    champion = registry.aliases(name).get(CHAMPION)
    return history, champion, standing(history.events(), champion)
