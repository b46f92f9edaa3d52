"""Reads AIS in delimited text a block at a time, so that a bad line costs only itself."""

import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl
import pyarrow as pa
from pyarrow import csv

from sarship.ais.batch import Batch
from sarship.ais.providers import DANISH_HEADER, IDENTITIES, KNOWN, NOT_NUMBERS, Layout
from sarship.ais.statistics import IngestStatistics
from sarship.tables.reading import BLANKS, find_header
from sarship_models.errors import SarshipError

HEADERLESS_DANISH = re.compile(r"\d\d/\d\d/\d{4} [\d:]{8}([;,])[A-Za-z -]+\1\d+\1")
ENDING_BYTES = 2**16
UNREADABLE = "unreadable line"
NULLS = [form for blank in BLANKS for form in {blank, blank.upper(), blank.title()}]


def read_delimited(
    head: list[str], blocks: Iterator[bytes], stats: IngestStatistics
) -> Iterator[Batch]:
    """`blocks` are whole lines of UTF-8, and `head` is the first of those lines again."""
    if danish := HEADERLESS_DANISH.match(head[0]):
        start, separator = -1, danish[1]
        keys = (DANISH_HEADER.split() + [""] * 30)[: head[0].count(separator) + 1]
    else:
        stats.is_ais = False
        start, separator, keys = find_header(head, KNOWN, IDENTITIES, stats.file)
        stats.is_ais = True
    layout = Layout.of(keys)
    places = {keys.index(key): column for column, key in layout.keys.items()}
    names = [places.get(i, str(i)) for i in range(len(keys))]
    as_text = dict.fromkeys(places.values(), pa.string())
    as_numbers = as_text | {column: pa.float64() for column in as_text.keys() - NOT_NUMBERS}
    if "mmsi" in as_numbers:
        as_numbers["mmsi"] = pa.int64()

    skipped = len("".join(head[: start + 1]).encode())
    ending, ragged = b"", list[str]()
    for whole in blocks:
        block, skipped = whole[skipped:], 0
        if not block:
            continue
        ending = block[-ENDING_BYTES:]
        block = _mend_quotes(block, separator) if b'"' in block else block
        table = None
        with suppress(pa.ArrowInvalid):
            table, ragged = _parse(block, names, separator, as_numbers)
        if table is None:  # some number needs the cell rules
            table, ragged = _parse(block, names, separator, as_text)
        if ragged := [line for line in ragged if line.strip(f' \t\x1a"{separator}')]:
            stats.count(UNREADABLE, len(ragged))
            stats.examples.setdefault(UNREADABLE, f"{ragged[0]!r} does not have {len(keys)} cells")
        rows = pl.DataFrame(table).filter(~pl.all_horizontal(pl.all().is_null()))
        yield Batch(rows, layout.provider)
    if ragged and _ends_within_a_row(ending.decode(errors="replace"), separator, len(keys)):
        raise SarshipError(f"{stats.file} is cut off in the middle of a row. Copy it again.")


def _ends_within_a_row(ending: str, separator: str, cells: int) -> bool:
    """A last line that is short and has no line break. A footer does not begin as a row does."""
    *earlier, last = re.split(r"\r\n|[\r\n]", ending)
    if not last.strip(" \t\x1a") or last.count(separator) >= cells - 1 or not earlier:
        return False
    one, other = (line.lstrip('"')[:1] for line in (earlier[-1], last))
    return last.endswith("\0") or one.isdigit() == other.isdigit()


def _parse(
    block: bytes, names: list[str], separator: str, types: dict[str, pa.DataType]
) -> tuple[pa.Table, list[str]]:
    """The table, and the lines that have too many cells or too few."""
    ragged = []

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row.text[:80])
        return "skip"

    table = csv.read_csv(
        pa.py_buffer(block),
        csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
        csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside),
        csv.ConvertOptions(
            include_columns=list(types),
            column_types=types,
            null_values=NULLS,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return table, ragged


def _mend_quotes(block: bytes, separator: str) -> bytes:
    """Take the quotes out of any line that leaves one open, which would swallow the next lines."""
    s = re.escape(separator) if separator != "\t" else r"\t"
    cell = f'(?:"(?:[^"]|"")*"|[^"{s}][^{s}]*|)'
    lines = pl.Series(block.splitlines()).cast(pl.String)
    sound = lines.str.contains(f"^{cell}(?:{s}{cell})*$")
    if sound.all():
        return block
    return str(lines.zip_with(sound, lines.str.replace_all('"', "")).str.join("\n").item()).encode()
