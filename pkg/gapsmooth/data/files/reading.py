"""`read`, and the choice of a reader by a file's extension."""

import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from gapsmooth.data.detection import read_limits
from gapsmooth.data.files.delimited import read_delimited
from gapsmooth.data.files.labelled import LABELLED, read_labelled
from gapsmooth.data.files.options import Options, option
from gapsmooth.data.files.parquet import read_parquet
from gapsmooth.data.files.rds import read_rds
from gapsmooth.data.files.source import Source
from gapsmooth.data.files.workbook import read_workbook
from gapsmooth.data.frames import as_frame, carrying, listing
from gapsmooth.data.missing_codes import Codes, declare_codes
from gapsmooth.data.unread import unread_reason
from gapsmooth.errors import DataError, caution, collect_cautions

# Any other extension is that of text, compressed or not.
READERS = {
    ".xlsx": read_workbook,
    ".parquet": read_parquet,
    ".rds": read_rds,
    **dict.fromkeys(LABELLED, read_labelled),
}
# Ignored in another format, these would leave in rows, or leave out labels, against the user's word.
FORMATS_OF_OPTION = {
    **dict.fromkeys(["header_row", "last_row", "skip_rows", "decimal", "date_format"], ("text", ".xlsx")),
    "sheet": (".xlsx",),
    "catalog": (".sas7bdat",),
}


def read(
    path: str | os.PathLike[str],
    missing_codes: Mapping[Hashable, Any] | Iterable[Any] | None = None,
    *,
    real_codes: Codes = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    last_row: int | None = None,
    skip_rows: Iterable[int] | None = None,
    text_columns: Iterable[str] | None = None,
    date_format: str | None = None,
    value_labels: bool = True,
    catalog: str | os.PathLike[str] | None = None,
    keep_totals: bool = False,
) -> pd.DataFrame:
    """Read a text file, compressed or not, or an xlsx, parquet, Stata, SPSS, SAS or rds file.

    Where a file can be read in two ways, a `DataError` names the line, the value and the option that
    settles it. Lines and rows count from 1, as an editor or a spreadsheet shows them.

    Parameters
    ----------
    missing_codes
        Values that stand for missing: `{"income": [99999, "refused"]}`, or a list for every column.
        In a mapping, the key None means every column.
    real_codes
        Likewise, values that only look like such codes, as an age of 99 may.
    separator
        Between the fields of a text file; sniffed by default.
    decimal
        "." or ","; the other one may then group thousands.
    encoding
        Of a text file (default UTF-8), or of a Stata, SPSS, SAS or R file that misstates its own.
    sheet
        A worksheet's name, or its number from 1.
    header_row, last_row, skip_rows
        The line of column names (0 if there is none), the last line of data, and lines to leave out.
    text_columns
        Columns to take as categories, just as they are written.
    date_format
        Such as "%d/%m/%Y".
    value_labels
        False keeps the numeric codes of labelled variables.
    catalog
        The .sas7bcat file that holds the value labels of a .sas7bdat file.
    keep_totals
        True takes rows that look like totals or notes for data.
    """
    options = Options(**{name: value for name, value in locals().items() if name != "path"})
    with collect_cautions() as cautions:
        frame = read_source(path, options).frame
        if unread := [
            label for label, series in frame.items() if unread_reason(series) and not read_limits(series)
        ]:
            caution(f"{listing(unread)} cannot be used as read. {unread_reason(frame[unread[0]])}")
    return carrying(frame if real_codes is None else declare_codes(frame, real=real_codes), cautions)


def read_source(path: str | os.PathLike[str], options: Options) -> Source:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"Expected the path of a file, got {type(path).__name__}.")
    file = Path(path).expanduser()
    kind = file.suffix.lower() if file.suffix.lower() in READERS else "text"
    try:
        if not file.is_file():
            raise DataError("It is a folder, not a file." if file.is_dir() else "There is no such file.")
        if file.stat().st_size == 0:
            raise DataError("The file is empty.")
        for name, formats in FORMATS_OF_OPTION.items():
            if getattr(options, name) not in (None, []) and kind not in formats:
                raise DataError(f"{option(name)} is for {', '.join(formats)} files. Leave it out.")
        source = READERS.get(kind, read_delimited)(file, options)
        as_frame(source.frame)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}.") from error
    except DataError as error:
        raise DataError(f"{path}: {error}") from error.__cause__
    return source
