"""The tables of a release as one Excel workbook."""

import datetime
import io
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.writer.excel import ExcelWriter

from gapsmooth.cli.release.tables import Result
from gapsmooth.data.files.workbook_writing import put

BOLD, TITLE = Font("Calibri", 11, bold=True), Font("Calibri", 14, bold=True)
LINK = Font("Calibri", 11, color="2166AC", underline="single")
UNRELIABLE = PatternFill("solid", fgColor="FFE8C2")
FORMATS = {"df": "0.0", "cv": "0.0%", "deff": "0.00", "p_value": "0.0000", "n": "#,##0", "n_imputed": "#,##0"}
LEGEND = "Shaded figures, marked *, are unreliable. The column reason says why."
# The earliest that a zip file can record. The time of writing would make two runs' files differ.
NO_DATE = datetime.datetime(1980, 1, 1)


def write_tables(title: str, results: Sequence[Result], path: Path) -> None:
    book = Workbook()
    contents = book.active
    contents.title = "Contents"
    _row(contents, 1, [title], TITLE)
    _header(contents, 3, ["table", "title", "figures", "unreliable"])
    for row, result in enumerate(results, 4):
        marked = result.figures["unreliable"]
        link = _row(contents, row, [result.name, result.title, len(marked), marked.sum()])[0]
        link.font, link.hyperlink = LINK, Hyperlink(link.coordinate, location=f"'{result.name}'!A1")
        _write_sheet(book.create_sheet(result.name), result)
    _fit_columns(contents, 3)
    _save(book, path)


def _write_sheet(sheet: Any, result: Result) -> None:
    _row(sheet, 1, [result.title], TITLE)
    lines = [*(f"{name}: {fact}" for name, fact in result.facts.items())]
    lines += [LEGEND] if result.figures["unreliable"].any() else []
    for row, line in enumerate(lines, 2):
        _row(sheet, row, [line])
    top, flat, n_labels = (
        len(lines) + 3,
        result.flat().drop(columns="unreliable"),
        result.figures.index.nlevels,
    )
    for place in range(n_labels):
        flat.isetitem(place, flat.iloc[:, place].astype(str))
    first = top + _write_crossed(sheet, top, result) if result.is_crossed else top
    _header(sheet, first, flat.columns)
    for row, (values, decimals) in enumerate(zip(flat.itertuples(index=False), result.decimals, strict=True)):
        is_marked = result.figures["unreliable"].iloc[row]
        for place, cell in enumerate(_row(sheet, first + 1 + row, values)):
            name = flat.columns[place]
            if place >= n_labels and cell.data_type == "n":
                cell.number_format = FORMATS.get(name) or _format(decimals, is_marked and name == "estimate")
            elif place >= n_labels:
                cell.alignment = Alignment(indent=1, horizontal="left")
            if is_marked:
                cell.fill = UNRELIABLE
    _fit_columns(sheet, top)


def _write_crossed(sheet: Any, top: int, result: Result) -> int:
    """The estimates with their last label across the page. Returns the number of rows used."""
    index = result.figures.index
    down, across = index.droplevel(-1).unique(), index.unique(-1)
    _row(sheet, top, [None] * down.nlevels + [index.names[-1]], BOLD)
    _header(sheet, top + 1, [*down.names, *map(str, across)])
    for row, labels in enumerate(down.to_frame().itertuples(index=False), top + 2):
        _row(sheet, row, map(str, labels))
    rows, columns = down.get_indexer(index.droplevel(-1)), across.get_indexer(index.get_level_values(-1))
    for row, column, figure, decimals in zip(
        rows, columns, result.figures.itertuples(), result.decimals, strict=True
    ):
        cell = put(sheet.cell(top + 2 + row, down.nlevels + 1 + column), figure.estimate)
        cell.number_format = _format(decimals, figure.unreliable)
        if figure.unreliable:
            cell.fill = UNRELIABLE
    return len(down) + 3


def _format(decimals: int, is_marked: bool) -> str:
    """The mark is part of the format, so that the cell stays a number."""
    return f"#,##0.{'0' * decimals}".rstrip(".") + ('"*"' if is_marked else "_*")


def _row(sheet: Any, row: int, values: Iterable[Any], font: Font | None = None) -> list[Any]:
    cells = [put(sheet.cell(row, column), value) for column, value in enumerate(values, 1)]
    for cell in cells if font else ():
        cell.font = font
    return cells


def _header(sheet: Any, row: int, names: Iterable[Any]) -> None:
    for cell in _row(sheet, row, names, BOLD):
        cell.border, cell.alignment = Border(bottom=Side("thin")), Alignment(horizontal="center")


def _fit_columns(sheet: Any, top: int) -> None:
    for cells in sheet.iter_cols(min_row=top):
        widths = [len(cell.value or "") if cell.data_type == "s" else _digits(cell) for cell in cells]
        sheet.column_dimensions[cells[0].column_letter].width = min(max(widths) + 3, 70)
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def _digits(cell: Any) -> int:
    """About the width of a number as it is shown."""
    return len(f"{float(cell.value or 0):,.0f}") + max(cell.number_format.count("0"), 4)


def _save(book: Workbook, path: Path) -> None:
    book.properties.creator = "gapsmooth"
    book.properties.created = book.properties.modified = NO_DATE
    ExcelWriter(book, zipfile.ZipFile(dated := io.BytesIO(), "w")).save()
    with zipfile.ZipFile(dated) as parts, zipfile.ZipFile(path, "w") as undated:
        for name in parts.namelist():
            undated.writestr(zipfile.ZipInfo(name), parts.read(name), zipfile.ZIP_DEFLATED)
