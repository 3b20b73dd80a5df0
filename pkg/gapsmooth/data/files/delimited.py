"""Reading CSV and TSV files."""

import re
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gapsmooth.data.files.cells import typed_frame
from gapsmooth.data.files.delimited_writing import patch_text
from gapsmooth.data.files.layout import HEAD_ROWS, find_header, make_grid
from gapsmooth.data.files.options import Options, option
from gapsmooth.data.files.source import Source, readable_as
from gapsmooth.data.files.text import QUOTED, Text, decode
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError

USUAL_MARKS = {",": ".", ";": ","}
BLOCK_BYTES = 1 << 23


def read_delimited(path: Path, options: Options) -> Source:
    text = decode(path, options)
    head = dict(islice(text.records(), (options.header_row or 0) + HEAD_ROWS))
    header_line, names = find_header(head, options, "line")
    body = {
        line: row for line, row in head.items() if line > header_line and any(row) and options.wants(line)
    }
    row_names = _has_row_names(text, names, body)
    names = [""] * row_names + names
    n_names = len(names)
    while n_names and not names[n_names - 1]:
        n_names -= 1
    # The header and the rows may differ by separators that end a line, and by nothing else.
    widths = Counter(
        len(row) for row in body.values() if len(row) >= n_names and not (names and any(row[len(names) :]))
    )
    width = max(widths, key=widths.__getitem__, default=len(names))
    cells, lines, starts = _split(text, header_line, max(width, 1), options)
    grid = make_grid((header_line, names), cells, lines, options, "line")
    if names and max(grid.positions.values()) >= len(names):
        raise DataError(f"Some rows have more values than line {header_line} has names. Name every column.")
    frame, spelling = typed_frame(grid, options, usual_mark=USUAL_MARKS.get(text.separator))
    spelling.mark = spelling.mark or USUAL_MARKS.get(text.separator, ".")
    return Source(frame, partial(patch_text, text, grid, spelling, starts, width, row_names))


def _has_row_names(text: Text, names: list[str], body: dict[int, list[str]]) -> bool:
    """Whether each row starts with a quoted name that the header skips, as R's write.table has it."""
    rows = list(body.values())
    if not (names and all(names)) or {len(row) for row in rows} != {len(names) + 1}:
        return False
    first = next(islice(text.lines(), min(body) - 1, None))
    if not any(row[-1].strip() for row in rows):
        # A separator may just end each line. Only R quotes its row numbers and leaves other numbers bare.
        return bool(re.match(rf'"1".*{re.escape(text.separator)}-?\d', first))
    return first.startswith('"') and len({row[0] for row in rows} - {""}) == len(rows)


def _split(
    text: Text, header_line: int, width: int, options: Options
) -> tuple[list[pa.Array], np.ndarray, np.ndarray]:
    """The columns under the header, the line of each of their rows, and the line of every record."""
    content, separator = text.content, text.separator
    n_lines = content.count("\n") + (not content.endswith(("\n", "\r")))
    if "\r" in content:
        n_lines += content.count("\r") - content.count("\r\n")
    check_limit("rows", n_lines - 1, "The file", "Analyse it in parts.")
    if '"' in content and f'{separator} "' in content:
        # Arrow takes a quotation mark after a space for part of the value.
        content = re.sub(rf"(?<![^{re.escape(separator)}\r\n]) *({QUOTED})", r"\1", content)
    ragged = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.actual_columns if row.text.strip(f" \t\x1a{separator}") else 0
        return "skip"

    names = [str(position) for position in range(width)]
    with readable_as("delimited text", "Look for a quotation mark that is never closed."):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    starts = np.arange(1, n_lines + 1)
    if len(table) + len(ragged) != n_lines:
        # Some record spans lines. So does a stray quotation mark, which would swallow the rows after it.
        starts = np.array([line for line, _ in text.records(strict=True)])
    in_table = options.wants(starts) & (starts > header_line)
    for record, count in ragged.items():
        if count and in_table[record]:
            line = int(starts[record])
            shown = next(islice(text.lines(), line - 1, None)).strip()[:60]
            raise DataError(
                f"Line {line} ({shown!r}) splits at {separator!r} into {count}, not {width}. Correct "
                f"it, name any row names in the header, or use {option('skip_rows', [line])}, "
                f"{option('last_row', line - 1)}, {option('separator')} or {option('header_row')}."
            )
    lines = np.delete(starts, list(ragged))
    first = int(np.searchsorted(lines, header_line, side="right"))
    return [column.combine_chunks()[first:] for column in table.columns], lines[first:], starts
