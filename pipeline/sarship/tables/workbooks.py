"""Spreadsheets' own files: .xlsx, .xls and .ods."""

import io
import zipfile
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from sarship.limits import Allowance
from sarship_models.errors import SarshipError

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_sheets(content: bytes, name: str) -> dict[str, list[list[str]]]:
    """The cells of each visible sheet, as a CSV file would hold them."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        Allowance.for_chips(name, len(content)).spend(sum(f.file_size for f in archive.filelist))
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            sheet.name: _as_text(
                workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(False)
            )
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except CalamineError as error:
        raise SarshipError(
            f"{name} is not a readable workbook ({error}). Save it again, with no password."
        ) from error


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    # A time at midnight is read as a date. The other cells of its column show that it is not.
    timed = {i for row in rows for i, cell in enumerate(row) if isinstance(cell, datetime)}

    def text(index: int, cell: object) -> str:
        if type(cell) is date and index in timed:
            return f"{cell} 00:00:00"
        return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

    return [[text(index, cell) for index, cell in enumerate(row)] for row in rows]
