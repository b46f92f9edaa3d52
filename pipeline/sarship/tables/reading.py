"""Reads a table, whatever its format, separator, encoding, header case or title rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sarship.limits import MAX_FILE_BYTES, MAX_TABLE_LINES, MB
from sarship.tables.formats import Sheet, as_sheets
from sarship.tables.names import column_key
from sarship.tables.records import RecordFinder
from sarship_models.errors import SarshipError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 30
MAX_HEADER_LETTERS = 50_000
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "<na>", "\\n"}


@dataclass(frozen=True)
class Row:
    where: str  # the file and line
    cells: dict[str, str]
    overflows: bool

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def value[T](self, column: str, parse: Callable[[str], T]) -> T | None:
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


class NoHeader(SarshipError):
    pass


def read_table(
    content: bytes,
    name: str,
    columns: Collection[str],
    needs_one_of: Collection[str],
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """The rows under the header, with the cells of `columns`. Other columns are passed over.

    A column's own name comes before its aliases, and an earlier alias before a later one.
    Of a workbook, every sheet that has such a header is read.
    """
    known = {column_key(column): column for column in columns}
    for alias, column in (aliases or {}).items():
        known.setdefault(column_key(alias), column)
    finder = RecordFinder([key for key in known if known[key] in needs_one_of], known)
    tables = []
    for sheet in as_sheets(content, name, finder):
        with suppress(NoHeader):
            tables.append(_read_sheet(sheet, known, needs_one_of))
    if not tables:
        raise no_header(name, needs_one_of)
    found = dict.fromkeys(column for table in tables for column in table.columns)
    return Table(list(found), [row for table in tables for row in table.rows])


def _read_sheet(sheet: Sheet, known: dict[str, str], needs_one_of: Collection[str]) -> Table:
    if max(sheet.text.count("\n"), sheet.text.count("\r")) > MAX_TABLE_LINES:
        raise SarshipError(f"{sheet.name} has over {MAX_TABLE_LINES:,} lines. Split it.")
    lines = io.StringIO(sheet.text, newline="").readlines()
    try:
        start, separator, keys = find_header(lines, known, needs_one_of, sheet.name)
        best = {known[key]: key for key in reversed(known) if key in keys}
        if twice := [column for column, key in best.items() if keys.count(key) > 1]:
            raise SarshipError(f"{sheet.name} has the column `{twice[0]}` twice. Remove one.")
        header = [known[key] if key in best.values() else None for key in keys]
        reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
        rows, line = [], start + 2
        for raw in reader:
            where, line = sheet.where(line), start + 2 + reader.line_num
            if raw and separator in raw[-1].partition("\n")[2] and line > len(lines):
                raise SarshipError(f"{where}: a quote is never closed. Close it.")
            cells = [_clean(cell) for cell in raw]
            if any(cells) and not _repeats_header(cells, keys):
                named = {key: cell for key, cell in zip(header, cells, strict=False) if key}
                rows.append(Row(where, named, overflows=any(cells[len(header) :])))
    except csv.Error as error:
        raise SarshipError(
            f"{sheet.name} is not a readable table ({error}). Save it as CSV."
        ) from error
    return Table([column for column in header if column], rows)


def _repeats_header(cells: list[str], keys: list[str]) -> bool:
    return len(cells) == len(keys) and all(
        column_key(cell) == key for cell, key in zip(cells, keys, strict=True)
    )


def file_content(path: Path) -> bytes:
    """A file that is small enough for `read_table`."""
    if not path.is_file():
        raise SarshipError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SarshipError(f"{path} is over the limit of {MAX_FILE_BYTES // MB} MB. Split it.")
    return path.read_bytes()


def no_header(name: str, needs_one_of: Collection[str]) -> NoHeader:
    wanted = " or ".join(f"`{column}`" for column in needs_one_of)
    return NoHeader(f"{name} has no header with the column {wanted}. Add one.")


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
        raise no_header(name, needs_one_of)
    return max(candidates, key=lambda c: len(known.keys() & c[2]))


def _clean(cell: str) -> str:
    cell = cell.replace("\N{NO-BREAK SPACE}", " ").strip().strip("\ufeff\u200b\x1a\0")
    if cell.casefold() in BLANKS:
        return ""
    # Spreadsheets, and our own CSV files, mark text in these two ways.
    return re.sub(r"""^'(?=[=+@-])|^="(.*)"$""", r"\1", cell)
