"""Writing a completed table."""

import warnings
from collections.abc import Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.detection import split_limits
from gapsmooth.data.files.atomic import FilePath, atomic_path, check_destination
from gapsmooth.data.files.cells import Spelling
from gapsmooth.data.files.delimited_writing import write_text
from gapsmooth.data.files.labelled_writing import write_labelled
from gapsmooth.data.files.options import Options
from gapsmooth.data.files.reading import read_source
from gapsmooth.data.files.source import Changes, is_whole, library, with_filled
from gapsmooth.data.files.workbook_writing import write_workbook
from gapsmooth.data.frames import get_column, refuse_rows
from gapsmooth.errors import DataError, GapsmoothWarning

LIBRARIES = {".parquet": "pyarrow", ".xlsx": "openpyxl", ".dta": "pyreadstat", ".sav": "pyreadstat"}
FORMATS = (".csv", ".tsv", *LIBRARIES)


def check_output(path: FilePath, *inputs: FilePath | None) -> None:
    """Refuse, before any work is done, a path to which `write_completed` could not write."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise DataError(f"Cannot write {path}: its extension must be one of {', '.join(FORMATS)}.")
    if suffix in LIBRARIES:
        library(LIBRARIES[suffix])
    check_destination(path, *inputs)


def write_completed(
    source: FilePath,
    path: FilePath,
    completed: pd.DataFrame,
    imputed: Mapping[Hashable, Any],
    as_given: bool = False,
    **read_options: Any,
) -> None:
    """Write `source` again, with the cells that `imputed` marks and the new columns taken from `completed`.

    `completed` has the rows of `read(source, **read_options)`, in order. Every other cell comes from the
    source, unless `as_given` asks for only its labels. The file appears whole or not at all.
    """
    check_output(path, source)
    with warnings.catch_warnings(action="ignore", category=GapsmoothWarning):  # The first reading gave them.
        original = read_source(source, Options(**read_options))
    completed = completed.reset_index(drop=True)
    changes = _changes(original.frame, completed, imputed)
    if as_given:
        original.frame, original.patch = completed.drop(columns=changes.added.columns), None
    suffix = Path(path).suffix.lower()
    same_format = suffix == Path(source).suffix.lower()
    with atomic_path(path) as scratch:
        try:
            if same_format and original.patch:
                original.patch(scratch, changes)
                return
            frame = _applied(original.frame, changes)
            if suffix in (".dta", ".sav"):
                write_labelled(original, changes, frame, scratch, same_format)
            elif suffix == ".xlsx":
                write_workbook(frame, scratch)
            elif suffix == ".parquet":
                frame.to_parquet(scratch, index=False)
            else:
                write_text(frame, scratch, "\t" if suffix == ".tsv" else ",")
        except (OSError, MemoryError):
            raise
        except Exception as error:
            # Each library has its own exceptions for a name or a value that its format cannot hold.
            remedy = "" if isinstance(error, DataError) else ". Mend that, or choose another format."
            raise DataError(f"Cannot write {path}: {error}{remedy}") from error


def _changes(frame: pd.DataFrame, completed: pd.DataFrame, imputed: Mapping[Hashable, Any]) -> Changes:
    if len(completed) != len(frame):
        raise DataError(
            f"The input file has {len(frame):,} rows, and the completed table {len(completed):,}."
        )
    filled, numbers = {}, split_limits(frame[frame.columns.intersection(list(imputed))])[0]
    for label, marks in imputed.items():
        mask, before = np.asarray(marks, dtype=bool), get_column(numbers, label)
        refuse_rows(before, mask & before.notna().to_numpy(), "is observed", "Only missing cells are filled.")
        if mask.any():
            filled[label] = get_column(completed, label)[mask]
    return Changes(filled, completed[[label for label in completed.columns if label not in frame.columns]])


def _applied(frame: pd.DataFrame, changes: Changes) -> pd.DataFrame:
    frame = pd.concat([frame, changes.added], axis=1)
    for label, values in changes.filled.items():
        dtype = frame[label].dtype
        frame[label] = with_filled(frame[label], values)
        if isinstance(dtype, pd.CategoricalDtype) and values.isin(dtype.categories).all():
            frame[label] = frame[label].astype(dtype)
    for label, series in frame.items():
        if pd.api.types.infer_dtype(series).startswith("mixed"):  # No format has numbers among text.
            series = series.map(partial(Spelling().spell, label), na_action="ignore")
        frame[label] = series.astype("Int64") if is_whole(series) else series
    return frame
