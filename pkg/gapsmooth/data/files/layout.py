"""Where the table stands in a grid of text: under titles, and around blank rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapsmooth.data.files.options import Options, option
from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError, caution

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*")


@dataclass
class Grid:
    """The table's cells as trimmed text, with the place of each row and column in the file."""

    columns: dict[str, pa.Array]
    positions: dict[str, int]
    header_line: int
    lines: np.ndarray
    unit: str

    def cell(self, label: str, row: int) -> str:
        """For a message."""
        return f"Column {label!r} has {self.columns[label][row].as_py()!r} on {self.unit} {self.lines[row]}"


def find_header(head: dict[int, list[str]], options: Options, unit: str) -> tuple[int, list[str]]:
    """The line of column names, and the names, from a file's first rows by line number."""
    rows = {line: [cell.strip() for cell in row] for line, row in head.items()}
    if options.header_row == 0:
        return 0, []
    if options.header_row is not None:
        if not any(rows.get(options.header_row, [])):
            raise DataError(
                f"There are no names on {unit} {options.header_row}. Check {option('header_row')}."
            )
        return options.header_row, rows[options.header_row]
    rows = {line: row for line, row in rows.items() if any(row) and options.wants(line)}
    if not rows:
        raise DataError("The file holds no table.")
    counts = {line: sum(map(bool, row)) for line, row in rows.items()}
    widest = max(counts.values())
    # A title, or a row of group names, fills at most half the table's width. A saved index has no name.
    line = next(
        line
        for line, count in counts.items()
        if count > widest / 2 or (widest == 2 and rows[line][:1] == [""] and len(rows[line]) == 2)
    )
    number = next((cell for cell in rows[line] if _NUMBER.fullmatch(cell)), None)
    if number is not None:
        raise DataError(
            f"The column names seem to be on {unit} {line}, but it holds the number {number!r}. If they are, "
            f"use {option('header_row', line)}; if not, give their {unit}, or 0 for none, or set "
            f"{option('separator')}."
        )
    return line, rows[line]


def make_grid(
    header: tuple[int, list[str]], cells: Sequence[pa.Array], lines: np.ndarray, options: Options, unit: str
) -> Grid:
    """Name the columns under a header, and leave out blank rows and columns with no name or value."""
    header_line, names = header
    wanted = options.wants(lines)
    if not wanted.all():
        cells, lines = [column.filter(wanted) for column in cells], lines[wanted]
    columns, positions = {}, {}
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise DataError(
            f"More than one column is named {listing(repeated)} on {unit} {header_line}. Rename them, or, if "
            f"the names are on another {unit}, give {option('header_row')}."
        )
    blank = np.ones(len(lines), dtype=bool)
    for position, (name, untrimmed) in enumerate(zip_longest(names[: len(cells)], cells)):
        column = pc.utf8_trim_whitespace(untrimmed)
        empty = pc.binary_length(column).to_numpy() == 0
        if name or not empty.all():
            label = name or f"column {position + 1}"
            while not name and label in names:
                label += "_"
            columns[label], positions[label] = column, position
            blank &= empty
    if blank.all():
        raise DataError("The table has no rows.")
    inside = np.arange(len(lines)) <= np.flatnonzero(~blank)[-1]
    # In a table of one column, a blank row is a missing value.
    kept = inside if len(columns) == 1 else ~blank
    between = lines[inside & ~kept & np.maximum.accumulate(kept)]
    if len(between):
        caution(f"Blank rows were left out: {unit} {listing(between)}.")
    if not kept.all():
        columns = {label: column.filter(kept) for label, column in columns.items()}
    return Grid(columns, positions, header_line, lines[kept], unit)
