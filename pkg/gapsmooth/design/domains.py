"""`by=` and `where=` as groups of rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.data.frames import as_labels, get_column, listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.design.groups import cross, read_groups
from gapsmooth.errors import DataError


@dataclass(frozen=True)
class Domains:
    """Disjoint groups of rows: `codes` holds each row's group, or -1 for a row in none."""

    codes: np.ndarray
    count: int

    def members(self) -> list[np.ndarray]:
        """The positions of each group's rows."""
        ends = np.cumsum(np.bincount(self.codes + 1, minlength=self.count + 1))
        return np.split(np.argsort(self.codes, kind="stable"), ends[:-1])[1:]

    def spread(self, values: np.ndarray) -> sparse.csr_array:
        """Rows by q values as rows by (count * q), nonzero in the row's own domain only."""
        inside = self.codes >= 0
        width = values.shape[1]
        if inside.all():
            codes, kept, starts = self.codes, values.flatten(), np.arange(len(inside) + 1)
        else:
            codes, kept, starts = self.codes[inside], values[inside].ravel(), np.append(0, np.cumsum(inside))
        columns = (codes[:, None] * width + np.arange(width)).ravel()
        shape = (len(self.codes), self.count * width)
        return sparse.csr_array((kept, columns, starts * width), shape=shape)


def read_domains(
    frame: pd.DataFrame, rows: np.ndarray, by: Any, where: Any
) -> tuple[Domains, pd.Index | None]:
    """The domains that occur among `rows`, and their labels (None without `by`)."""
    if where is not None:
        rows = rows & read_mask(frame, where, rows)
    if not rows.any():
        raise DataError("No eligible row with a positive weight is selected. Check where=.")
    if isinstance(by, pd.Series | pd.DataFrame):
        raise DataError("by= takes column labels, not values. Add the column to the design's table.")
    labels = as_labels(by)
    if not labels:
        return Domains(rows.astype(np.intp) - 1, 1), None
    remedy = (
        "Impute it along with the items, give those rows a level of their own, or leave them out with where=."
    )
    domains, index = crossed_groups(frame, labels, rows, remedy)
    check_limit("domains", domains.count, f"by={listing(labels)}", "Group its values.")
    return domains, index


def crossed_groups(
    frame: pd.DataFrame, labels: list[Hashable], rows: np.ndarray, remedy: str
) -> tuple[Domains, pd.Index]:
    """The combinations of these columns' values that occur among `rows`, in sorted order."""
    codes, first = read_groups(get_column(frame, labels[0]), remedy, rows)
    parts = [first]
    for label in labels[1:]:
        inner, values = read_groups(get_column(frame, label), remedy, rows)
        codes, outer_of, inner_of = cross(codes, len(parts[0]), inner, len(values))
        parts = [*(part.take(outer_of) for part in parts), values.take(inner_of)]
    if len(set(labels)) < len(labels):
        raise DataError(f"A column is named twice in {listing(labels)}. Name each once.")
    index = pd.MultiIndex.from_arrays(parts, names=labels) if len(labels) > 1 else first.set_names(labels)
    if len(codes) < len(frame):
        codes, inside = np.full(len(frame), -1), codes
        codes[rows] = inside
    return Domains(codes, len(index)), index


def read_mask(frame: pd.DataFrame, where: Any, rows: np.ndarray, argument: str = "where") -> np.ndarray:
    """A boolean column's label, one boolean per row, or a function of the table that gives them, as a mask.

    It must be known for `rows`.
    """
    if callable(where):
        where = where(frame)
        if np.ndim(where) != 1:
            raise DataError(f"The function in {argument}= must return True or False for each row.")
    if isinstance(where, pd.Series):
        if not where.index.equals(frame.index):
            raise DataError(f"{argument}= has another index than the table. Build it from design.frame.")
        series = where.rename(argument if where.name is None else where.name)
    elif isinstance(where, list) or (np.ndim(where) > 0 and not isinstance(where, tuple)):
        if np.shape(where) != (len(frame),):
            raise DataError(
                f"{argument}= has shape {np.shape(where)}; it needs a value for each of {len(frame):,} rows."
            )
        series = pd.Series(np.asarray(where), index=frame.index, name=argument)
    else:
        series = get_column(frame, where)
    if series.dtype == bool:
        return series.to_numpy()
    remedy = f"{argument}= needs True or False there. For an imputed column, give its label or a function."
    refuse_rows(series, series.isna().to_numpy() & rows, "is missing", remedy)
    values = series.astype(object).where(series.notna(), False).to_numpy()
    true = values == 1
    remedy = f"Pass a comparison, such as {argument}=frame['age'] >= 18."
    refuse_rows(series, ~true & (values != 0) & rows, "is neither True nor False", remedy)
    return true
