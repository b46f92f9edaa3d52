"""What a person does with the registry: approve, reject and roll back."""

from sarship.promotion.listing import find_version
from sarship.registry.history import Event, History, version_statuses
from sarship.registry.tracking import CHAMPION, REMOVED, Registry
from sarship_models.errors import SarshipError


def approve(
    registry: Registry, name: str, number: int | None, reason: str, force: bool, by: str
) -> Event:
    history, champion, statuses = _settled(registry, name)
    held = [version for version, status in statuses.items() if status == "held"]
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
            f"({statuses.get(number, 'not judged')}). Add --force to promote it all the same."
        )
    reason = reason if number in held else f"Forced past the gate. {reason}".strip()
    return history.append(
        Event(action="approved", version=number, champion_before=champion, reason=reason, by=by)
    )


def reject(registry: Registry, name: str, number: int | None, reason: str, by: str) -> Event:
    history, champion, statuses = _settled(registry, name)
    held = [version for version, status in statuses.items() if status in ("held", "outdated")]
    if (number := number or max(held, default=None)) not in held or number is None:
        which = f"Version {number} of {name} is not" if number else f"No version of {name} is"
        raise SarshipError(f"{which} waiting for approval. See `sarship registry list`.")
    return history.append(
        Event(action="rejected", version=number, champion_before=champion, reason=reason, by=by)
    )


def waiting(registry: Registry, name: str) -> list[int]:
    """The versions that are held for a person."""
    statuses = version_statuses(
        History(registry, name).events(), registry.aliases(name).get(CHAMPION)
    )
    return [version for version, status in statuses.items() if status == "held"]


def rollback(registry: Registry, name: str, number: int | None, reason: str, by: str) -> Event:
    """Restore the latest earlier champion that was not itself rolled back, or the one named."""
    history, champion, statuses = _settled(registry, name)
    champions = [
        event.version for event in history.events() if event.action in ("promoted", "approved")
    ]
    former = [version for version in champions if statuses[version] == "former champion"]
    if champion is None or (number is None and not former):
        raise SarshipError(f"{name} has no earlier champion to go back to.")
    if number is not None and (number not in champions or number == champion):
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
    return history, champion, version_statuses(history.events(), champion)
