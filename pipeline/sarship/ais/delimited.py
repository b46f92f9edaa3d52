"""Reads AIS in delimited text a block at a time, so that a bad line costs only itself."""

import re
from collections.abc import Iterator
from typing import TextIO

import polars as pl
import pyarrow as pa
from pyarrow import csv

from sarship.ais.columns import DANISH, KNOWN, chosen_columns
from sarship.ais.ledger import Ledger
from sarship.tables.reading import BLANKS, find_header

BLOCK_LETTERS = 32 * 2**20
HEADERLESS_DANISH = re.compile(r"\ufeff?\d\d/\d\d/\d{4} [\d:]{8}([;,])[A-Za-z -]+\1\d+\1")
UNREADABLE = "unreadable line"


def read_delimited(head: list[str], rest: TextIO, ledger: Ledger) -> Iterator[pl.DataFrame]:
    """`head` is the lines that were already taken from `rest`. Every cell comes as text."""
    if danish := HEADERLESS_DANISH.match(head[0]):
        start, separator = -1, danish[1]
        keys = (DANISH.split() + [""] * 30)[: head[0].count(separator) + 1]
    else:
        start, separator, keys = find_header(head, KNOWN, ["mmsi"], ledger.file)
    columns = chosen_columns(keys)
    names = [
        next((c for c, place in columns.items() if place == i), str(i)) for i in range(len(keys))
    ]

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row.text[:80])
        return "skip"

    block = "".join(head[start + 1 :]).lstrip("\ufeff")
    while block := block + rest.read(BLOCK_LETTERS) + rest.readline(BLOCK_LETTERS):
        ragged: list[str] = []
        content = (_mend_quotes(block, separator) if '"' in block else block).encode()
        table = csv.read_csv(
            pa.py_buffer(content),
            csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside),
            csv.ConvertOptions(
                include_columns=list(columns),
                column_types=dict.fromkeys(columns, pa.string()),
                null_values=[
                    form for blank in BLANKS for form in {blank, blank.upper(), blank.title()}
                ],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        if ragged := [line for line in ragged if line.strip(f' \t\x1a"{separator}')]:
            ledger.count(UNREADABLE, len(ragged))
            ledger.examples.setdefault(UNREADABLE, f"{ragged[0]!r} does not have {len(keys)} cells")
        yield pl.DataFrame(table).filter(~pl.all_horizontal(pl.all().is_null()))
        block = ""


def _mend_quotes(block: str, separator: str) -> str:
    """Take the quotes out of any line that leaves one open, which would swallow the next lines."""
    s = re.escape(separator) if separator != "\t" else r"\t"
    cell = f'(?:"(?:[^"]|"")*"|[^"{s}][^{s}]*|)'
    lines = pl.Series(block.split("\n"))
    sound = lines.str.contains(f"^{cell}(?:{s}{cell})*$")
    if sound.all():
        return block
    return str(lines.zip_with(sound, lines.str.replace_all('"', "")).str.join("\n").item())
