"""Reads NMEA logs. pyais decodes each message; this finds its sentences and its time.

A time comes from a tag block's `c:`, a `$PGHP` line before, or an epoch after the checksum.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import polars as pl
from pyais.exceptions import AISBaseException
from pyais.messages import AISSentence

from sarship.ais.statistics import IngestStatistics
from sarship.tables.cells import parse_time

SENTENCE = re.compile(r"![A-Z-]{2}VD[MO],[^*!]*\*[0-9A-Fa-f]{2}")
TAG_TIME = re.compile(r"[\\,]c:(\d{10}|\d{13})\b")
TRAILING_TIME = re.compile(r"[,;\s](\d{10}|\d{13})(\.\d+)?\s*(?=,|$)")
# Whatever follows the clock may be a zone, so it is read with it: +0200, UTC+2 or CEST.
ZONE = r"(?: ?[AP]M)?(?: ?[A-Z]{1,5}\b)?(?: ?[+-]\d\d?(?::?\d\d)?(?![\d.]))?"
LEADING_TIME = re.compile(
    rf"\W?(\d{{10}}(?:\.\d+)?|\d{{13}}|\d{{4}}-\d\d-\d\d[T ][\d:.]{{8,}}{ZONE})(?:\W|$)"
)
LOG_LEVEL = re.compile(r" (INFO|DEBUG|TRACE|WARN|AIS|NMEA|RX|UDP|TCP)$")
GATEHOUSE_TIME = re.compile(r"\$PGHP,1((?:,\d+){7}),")
SOURCE = re.compile(r"[\\,](?:g:\d+-\d+-|\dG\d:)(\d+)")
# The fewest bits that hold every field that is read. Other messages tell nothing of a ship.
LEAST_BITS = {1: 137, 2: 137, 3: 137, 4: 134, 5: 270, 18: 133, 19: 301, 21: 270, 24: 160, 27: 94}
# Our columns, by pyais's names.
FIELDS = {
    "mmsi": "mmsi",
    "msg_type": "message",
    "lat": "lat",
    "lon": "lon",
    "speed": "sog_kn",
    "course": "cog_deg",
    "heading": "heading_deg",
    "to_bow": "to_bow",
    "to_stern": "to_stern",
    "to_port": "to_port",
    "to_starboard": "to_starboard",
}
SCHEMA: dict[str, Any] = dict.fromkeys([*FIELDS.values(), "type_code"], pl.Float64) | {
    "name": pl.String,
    "time": pl.Datetime("us", "UTC"),
}
BATCH = 100_000
Parts = list[tuple[AISSentence, datetime | None]]


def read_nmea(lines: Iterable[str], stats: IngestStatistics) -> Iterator[pl.DataFrame]:
    rows = []
    for message, time in _messages(lines, stats):
        if fields := _decode(message, stats):
            rows.append((*fields, time))
        if len(rows) == BATCH:
            yield pl.DataFrame(rows, SCHEMA, orient="row")
            rows = []
    yield pl.DataFrame(rows, SCHEMA, orient="row")


def _messages(
    lines: Iterable[str], stats: IngestStatistics
) -> Iterator[tuple[AISSentence, datetime | None]]:
    unfinished: dict[object, Parts] = {}
    for sentence, time, group in _sentences(lines, stats):
        key = (sentence.talker_id, sentence.seq_id, sentence.channel, sentence.frag_cnt, group)
        parts = unfinished.pop(key, [])
        if sentence.frag_num != len(parts) + 1:
            stats.count("part of a lost message", len(parts) + (sentence.frag_num > 1))
            if sentence.frag_num > 1:
                continue
            parts = []
        parts.append((sentence, time))
        if len(parts) < sentence.frag_cnt:
            unfinished[key] = parts
        else:
            stats.count("further part of a message", len(parts) - 1)
            whole = AISSentence.assemble_from_iterable([part for part, _ in parts])
            yield whole, next((time for _, time in parts if time), None)
    stats.count("part of a lost message", sum(map(len, unfinished.values())))


def _sentences(
    lines: Iterable[str], stats: IngestStatistics
) -> Iterator[tuple[AISSentence, datetime | None, str | None]]:
    announced = None  # by the line before, for the next sentence only
    for line in filter(str.strip, lines):
        found = list(SENTENCE.finditer(line))
        if not found or line.startswith("#"):
            if stamp := _announced_time(line):
                announced = stamp
            stats.count("unreadable line" if "VDM," in line and line[0] != "#" else "not AIS")
            continue
        for match, start in zip(found, [0, *(each.end() for each in found)], strict=False):
            before, after = line[start : match.start()], line[match.end() :]
            stamp, announced = announced, None
            for own in (
                TRAILING_TIME.search(after),
                LEADING_TIME.match(before),
                TAG_TIME.search(before),
            ):
                try:
                    stamp = parse_time(LOG_LEVEL.sub("", own[1])) if own else stamp
                except ValueError as error:
                    stats.examples.setdefault("unreadable time", f"{own and own[1]!r} {error}")
            try:
                sentence = AISSentence(match[0].encode())
            except AISBaseException:
                stats.count("unreadable line")
                continue
            if sentence.is_valid:
                yield sentence, stamp, group[1] if (group := SOURCE.search(before)) else None
            else:
                stats.count("bad checksum")


def _announced_time(line: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if gatehouse := GATEHOUSE_TIME.search(line):
            year, month, day, hour, minute, second, milli = map(int, gatehouse[1][1:].split(","))
            return datetime(year, month, day, hour, minute, second, milli * 1000, UTC)
        if line.strip().endswith("\\") and (tag := TAG_TIME.search(line)):
            return parse_time(tag[1])
    return None


def _decode(message: AISSentence, stats: IngestStatistics) -> list[Any] | None:
    if message.payload and message.ais_id not in LEAST_BITS:
        stats.count("other kind of message")
        return None
    try:
        if message.payload and len(message.bv) >= LEAST_BITS[message.ais_id]:
            decoded = message.decode()
            if getattr(decoded, "virtual_aid", False):  # nothing floats there
                stats.count("other kind of message")
                return None
            fields = [getattr(decoded, field, None) for field in FIELDS]
            # Read from the bits, since pyais turns the codes that it has no name for into others.
            start = {5: 232, 19: 263, 24: 40}.get(message.ais_id)
            code = message.bv.get(start, 8) if start and hasattr(decoded, "ship_type") else None
            return [*fields, code, getattr(decoded, "shipname", getattr(decoded, "name", None))]
    except (AISBaseException, ValueError):
        pass
    stats.count("unreadable message")
    return None
