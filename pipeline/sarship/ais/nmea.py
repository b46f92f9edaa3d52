"""Reads NMEA logs. pyais decodes each message; this finds its sentences and its time."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import polars as pl
from pyais.exceptions import AISBaseException
from pyais.messages import AISSentence

from sarship.ais.batch import Batch
from sarship.ais.json_records import records_on_line, time_of_record
from sarship.ais.log_times import GpsClock, announced_time, gps_time, time_on_line
from sarship.ais.statistics import OTHER_MESSAGE, IngestStatistics

SENTENCE = re.compile(r"![A-Z-]{2}VD[MO],[^*!]*\*[0-9A-Fa-f]{2}")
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


def read_nmea(lines: Iterable[str], stats: IngestStatistics) -> Iterator[Batch]:
    rows = []
    for message, time in _messages(lines, stats):
        if fields := _decode(message, stats):
            rows.append((*fields, time))
        if len(rows) == BATCH:
            yield Batch(pl.DataFrame(rows, SCHEMA, orient="row"), is_log=True)
            rows = []
    yield Batch(pl.DataFrame(rows, SCHEMA, orient="row"), is_log=True)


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
    announced, clock = None, GpsClock()
    for line, recorded in _without_json(filter(str.strip, lines), stats):
        found = list(SENTENCE.finditer(line))
        if not found or line.startswith("#"):
            announced = announced_time(line) or announced
            if fix := gps_time(line):
                clock.set(fix)
            stats.count("unreadable line" if "VDM," in line and line[0] != "#" else "not AIS")
            continue
        for match, start in zip(found, [0, *(each.end() for each in found)], strict=False):
            before, after = line[start : match.start()], line[match.end() :]
            fix = clock.next_message()
            stamp = recorded or time_on_line(before, after, stats) or announced or fix
            announced = None
            try:
                sentence = AISSentence(match[0].encode())
            except AISBaseException:
                stats.count("unreadable line")
                continue
            if sentence.is_valid:
                yield sentence, stamp, group[1] if (group := SOURCE.search(before)) else None
            else:
                stats.count("bad checksum")


def _without_json(
    lines: Iterable[str], stats: IngestStatistics
) -> Iterator[tuple[str, datetime | None]]:
    """Each line, or for a JSON record that holds sentences, those with the record's time."""
    for line in lines:
        if "{" not in line or not (found := records_on_line(line)):
            yield line, None
            continue
        before, records = found
        for record in records:
            texts = [value for value in record.values() if SENTENCE.search(str(value))]
            if texts:
                yield texts[0], time_of_record(record, stats) or time_on_line(before, "", stats)
            else:
                stats.count("not AIS")


def _decode(message: AISSentence, stats: IngestStatistics) -> list[Any] | None:
    if message.payload and message.ais_id not in LEAST_BITS:
        stats.count(OTHER_MESSAGE)
        return None
    try:
        if message.payload and len(message.bv) >= LEAST_BITS[message.ais_id]:
            decoded = message.decode()
            if getattr(decoded, "virtual_aid", False):  # nothing floats there
                stats.count(OTHER_MESSAGE)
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
