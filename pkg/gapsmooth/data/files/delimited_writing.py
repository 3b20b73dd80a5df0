"""Writing CSV and TSV files: a copy of one with its gaps filled, or a new one."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gapsmooth.data.files.cells import Spelling
from gapsmooth.data.files.layout import Grid
from gapsmooth.data.files.source import Changes, is_whole
from gapsmooth.data.files.text import QUOTED, Text
from gapsmooth.errors import caution

_FORMULA = r"\s*(?:[=@]|[-+].*[(|!])"


def patch_text(
    text: Text,
    grid: Grid,
    spelling: Spelling,
    starts: np.ndarray,
    width: int,
    row_names: bool,
    path: Path,
    changes: Changes,
) -> None:
    """Copy the text, changing only the filled fields and the ends of the table's lines."""
    separator = text.separator
    mark = re.escape(separator)
    field = re.compile(rf"{mark}( *{QUOTED}[^{mark}]*|[^{mark}]*)")

    def quoted(value: str) -> str:
        return '"' + value.replace('"', '""') + '"' if any(c in value for c in separator + '"\r\n') else value

    edits: dict[int, dict[int, str]] = {}
    for label, values in changes.filled.items():
        for line, value in zip(grid.lines[values.index].tolist(), values, strict=True):
            edits.setdefault(line, {})[grid.positions[str(label)]] = quoted(spelling.spell(label, value))
    ends = np.full(len(grid.lines), "", dtype=object)
    for label, column in changes.added.items():
        codes, levels = column.factorize(use_na_sentinel=False)
        ends += np.array([separator + quoted(spelling.spell(label, each)) for each in levels], object)[codes]
    endings = dict(zip(grid.lines.tolist(), ends, strict=True))
    endings[grid.header_line] = "".join(separator + quoted(str(label)) for label in changes.added)
    lines = list(text.lines())
    with path.open("w", encoding=text.encoding, newline="") as file:
        file.write(text.byte_order_mark)
        for line, following in zip(starts.tolist(), [*starts[1:].tolist(), len(lines) + 1], strict=True):
            record = "".join(lines[line - 1 : following - 1])
            if line in endings:
                body = record.rstrip("\r\n")
                line_end = record[len(body) :]
                if line in edits or line == grid.header_line:
                    size = width - (row_names and line == grid.header_line)
                    fields = [*field.findall(separator + body), *[""] * size][:size]
                    for position, value in edits.get(line, {}).items():
                        fields[position] = value
                    body = separator.join(fields)
                record = body + endings[line] + line_end
            file.write(record)


def write_text(frame: pd.DataFrame, path: Path, separator: str) -> None:
    as_cells(frame).to_csv(path, sep=separator, index=False)


def as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for label, series in frame.items():
        if series.dtype.kind == "b":
            series = series.map({True: "TRUE", False: "FALSE"})
        elif is_whole(series):
            series = series.astype("Int64")
        elif series.dtype.kind not in "iufM":
            series = _inert(series.astype("string"), f"Column {label!r}")
        columns[label] = series
    return pd.DataFrame(columns).set_axis(_inert(pd.Series(list(map(str, columns))), "The header"), axis=1)


def _inert(text: pd.Series, subject: str) -> pd.Series:
    """CSV has no types, so only an apostrophe keeps a spreadsheet program from running text as a formula."""
    formulas = text.str.match(_FORMULA, na=False)
    if formulas.any():
        caution(
            f"{subject} has text that a spreadsheet would run as a formula, such as "
            f"{text[formulas].iloc[0]!r}. An apostrophe was put before it; xlsx and parquet need none."
        )
    return text.mask(formulas, "'" + text)
