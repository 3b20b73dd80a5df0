"""Imputations in mice's long form, to and from a file. This needs neither R nor rpy2."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.columns import numeric_values
from gapsmooth.data.files import atomic_path, check_destination, read
from gapsmooth.data.files.delimited_writing import write_text
from gapsmooth.data.frames import as_frame, get_column, is_frame, listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.multiple.imputations import Imputations, frame_and_design

IMPUTATION, IDENTIFIER = ".imp", ".id"


def check_long_output(path: str | os.PathLike[str], *inputs: Path | None) -> None:
    """Refuse, before any work is done, a path to which `write_long` could not write."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise DataError(f"Cannot write {path}: its extension must be .csv or .parquet.")
    check_destination(path, *inputs)


def write_long(imputations: Imputations, path: str | os.PathLike[str]) -> None:
    """Write a csv or parquet file for mice's `as.mids`: the data as `.imp` 0, then each completed frame.

    `.id` is the index, or the row's number from 1 if the index is pandas' default or is not unique.
    """
    if not isinstance(imputations, Imputations):
        raise DataError(f"Expected Imputations, got {type(imputations).__name__}.")
    suffix, data = Path(path).suffix.lower(), imputations.data
    check_long_output(path)
    names = pd.Index([IMPUTATION, IDENTIFIER, *map(str, data.columns)])
    if names.has_duplicates:
        raise DataError(
            f"The file would have two columns named {listing(names[names.duplicated()])}. Rename one."
        )
    check_limit("rows", len(data) * (imputations.m + 1), "The long form", "Write fewer imputations.")
    long = pd.concat(
        [frame.set_axis(_identifiers(data)) for frame in (data, *imputations)], keys=range(imputations.m + 1)
    )
    long = long.set_axis(names[2:], axis=1).reset_index(names=list(names[:2]))
    with atomic_path(path) as scratch:
        if suffix == ".parquet":
            long.to_parquet(scratch, index=False)
        else:
            write_text(long.apply(_with_r_gaps), scratch, ",")


def read_long(
    source: Any,
    data: Any = None,
    *,
    imputation: Hashable = IMPUTATION,
    identifier: Hashable = IDENTIFIER,
    **options: Any,
) -> Imputations:
    """Imputations from a file or frame in long form, as mice's `complete(x, "long", include = TRUE)` gives.

    Rows are joined by `identifier`, in any order, and observed cells are checked. `data` is the incomplete
    frame or its `Design`; without it, imputation 0 is taken. `options` are those of `gapsmooth.read`.
    """
    long = as_frame(source) if is_frame(source) else _read_file(source, options)
    column, labels = get_column(long, imputation), get_column(long, identifier)
    numbers = numeric_values(column)
    refuse_rows(
        column, ~(numbers >= 0), "is missing or negative", "Number the imputations from 1, and the data 0."
    )
    refuse_rows(labels, labels.isna().to_numpy(), "is missing", "Every row needs its identifier.")
    repeated = long.duplicated([imputation, identifier]).to_numpy()
    refuse_rows(
        labels, repeated, "repeats within an imputation", "Give each row of the data its own identifier."
    )
    check_limit(
        "imputations", len(np.unique(numbers[numbers > 0])), f"Column {imputation!r}", "Name the right one."
    )
    table = long.drop(columns=[imputation, identifier]).set_axis(pd.Index(labels.tolist()))
    blocks = dict(iter(table.groupby(numbers)))
    original = blocks.pop(0, None)
    if data is None:
        if original is None:
            raise DataError(
                f"No row has {imputation!r} equal to 0, so the gaps are unknown. Use complete(x, 'long', "
                "include = TRUE) in R, or give the incomplete table as data=."
            )
        identifiers = original.index
        data = original.reset_index(drop=True) if identifiers.equals(_numbering(original)) else original
    else:
        identifiers = _identifiers(frame_and_design(data)[0])
    frame = frame_and_design(data)[0]
    completed = []
    for number, block in blocks.items():
        block.index = pd.Index(_as_in(block.index.to_series(), identifiers.to_series()))
        if len(odd := identifiers.symmetric_difference(block.index, sort=False)):
            raise DataError(
                f"Imputation {number:g} and the data do not have the same rows: only one has {identifier!r} "
                f"{listing(odd)}. Give every imputation each row once."
            )
        # A column that the file lacks was not imputed.
        joined = frame.copy(deep=False)
        for label in frame.columns:
            if (name := label if label in block.columns else str(label)) in block.columns:
                joined[label] = _as_in(block[name].loc[identifiers], get_column(frame, label)).array
        completed.append(joined)
    imputations = Imputations.from_completed(data, completed)
    if not imputations.cells and not any(str(label) in map(str, table.columns) for label in frame.columns):
        raise DataError(
            f"data= has none of the long form's columns, {listing(table.columns)}. Rename them alike."
        )
    return imputations


def _read_file(path: str | os.PathLike[str], options: dict[str, Any]) -> pd.DataFrame:
    """In the long form's text NA is R's gap, even among two-letter codes, and no row is a total."""
    is_plain = Path(path).suffix.lower() == ".csv" and not options.get("text_columns")
    defaults: dict[str, Any] = {"keep_totals": True, "missing_codes": ["NA"] if is_plain else None}
    return read(path, **defaults | options)


def _as_in(values: pd.Series, given: pd.Series) -> pd.Series:
    """A text file loses types: a long integer may come back as text, and a code such as "7" as a number."""
    if values.dtype == given.dtype or given.dtype.kind in "fmM":
        return values
    known = given.cat.categories if given.dtype == "category" else given.dropna().unique()
    spellings = {str(value): value for value in known.tolist()}
    restored = [spellings.get(str(value), value) for value in values.convert_dtypes().tolist()]
    return pd.Series(restored, dtype=object).convert_dtypes()


def _identifiers(frame: pd.DataFrame) -> pd.Index:
    index = frame.index
    usable = index.inferred_type in ("integer", "string") and index.is_unique and not index.hasnans
    return index if usable and not index.equals(pd.RangeIndex(len(frame))) else _numbering(frame)


def _numbering(frame: pd.DataFrame) -> pd.Index:
    return pd.RangeIndex(1, len(frame) + 1)


def _with_r_gaps(series: pd.Series) -> pd.Series:
    """R reads an empty cell of text as a level, and NA as a gap."""
    if series.dtype.kind in "biufmM":
        return series
    if series.isin(["NA"]).any():
        raise DataError(
            f"Column {series.name!r} has the text 'NA', which R reads as a gap. Write a parquet file."
        )
    return series.astype(object).where(series.notna(), "NA")
