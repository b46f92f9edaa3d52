"""The times that loggers and receivers write beside AIS messages, which have none of their own."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from pyais.util import checksum

from sarship.ais.statistics import IngestStatistics
from sarship.tables.cells import parse_time

TAG_TIME = re.compile(r"[\\,]c:(\d{10}|\d{13})\b")
TRAILING_TIME = re.compile(r"[,;\s](\d{10}|\d{13})(\.\d+)?\s*(?=,|$)")
AIS_CATCHER_TIME = re.compile(r"timestamp: (\d{14})\b")
# Whatever follows the clock may be a zone, so it is read with it: +0200, UTC+2 or CEST.
ZONE = r"(?: ?[AP]M)?(?: ?[A-Z]{1,5}\b)?(?: ?[+-]\d\d?(?::?\d\d)?(?![\d.]))?"
LEADING_TIME = re.compile(
    rf"\W?(\d{{10}}(?:\.\d+)?|\d{{13}}|\d{{4}}-\d\d-\d\d[T ][\d:.]{{8,}}{ZONE})(?:\W|$)"
)
LOG_LEVEL = re.compile(r" (INFO|DEBUG|TRACE|WARN|AIS|NMEA|RX|UDP|TCP)$")
GATEHOUSE_TIME = re.compile(r"\$PGHP,1((?:,\d+){7}),")
# A GPS receiver's sentences. An RMC has the status A if the receiver has a fix.
GPS_SENTENCE = re.compile(r"\$(\w\w(?:RMC|ZDA),[^*$]*)\*([0-9A-Fa-f]{2})")
RMC = re.compile(r"\w\wRMC,(\d{6})(?:\.\d*)?,A,(?:[^,]*,){6}(\d\d)(\d\d)(\d\d)\b")
ZDA = re.compile(r"\w\wZDA,(\d{6})(?:\.\d*)?,(\d\d),(\d\d),20(\d\d)\b")
MESSAGES_PER_FIX = 50


@dataclass
class GpsClock:
    """A fix gives its time to the messages after it, but not for long after the GPS has stopped."""

    time: datetime | None = None
    messages: int = 0

    def set(self, time: datetime) -> None:
        self.time, self.messages = time, 0

    def next_message(self) -> datetime | None:
        self.messages += 1
        return self.time if self.messages <= MESSAGES_PER_FIX else None


def time_on_line(before: str, after: str, stats: IngestStatistics) -> datetime | None:
    """From the text before and after a message. A receiver's time comes before a logger's."""
    found = (
        TAG_TIME.search(before)
        or AIS_CATCHER_TIME.search(after)
        or LEADING_TIME.match(before)
        or TRAILING_TIME.search(after)
    )
    return read_time(LOG_LEVEL.sub("", found[1]), stats) if found else None


def read_time(text: str, stats: IngestStatistics) -> datetime | None:
    try:
        return parse_time(text)
    except ValueError as error:
        stats.examples.setdefault("unreadable time", f"{text[:40]!r} {error}")
        return None


def announced_time(line: str) -> datetime | None:
    """The time that this line gives the next message."""
    with suppress(ValueError, OverflowError):
        if gatehouse := GATEHOUSE_TIME.search(line):
            year, month, day, hour, minute, second, milli = map(int, gatehouse[1][1:].split(","))
            return datetime(year, month, day, hour, minute, second, milli * 1000, UTC)
        if line.strip().endswith("\\") and (tag := TAG_TIME.search(line)):
            return parse_time(tag[1])
    return None


def gps_time(line: str) -> datetime | None:
    if not (sentence := GPS_SENTENCE.search(line)):
        return None
    fix = RMC.match(sentence[1]) or ZDA.match(sentence[1])
    if fix and checksum(sentence[1].encode()) == int(sentence[2], 16):
        with suppress(ValueError):
            return datetime.strptime("".join(fix.groups()), "%H%M%S%d%m%y").replace(tzinfo=UTC)
    return None
