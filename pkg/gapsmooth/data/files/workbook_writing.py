"""Writing Excel workbooks: a copy of one with its gaps filled, or a new one."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.files.cells import Spelling
from gapsmooth.data.files.layout import Grid
from gapsmooth.data.files.source import Changes, library
from gapsmooth.errors import DataError

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767


def put(cell: Any, value: Any) -> Any:
    """Store a value so that it reads back the same, and text is never taken for a formula."""
    if pd.isna(value):
        value = None
    elif isinstance(value, np.generic):
        value = value.item()
    # A workbook has no time zones, infinities or numbers of more than 15 digits.
    is_long = type(value) is int and abs(value) >= 1e15
    if getattr(value, "tzinfo", None) or value in (np.inf, -np.inf) or is_long:
        value = str(value)
    if isinstance(value, str) and len(value) > MOST_CHARACTERS:
        raise DataError(f"A cell holds at most {MOST_CHARACTERS:,} characters. Write CSV or parquet.")
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"
    _keep_digits(cell)
    return cell


def _keep_digits(cell: Any) -> None:
    """openpyxl writes 16 significant digits, and a float can need 17."""
    if isinstance(cell.value, float):
        cell.value = repr(cell.value)
        cell.data_type = "n"


def patch_workbook(
    load: Callable[..., Any], title: str, grid: Grid, spelling: Spelling, path: Path, changes: Changes
) -> None:
    # A saved formula would lose its result, and readers other than a spreadsheet program would see no value.
    book = load(data_only=True)
    for each in book.worksheets:
        for row in each.iter_rows():
            for cell in row:
                _keep_digits(cell)
    sheet = book[title]
    for label, values in changes.filled.items():
        for row, value in zip(grid.lines[values.index].tolist(), values, strict=True):
            cell = sheet.cell(row, grid.positions[str(label)] + 1)
            put(cell, spelling.spell(label, value) if label in spelling.percents else value)
    for column, (label, values) in enumerate(changes.added.items(), max(grid.positions.values()) + 2):
        if grid.header_line:
            put(sheet.cell(grid.header_line, column), str(label))
        for row, value in zip(grid.lines.tolist(), values, strict=True):
            put(sheet.cell(row, column), value)
    book.save(path)


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) >= MOST_ROWS or frame.shape[1] > MOST_COLUMNS:
        raise DataError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. Write CSV or parquet."
        )
    openpyxl = library("openpyxl")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Completed")
    for row in chain([map(str, frame.columns)], frame.itertuples(index=False, name=None)):
        sheet.append([put(openpyxl.cell.WriteOnlyCell(sheet), value) for value in row])
    book.save(path)
