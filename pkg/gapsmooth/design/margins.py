"""Known population totals, checked and turned into a matrix of calibration variables."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.data.arguments import positive_number
from gapsmooth.data.columns import numeric_values
from gapsmooth.data.frames import get_column, listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.data.missing_codes import refuse_undeclared_codes
from gapsmooth.design.domains import crossed_groups
from gapsmooth.errors import DataError

REMEDY = "Calibration needs it for every row with a weight: fill it in, or leave it out."


@dataclass(frozen=True)
class Margins:
    """Calibration variables x (rows by p), their known `totals`, and the `columns` they come from.

    Where the population size is known, numeric variables and their totals are centred.
    """

    matrix: sparse.csr_array
    totals: np.ndarray
    columns: tuple[Hashable, ...] = ()

    @property
    def are_disjoint(self) -> bool:
        """Whether no row has two variables, as in post-stratification."""
        return bool(np.diff(self.matrix.indptr).max() <= 1)


def read_margins(frame: pd.DataFrame, rows: np.ndarray, totals: Any, population: Any) -> Margins:
    blocks, known, columns, amounts = [], [], [], []
    sizes = {} if population is None else {"population=": positive_number("population", population)}
    for key, value in _entries(totals):
        if isinstance(value, Mapping | pd.Series):
            labels = list(key) if isinstance(key, tuple) and key not in frame.columns else [key]
            block, counts = _cells(frame, rows, labels, value)
            blocks.append(block)
            known.append(counts)
            columns += labels
            sizes[repr(key)] = counts.sum()
        elif isinstance(value, Real) and np.isfinite(float(value)):
            amounts.append((key, float(value)))
        else:
            raise DataError(f"The total for {key!r} must be a number, or a count for each of its levels.")
    size = next(iter(sizes.values()), 0.0)
    if any(abs(other - size) > 1e-9 * size for other in sizes.values()):
        found = "; ".join(f"{name} {value:,.12g}" for name, value in sizes.items())
        raise DataError(f"The margins add up to different population sizes ({found}). Make them agree.")
    if size and not blocks:
        blocks.append(sparse.csr_array(rows[:, None].astype(float)))
        known.append(np.array([size]))
    for label, total in amounts:
        series = get_column(frame, label)
        values = numeric_values(series)
        refuse_rows(series, np.isnan(values) & rows, "is missing", REMEDY)
        refuse_undeclared_codes(series, values[rows])
        centre = values[rows].mean() if size else 0.0
        blocks.append(sparse.csr_array(np.where(rows, values - centre, 0.0)[:, None]))
        known.append(np.array([total - centre * size]))
        columns.append(label)
    if not blocks:
        raise DataError("There is nothing to calibrate to. Give totals, or population=.")
    if len(blocks) > 1:
        check_limit("predictors", sum(map(len, known)), "The calibration", "Merge cells.")
    return Margins(sparse.hstack(blocks, format="csr"), np.concatenate(known), tuple(columns))


def _entries(totals: Any) -> list[tuple[Any, Any]]:
    """A Series of counts is keyed by the names of its index."""
    if totals is None or isinstance(totals, Mapping):
        return list((totals or {}).items())
    tables = totals if isinstance(totals, list) else [totals]
    if not all(isinstance(table, pd.Series) and None not in table.index.names for table in tables):
        raise DataError(
            "Give totals as {'sex': {'F': 510, 'M': 490}, 'income': 3.1e7}, or as Series of counts "
            "whose index is named after the columns."
        )
    return [(tuple(table.index.names), table) for table in tables]


def _cells(
    frame: pd.DataFrame, rows: np.ndarray, labels: list[Hashable], given: Any
) -> tuple[sparse.csr_array, np.ndarray]:
    domains, index = crossed_groups(frame, labels, rows, REMEDY)
    counts = {key[0] if isinstance(key, tuple) and len(key) == 1 else key: n for key, n in given.items()}
    cells, name = index.tolist(), f"Column {listing(labels)}"
    if len(counts) < len(given):
        raise DataError(f"{name} has two population counts for one level. Give each level once.")
    if faulty := [key for key, n in counts.items() if not isinstance(n, Real) or not 0 <= float(n) < np.inf]:
        raise DataError(f"{name} has a missing or negative count for {listing(faulty)}. Correct it.")
    if faulty := [cell for cell in cells if not counts.get(cell)]:
        raise DataError(
            f"{name} has {listing(faulty)} in the sample but no population count for it. "
            f"Counts are given for {listing(counts)}. Add the count, or merge levels."
        )
    present = set(cells)
    if faulty := [key for key, n in counts.items() if n > 0 and key not in present]:
        raise DataError(
            f"{name} has a population count but no sampled row for {listing(faulty)}. Merge levels."
        )
    return domains.spread(np.ones((len(frame), 1))), np.array([counts[cell] for cell in cells], dtype=float)
