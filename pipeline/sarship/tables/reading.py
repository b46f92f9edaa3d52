"""Reads a delimited table, whatever its separator, encoding, header case or title rows."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from charset_normalizer import from_bytes

from sarship.limits import MAX_FILE_BYTES, MAX_TABLE_LINES, MB
from sarship_models.errors import SarshipError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ",;\t|"
SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_TITLE_LINES = 30
MAX_HEADER_LETTERS = 50_000
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "<na>", "\\n"}
T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    where: str  # the file and line
    cells: dict[str, str]
    overflows: bool

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def value(self, column: str, parse: Callable[[str], T]) -> T | None:
        """The parsed cell, or None if it is blank."""
        if not (text := self.text(column)):
            return None
        try:
            return parse(text)
        except ValueError as error:
            raise SarshipError(f"{self.where}: {column} {text!r} {error}.") from error

    def check_width(self) -> None:
        if self.overflows:
            raise SarshipError(
                f"{self.where} has more cells than the header. Quote cells that hold the separator."
            )


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[Row]


def column_key(name: str) -> str:
    """`Length (m)`, `length_m` and `LENGTH-M` are one column."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_table(
    content: bytes,
    name: str,
    columns: Collection[str],
    needs_one_of: Collection[str],
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """The rows under the header, with the cells of `columns`. Other columns are passed over."""
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_TABLE_LINES:
        raise SarshipError(f"{name} has over {MAX_TABLE_LINES:,} lines. Split it.")
    if content.startswith(SPREADSHEETS):
        raise SarshipError(f"{name} is a spreadsheet's own file. Save it as CSV.")
    known = {column_key(alias): column for alias, column in (aliases or {}).items()}
    known |= {column_key(column): column for column in columns}
    text = content.decode(encoding_of(content), errors="replace")
    lines = io.StringIO(text, newline="").readlines()
    try:
        start, separator, keys = find_header(lines, known, needs_one_of, name)
        header = [known.get(key) for key in keys]
        if twice := [column for column in header if column and header.count(column) > 1]:
            raise SarshipError(f"{name} has the column `{twice[0]}` twice. Remove one.")
        reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
        rows, line = [], start + 2
        for raw in reader:
            where, line = f"{name}, line {line}", start + 2 + reader.line_num
            if raw and separator in raw[-1].partition("\n")[2] and line > len(lines):
                raise SarshipError(f"{where}: a quote is never closed. Close it.")
            cells = [_clean(cell) for cell in raw]
            if any(cells) and [known.get(column_key(cell)) for cell in cells] != header:
                named = {key: cell for key, cell in zip(header, cells, strict=False) if key}
                rows.append(Row(where, named, overflows=any(cells[len(header) :])))
    except csv.Error as error:
        raise SarshipError(f"{name} is not a readable table ({error}). Save it as CSV.") from error
    return Table([column for column in header if column], rows)


def file_as_text(path: Path) -> bytes:
    """A small table for `read_table`, which may have been saved as Parquet."""
    if not path.is_file():
        raise SarshipError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SarshipError(f"{path} is over the limit of {MAX_FILE_BYTES // MB} MB. Split it.")
    if not (content := path.read_bytes()).startswith(b"PAR1"):
        return content
    import pandas as pd

    try:
        return str(pd.read_parquet(path).to_csv(index=False)).encode()
    except ValueError as error:
        raise SarshipError(f"{path} is damaged. Copy it again.") from error


def encoding_of(content: bytes) -> str:
    """The first of `ENCODINGS` that fits: a guess by letter statistics garbles short tables."""
    fitting = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)
    return min((match.encoding for match in fitting), key=ENCODINGS.index, default="utf_8")


def find_header(
    lines: list[str], known: Mapping[str, str], needs_one_of: Collection[str], name: str
) -> tuple[int, str, list[str]]:
    """The line that names the most known columns: its index, separator and column keys."""
    candidates = [
        (index, separator, list(map(column_key, cells)))
        for index, line in enumerate(islice(lines, MAX_TITLE_LINES))
        for separator in SEPARATORS
        for cells in csv.reader(
            [line[:MAX_HEADER_LETTERS]], delimiter=separator, skipinitialspace=True
        )
    ]
    candidates = [c for c in candidates if any(known.get(key) in needs_one_of for key in c[2])]
    if not candidates:
        wanted = " or ".join(f"`{column}`" for column in needs_one_of)
        raise SarshipError(f"{name} has no header with the column {wanted}. Add one.")
    return max(candidates, key=lambda c: len(known.keys() & c[2]))


def _clean(cell: str) -> str:
    cell = cell.replace("\N{NO-BREAK SPACE}", " ").strip().strip("\ufeff\u200b\x1a\0")
    if cell.casefold() in BLANKS:
        return ""
    # Spreadsheets, and our own CSV files, mark text in these two ways.
    return re.sub(r"""^'(?=[=+@-])|^="(.*)"$""", r"\1", cell)
