"""Reads AIS as JSON Lines, as one JSON or GeoJSON document, or as XML."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice

import polars as pl

from sarship.ais.batch import Batch
from sarship.ais.log_times import GpsClock, read_time, time_on_line
from sarship.ais.providers import IDENTITIES, IGNORED_FIELDS, KNOWN, TIMES, Layout
from sarship.ais.statistics import IngestStatistics
from sarship.tables.records import Record, RecordFinder, parse_documents
from sarship_models.errors import SarshipError

BATCH = 50_000
IDENTITY_KEYS = {key for key, column in KNOWN.items() if column in IDENTITIES}
# A service may give a ship once, and under it a list of its positions.
FINDER = RecordFinder(
    own_keys=[key for key, column in KNOWN.items() if column == "lat"],
    inherited=[key for key, column in KNOWN.items() if column not in ("time", "date")],
    ignored=IGNORED_FIELDS,
)
OBJECT_START = re.compile(r'(\[\s*)*\{\s*"')
MMSI_IN_TOPIC = re.compile(r"/(\d{9})/")  # of an MQTT message, as Digitraffic sends them
FALLBACK_TIME = "time beside the record"  # no column's key, since it has spaces


def records_on_line(line: str) -> tuple[str, list[Record]] | None:
    """What a logger wrote before the JSON, and the records in it."""
    if not (start := OBJECT_START.search(line)):
        return None
    try:
        return line[: start.start()], list(FINDER.records(json.loads(line[start.start() :])))
    except (ValueError, RecursionError):
        return None


def time_of_record(record: Record, stats: IngestStatistics) -> datetime | None:
    texts = [str(record[key]) for key in TIMES.split() if key in record]
    whole = [text for text in texts if len(text) > 2]  # and not a second of the minute
    return read_time(whole[0], stats) if whole else None


def read_json_lines(lines: Iterable[str], stats: IngestStatistics) -> Iterator[Batch]:
    return _batches(_records_on_lines(lines, stats), stats)


def read_document(text: str, stats: IngestStatistics) -> Iterator[Batch]:
    return _batches(FINDER.records(parse_documents(text, stats.file)), stats)


def _records_on_lines(lines: Iterable[str], stats: IngestStatistics) -> Iterator[Record]:
    for line in filter(str.strip, lines):
        if not (found := records_on_line(line)):
            stats.count("unreadable line" if "{" in line or "}" in line else "not AIS")
            continue
        before, records = found
        beside: Record = {}
        if before and (time := time_on_line(before, "", stats)):
            beside[FALLBACK_TIME] = time.isoformat()
        if topic := MMSI_IN_TOPIC.search(before):
            beside["mmsi"] = topic[1]
        yield from (beside | record for record in records) if beside else records


def _messages(records: Iterable[Record], stats: IngestStatistics) -> Iterator[Record]:
    """The records that name a ship. gpsd gives their time in its GPS fixes between them."""
    clock = GpsClock()
    for record in records:
        if not IDENTITY_KEYS.isdisjoint(record):
            if time := clock.next_message():
                record[FALLBACK_TIME] = time.isoformat()
            yield record
            continue
        stats.count("not AIS")
        if record.get("class") == "TPV" and (time := time_of_record(record, stats)):
            clock.set(time)


def _batches(records: Iterable[Record], stats: IngestStatistics) -> Iterator[Batch]:
    messages, layout = _messages(records, stats), None
    while some := list(islice(messages, BATCH)):
        header = set().union(*some)
        layout = Layout.of(header)
        rows = pl.DataFrame({column: _cells(some, key) for column, key in layout.keys.items()})
        if FALLBACK_TIME in header:
            time = _cells(some, FALLBACK_TIME)
            rows = rows.with_columns(time=rows["time"].fill_null(time) if "time" in rows else time)
        yield Batch(rows, layout.provider, is_log="time" not in layout.keys)
    if layout is None and stats.rows.get("not AIS"):
        stats.is_ais = False
        raise SarshipError(f"{stats.file} has no records with the field `mmsi` or `ship_id`.")


def _cells(records: list[Record], key: str) -> pl.Series:
    return pl.Series([record.get(key) for record in records], dtype=pl.String, strict=False)
