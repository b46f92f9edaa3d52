"""What the registry holds, as a person looks it up: versions, their history and their reviews."""

import tempfile
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from mlflow.entities.model_registry import ModelVersion

from sarship.files.atomic import write_text
from sarship.layout import Project, registered_name
from sarship.promotion.todays_score import todays_score
from sarship.promotion.verdict import describe_settings
from sarship.registry.history import PROMOTIONS, VERDICTS, History, version_statuses
from sarship.registry.tracking import CHALLENGER, CHAMPION, Registry
from sarship_models.errors import SarshipError

REVIEW = "review.html"
LISTED = [
    "name",
    "version",
    "model",
    "status",
    "aliases",
    "macro_f1",
    "gain",
    "gain_interval",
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
    if given is None and len(names) == 1:
        return names[0]
    wanted = [given, registered_name(given, simulated=True)] if given else []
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
    if "verdict" not in registry.client.get_model_version(version.name, version.version).tags:
        raise SarshipError(
            f"The gate has not judged version {version.version}, so it has no review."
        )
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        page = Path(registry.client.download_artifacts(str(version.run_id), REVIEW, scratch))
        text = page.read_text("utf-8")
    write_text(to, text.replace("</h1>", f"</h1>{_news(registry, version)}", 1))


def refresh_review(registry: Registry, project: Project, name: str) -> None:
    """After a person's decision, so that the project's page does not tell the old story."""
    page = project.review(name.removesuffix("-simulated"))
    if page.is_file() and CHALLENGER in registry.aliases(name):
        save_review(
            registry, find_version(registry, name, registry.aliases(name)[CHALLENGER]), page
        )


def _news(registry: Registry, version: ModelVersion) -> str:
    """A banner with what has happened to a version since its verdict, or ""."""
    events, number = History(registry, version.name).events(), int(version.version)
    judged = max(
        (e.number for e in events if e.version == number and e.action in VERDICTS), default=0
    )
    later = [e for e in events[judged:] if e.action in PROMOTIONS or e.version == number]
    if not later:
        return ""
    last, champion = later[-1], registry.aliases(version.name).get(CHAMPION)
    status = version_statuses(events, champion)[number]
    done = "restored" if last.action == "rolled back" else last.action
    return Markup(
        '<div class="verdict look warning"><strong>The status of version {} is now: {}.</strong>'
        "<p>Version {} was {} by {} on {:%Y-%m-%d}. {}</p><p>The rest of this page is as it was "
        "at the verdict.</p></div>"
    ).format(number, status, last.version, done, last.by, last.time, last.reason)


def versions_table(registry: Registry, names: list[str]) -> pd.DataFrame:
    rows = []
    for name in names:
        events, aliases = History(registry, name).events(), registry.aliases(name)
        statuses = version_statuses(events, aliases.get(CHAMPION))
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
                    "status": statuses.get(number, "not judged"),
                    "aliases": " ".join(
                        a for a in (CHAMPION, CHALLENGER) if aliases.get(a) == number
                    ),
                    "macro_f1": numbers.get("challenger"),
                    "gain": numbers.get("gain"),
                    "gain_interval": "{low:.3f} to {high:.3f}".format(**numbers) if numbers else "",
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
