"""Reading Excel workbooks."""

import datetime
import io
import warnings
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gapsmooth.data.files.cells import typed_frame
from gapsmooth.data.files.layout import HEAD_ROWS, find_header, make_grid
from gapsmooth.data.files.options import Options, option
from gapsmooth.data.files.source import Source, library, readable_as
from gapsmooth.data.files.workbook_writing import patch_workbook
from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError


def read_workbook(path: Path, options: Options) -> Source:
    with readable_as("an Excel workbook"):
        title, rows = _sheet_values(path, options)
    mark = options.decimal or "."
    text = [[_as_text(value, mark) for value in row] for row in rows]
    header = find_header(dict(enumerate(text[: (options.header_row or 0) + HEAD_ROWS], 1)), options, "row")
    cells = [pa.array(column[header[0] :], pa.large_string()) for column in zip_longest(*text, fillvalue="")]
    grid = make_grid(header, cells, np.arange(header[0], len(text)) + 1, options, "row")
    frame, spelling = typed_frame(grid, options, usual_mark=".")
    return Source(frame, partial(patch_workbook, partial(_open, path), title, grid, spelling))


def _open(path: Path, **how: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which hold no data.
        return library("openpyxl").load_workbook(io.BytesIO(path.read_bytes()), **how)


def _sheets(path: Path, results: bool) -> dict[str, Any]:
    """With `results`, each formula's saved result stands in its place."""
    book = _open(path, read_only=True, data_only=results)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs misstate them, which would cut the table short.
    return {sheet.title: sheet for sheet in book.worksheets}


def _sheet_values(path: Path, options: Options) -> tuple[str, list[list[Any]]]:
    sheets = _sheets(path, results=False)
    title = _choose_sheet(sheets, options.sheet)
    rows = list(sheets[title].iter_rows())
    if formulas := [cell for row in rows for cell in row if cell.data_type == "f"]:
        rows = list(_sheets(path, results=True)[title].iter_rows())
    for formula in formulas:
        cell = rows[formula.row - 1][formula.column - 1]
        if cell.value is None and cell.data_type == "n" and options.wants(formula.row):
            raise DataError(
                f"The formula in {formula.coordinate} has no saved result. "
                "Open the workbook in a spreadsheet program and save it again."
            )
    return title, [[cell.value for cell in row] for row in rows]


def _choose_sheet(sheets: dict[str, Any], wanted: str | int | None) -> str:
    if wanted is not None:
        titles = {str(number): title for number, title in enumerate(sheets, 1)}
        title = str(wanted) if wanted in sheets else titles.get(str(wanted), str(wanted))
        if title not in sheets:
            raise DataError(f"There is no sheet {wanted!r}. The sheets are {listing(sheets, 12)}.")
        return title
    # One column of text beside a table is its notes.
    widths = {title: _width(sheet) for title, sheet in sheets.items() if sheet.sheet_state == "visible"}
    tables = [title for title, width in widths.items() if width == max(widths.values())]
    if len(tables) > 1:
        raise DataError(f"It has the sheets {listing(tables, 12)}. Choose one: {option('sheet', tables[0])}.")
    return tables[0]


def _width(sheet: Any) -> int:
    """2 for a table of several columns, 1 for one column, 0 for an empty sheet."""
    return next((n for n in (2, 1) if any(len(row) - row.count(None) >= n for row in sheet.values)), 0)


def _as_text(value: Any, mark: str) -> str:
    """Numbers typed as text stand beside real ones, so all cells are read by the rules for text."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
