"""Brings a table in any format to delimited text, so that one set of rules reads them all."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

from sarship.limits import MAX_FILE_BYTES, MB
from sarship.tables.encodings import encoding_of
from sarship.tables.records import XML_START, RecordFinder, is_document, parse_documents
from sarship.tables.workbooks import WORKBOOK_STARTS, read_sheets
from sarship_models.errors import SarshipError

PARQUET_START, GZIP_START = b"PAR1", b"\x1f\x8b"


@dataclass(frozen=True)
class Sheet:
    name: str
    text: str
    unit: str = "line"  # what the file's own format calls a line of `text`

    def where(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line - 1 if self.unit == 'record' else line}"


def as_sheets(content: bytes, name: str, finder: RecordFinder) -> list[Sheet]:
    if content.startswith(GZIP_START):
        content = _unpacked(content, name)
    if content.startswith(WORKBOOK_STARTS):
        return workbook_sheets(content, name)
    if content.startswith(PARQUET_START):
        return [Sheet(name, _parquet_text(content, name), "record")]
    text = content.decode(encoding_of(content), errors="replace")
    if not is_document(text := text.removeprefix("\ufeff")):
        return [Sheet(name, text)]
    records = list(finder.records(parse_documents(text, name)))
    if XML_START.match(text):  # it may list other things too, such as control points
        best = next((key for key in finder.own_keys if any(key in r for r in records)), None)
        records = [record for record in records if best in record]
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = [[record.get(key) for key in keys] for record in records]
    return [Sheet(name, _delimited([keys, *rows]), "record")]


def workbook_sheets(content: bytes, name: str) -> list[Sheet]:
    sheets = read_sheets(content, name)
    return [
        Sheet(f"{name}, sheet {title}" if len(sheets) > 1 else name, _delimited(rows), "row")
        for title, rows in sheets.items()
    ]


def _delimited(rows: Iterable[Iterable[object]]) -> str:
    """One line for each row."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [" ".join(cell.splitlines()) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def _unpacked(content: bytes, name: str) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise SarshipError(f"{name} is damaged. Copy it again.") from error
    if len(unpacked) > MAX_FILE_BYTES:
        raise SarshipError(f"{name} unpacks to over {MAX_FILE_BYTES // MB} MB. Split it.")
    return unpacked


def _parquet_text(content: bytes, name: str) -> str:
    import pandas as pd

    try:
        return str(pd.read_parquet(io.BytesIO(content)).to_csv(index=False))
    except (ValueError, OSError) as error:
        raise SarshipError(f"{name} is damaged. Copy it again.") from error
