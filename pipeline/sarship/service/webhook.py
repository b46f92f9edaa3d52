"""Posts news to `SARSHIP_WEBHOOK_URL`, as JSON with `event`, `project` and `text`."""

import json
import logging
import os
import time
import urllib.request
from datetime import UTC, datetime, timedelta
from http.client import HTTPException

from sarship.layout import Project

log = logging.getLogger(__name__)
FEEDS = ("scenes", "ais")
NEWS_FOR = timedelta(days=3)


def notify(project: Project, event: str, text: str) -> bool:
    """Whether the news is out. A webhook that is down never fails a run."""
    log.warning("%s: %s", event, text)
    if not (url := os.environ.get("SARSHIP_WEBHOOK_URL")):
        return True
    # Chat services read <...> as a link or a mention, and file names are users' text.
    plain = text.replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}")
    body = json.dumps({"event": event, "project": project.root.name, "text": plain}).encode()
    try:
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        urllib.request.urlopen(request, timeout=20).close()
    except (OSError, ValueError, HTTPException) as error:
        # Only the kind of error, since the URL is a secret.
        log.warning("The webhook did not take it (%s).", type(error).__name__)
        return False
    return True


def notify_once(project: Project, key: str, event: str, text: str) -> None:
    if not (mark := project.state / "told" / key).exists() and notify(project, event, text):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def notify_of_quiet_feeds(project: Project, quiet_hours: float) -> None:
    """Once for each silence, and only of a feed that has ever delivered."""
    for feed in FEEDS:
        last = max((path.stat().st_mtime for path in (project.data / feed).glob("*")), default=None)
        if last and (hours := (time.time() - last) / 3600) > quiet_hours:
            text = f"Nothing has arrived in {feed}/ for {hours:.0f} hours."
            notify_once(project, f"quiet-{feed}-{last:.0f}", "quiet feed", text)


def notify_of_promotions(project: Project) -> None:
    """From the registry's history, so that a retried task loses none."""
    from sarship.registry.history import History
    from sarship.registry.tracking import connect

    with connect(project) as registry:
        events = [(name, e) for name in registry.names() for e in History(registry, name).events()]
    for name, event in events:
        if (
            event.action in ("promoted", "approved", "held")
            and datetime.now(UTC) - event.time < NEWS_FOR
        ):
            kind = "review" if event.action == "held" else "promotion"
            text = f"{name} version {event.version} was {event.action}. {event.reason}".strip()
            notify_once(project, f"{name}-{event.number}-{event.time:%F}", kind, text)
