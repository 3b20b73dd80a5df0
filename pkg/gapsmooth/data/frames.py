"""Checked access to the columns of a user's table."""

import difflib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapsmooth.data.limits import check_limit
from gapsmooth.data.unread import unread_reason
from gapsmooth.errors import CAUTIONS, DataError

ROWS_SHOWN = 5
MISSING_INTEGER64 = -(2**63)


def is_frame(table: Any) -> bool:
    return isinstance(table, pd.DataFrame) or (hasattr(table, "to_pandas") and hasattr(table, "columns"))


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas, polars or Arrow table as a pandas frame. A pandas frame is not copied."""
    if not is_frame(table):
        raise DataError(
            f"Expected a data frame, got {type(table).__name__}. Read a file with gapsmooth.read(path)."
        )
    frame = table
    if not isinstance(table, pd.DataFrame):
        frame = arrow_frame(table)
        for position in np.flatnonzero(frame.dtypes == "category"):
            frame.isetitem(position, _sorted_levels(frame.iloc[:, position]))
    if len(frame) == 0:
        raise DataError("The table has no rows.")
    check_limit("rows", len(frame), "The table", "Analyse it in parts.")
    return frame


def carrying(frame: pd.DataFrame, cautions: list[str]) -> pd.DataFrame:
    """The table with these cautions, for the summary of whatever is made from it."""
    frame = frame.copy(deep=False)
    if cautions:
        frame.attrs[CAUTIONS] = cautions
    return frame


def arrow_frame(table: Any) -> pd.DataFrame:
    """Integers with gaps stay integers, since floats would merge long identifiers."""
    table = pa.table(table.to_arrow() if hasattr(table, "to_arrow") else table)
    for position, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            # polars numbers its levels with unsigned integers, which older releases of Arrow cannot convert.
            signed = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            table = table.set_column(position, field.name, table.column(position).cast(signed))
    frame = table.to_pandas(ignore_metadata=True, date_as_object=False)
    for position, column in enumerate(table.columns):
        if pa.types.is_integer(column.type) and column.null_count:
            nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame.isetitem(position, column.to_pandas(types_mapper={column.type: nullable}.get))
    return frame


def without_arrow(series: pd.Series) -> pd.Series:
    """A column of an Arrow dtype in pandas' own types."""
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    plain = pd.Series(
        pa.array(series).to_pandas(integer_object_nulls=True).array, series.index, name=series.name
    )
    return _sorted_levels(plain) if plain.dtype == "category" else plain


def integer64(bits: np.ndarray) -> pd.arrays.IntegerArray:
    """R's bit64 keeps its integers in the bits of doubles."""
    values = np.ascontiguousarray(bits, dtype=float).view(np.int64)
    return pd.arrays.IntegerArray(values, values == MISSING_INTEGER64)


def _sorted_levels(series: pd.Series) -> pd.Series:
    """Arrow lists unordered levels as they first appear, and a result should not depend on that."""
    return (
        series if series.cat.ordered else series.cat.reorder_categories(series.cat.categories.sort_values())
    )


def as_labels(labels: Any) -> list[Hashable]:
    """None, one label or several labels, as a list. A tuple is one label, as in pandas."""
    if labels is None:
        return []
    if isinstance(labels, str | bytes | tuple) or not isinstance(labels, Iterable):
        return [labels]
    return list(labels)


def get_column(frame: pd.DataFrame, label: Hashable) -> pd.Series:
    """The one column with this label."""
    if not pd.api.types.is_hashable(label):
        raise DataError(f"Expected the label of one column, got {type(label).__name__}.")
    if label not in frame.columns:
        names = {str(name).casefold(): name for name in frame.columns}
        close = difflib.get_close_matches(str(label).casefold(), names, n=3)
        hint = (
            f"Did you mean {' or '.join(repr(names[name]) for name in close)}?"
            if close
            else f"The columns are {listing(frame.columns, 12)}."
        )
        raise DataError(f"There is no column {label!r}. {hint}")
    column = frame[label]
    if isinstance(column, pd.DataFrame):
        raise DataError(f"{column.shape[1]} columns are named {label!r}. Rename or drop all but one.")
    if reason := unread_reason(column):
        raise DataError(reason)
    return column


def listing(items: Iterable[Any], most: int = ROWS_SHOWN) -> str:
    """The first few items, for a message."""
    items = list(items)
    shown = ", ".join(repr(item.item() if isinstance(item, np.generic) else item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def name_rows(column: pd.Series, faulty: np.ndarray) -> str:
    """'row 3' or 'rows 3, 8', by index label, for a message."""
    labels = column.index[faulty]
    return f"row{'s' if len(labels) > 1 else ''} {listing(labels)}"


def refuse_rows(column: pd.Series, faulty: np.ndarray, cause: str, remedy: str) -> None:
    """Raise "Column 'w' {cause} in rows 3, 8. {remedy}" if any row is faulty."""
    if faulty.any():
        raise DataError(f"Column {column.name!r} {cause} in {name_rows(column, faulty)}. {remedy}")
