"""Several completed versions of one table, stored as the table and its imputed cells."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import pandas as pd

from gapsmooth.data.columns import read_column
from gapsmooth.data.frames import as_frame, as_labels, get_column, listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.routes import Route
from gapsmooth.estimands.source import Source
from gapsmooth.multiple.analyses import CompletedTables, pooled_fits
from gapsmooth.multiple.diagnostics import Diagnostics
from gapsmooth.multiple.pooling import PooledEstimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Cells:
    """One column's imputed cells: the positions of their rows, and their values, imputation by imputation."""

    rows: np.ndarray
    values: pd.Series


def frame_and_design(data: Any) -> tuple[pd.DataFrame, Design | None]:
    return (data.frame, data) if isinstance(data, Design) else (as_frame(data), None)


class Imputations(Source, Sequence[pd.DataFrame]):
    """A sequence of completed frames, each with the index, order and dtypes of `data`.

    It has the analyses of a `Design`, each pooled by Rubin's rules, and `fit` for any other.

    Attributes
    ----------
    data, design
        The incomplete frame, and its design if it came with one.
    cells
        The imputed cells of each incomplete column.
    traces
        The mean and standard deviation of each column's imputed values, by chain, imputation and sweep.
    left_out
        The columns that took no part, each with the reason.
    eligible
        The filter of each question that has one. An analysis counts the rows that were asked.
    tied
        The columns whose imputed values keep an exact relation with others'.
    diagnostics
        R-hat, the rows that extrapolate, and what the imputer found and warned of.
    """

    def __init__(
        self,
        data: pd.DataFrame | Design,
        cells: Mapping[Hashable, Cells],
        m: int,
        method: str,
        outcome: Hashable | None = None,
        traces: pd.DataFrame | None = None,
        left_out: Mapping[Hashable, str] | None = None,
        *,
        eligible: Mapping[Hashable, Any] | None = None,
        tied: Iterable[Hashable] = (),
        diagnostics: Diagnostics | None = None,
    ) -> None:
        frame, self.design = frame_and_design(data)
        self.data, self.cells, self.m = frame.copy(), dict(cells), m
        self.method, self.outcome, self.traces, self.left_out = method, outcome, traces, dict(left_out or {})
        self.eligible, self.tied = dict(eligible or {}), set(tied)
        self.diagnostics = diagnostics or Diagnostics()

    @classmethod
    def from_completed(cls, data: Any, completed: Iterable[Any], method: str = "supplied") -> Self:
        """Imputations made elsewhere. Rows are matched by index label, and observed cells are checked."""
        frame, design = frame_and_design(data)
        copies = [_aligned(frame, as_frame(one), number) for number, one in enumerate(completed, 1)]
        if len(copies) < 2:
            raise DataError(f"Got {len(copies)} completed frame(s); multiple imputation needs at least 2.")
        check_limit("imputations", len(copies), "The call", "Use fewer.")
        cells = {}
        for label in frame.columns:
            given, filled = get_column(frame, label), [get_column(one, label) for one in copies]
            gaps = given.isna().to_numpy()
            for number, series in enumerate(filled, 1):
                cause = f"differs from the observed data, in imputation {number},"
                refuse_rows(
                    given[~gaps], _differs(given[~gaps], series[~gaps]), cause, "Check the row order."
                )
            rows = np.flatnonzero(gaps & np.any([series.notna() for series in filled], axis=0))
            if len(rows):
                values = pd.concat([series.iloc[rows] for series in filled], ignore_index=True)
                cells[label] = Cells(rows, _like(values, given))
        return cls(frame if design is None else design, cells, len(copies), method)

    def __len__(self) -> int:
        return self.m

    @overload
    def __getitem__(self, index: int) -> pd.DataFrame: ...
    @overload
    def __getitem__(self, index: slice) -> list[pd.DataFrame]: ...
    def __getitem__(self, index: int | slice) -> pd.DataFrame | list[pd.DataFrame]:
        if isinstance(index, slice):
            return [self[number] for number in range(self.m)[index]]
        return self._completed(range(self.m)[index], list(self.cells)).copy()

    def _completed(self, number: int, labels: Sequence[Hashable]) -> pd.DataFrame:
        """It shares the other columns with `data`."""
        frame = self.data.copy(deep=False)
        for label in labels:
            cells = self.cells[label]
            source = np.arange(len(frame))
            source[cells.rows] = len(frame) + np.arange(len(cells.rows))
            own = cells.values.iloc[number * len(cells.rows) : (number + 1) * len(cells.rows)]
            frame[label] = (
                pd.concat([frame[label], own], ignore_index=True).take(source).set_axis(frame.index)
            )
        return frame

    @cached_property
    def filled(self) -> dict[Hashable, np.ndarray]:
        """For each imputed column, a mask of its imputed rows."""
        return {label: np.isin(np.arange(len(self.data)), cells.rows) for label, cells in self.cells.items()}

    @property
    def _frame(self) -> pd.DataFrame:
        return self.data

    @cached_property
    def _tables(self) -> CompletedTables:
        design = Design(self.data) if self.design is None else self.design
        return CompletedTables(design, self.m, self._completed, self.filled, self.eligible)

    def _route(self, call: Origin, joint: bool = False) -> Route:
        return self._tables

    def designs(self) -> list[Design]:
        """Each completed frame under the design."""
        return [self._tables.design.with_frame(frame) for frame in self]

    def fit(
        self, analysis: Callable[[pd.DataFrame], Any], *, df: float | None = None, level: float | None = None
    ) -> PooledEstimate:
        """Run any analysis on each completed frame, and pool the results.

        Parameters
        ----------
        analysis
            A function of a frame that returns a fitted statsmodels result or an `Estimate`. It does not see
            the design: for a survey's regression, use `glm`.
        df, level
            As in `pool`.

        Returns
        -------
        Estimate
            With the fraction of missing information, `fmi`.

        Examples
        --------
        >>> imputations.fit(lambda frame: smf.mixedlm("score ~ age", frame, groups="school").fit())
        """
        return pooled_fits(analysis, self, self.design, df, level)

    def of_columns(
        self, design: Design, labels: Sequence[Hashable], eligible: Mapping[Hashable, Any]
    ) -> "Imputations":
        """The imputations of these columns alone, in the table of `design`."""
        kept = copy.copy(self)
        for cache in ("filled", "_tables"):
            vars(kept).pop(cache, None)
        kept.design, kept.data, kept.eligible = design, design.frame.copy(), dict(eligible)
        kept.cells = {label: self.cells[label] for label in labels if label in self.cells}
        return kept

    def with_first(self, choice: np.ndarray) -> "Imputations":
        """With each row of the first imputation taken from the one that `choice` numbers."""
        changed = self.of_columns(self._tables.design, list(self.cells), self.eligible)
        for label, cells in self.cells.items():
            source, count = np.arange(len(cells.values)), len(cells.rows)
            source[:count] += count * choice[cells.rows]
            changed.cells[label] = Cells(cells.rows, cells.values.take(source).reset_index(drop=True))
        return changed

    def imputed(self, label: Hashable) -> pd.DataFrame:
        """One column's imputed values: its incomplete rows by imputations."""
        cells = self._cells_of(label)
        values = cells.values.array
        columns = {t: values[t * len(cells.rows) : (t + 1) * len(cells.rows)] for t in range(self.m)}
        return pd.DataFrame(columns, index=self.data.index[cells.rows])

    def to_long(self) -> pd.DataFrame:
        """The completed frames stacked, with the imputation's number as the first level of the index."""
        return pd.concat(list(self), keys=range(self.m), names=["imputation"])

    def summary(self) -> pd.DataFrame:
        """For each imputed column: its count of imputed cells, observed and imputed means, and diagnostics.

        Chains have mixed if `r_hat` is at most 1.1. `n_extrapolated` counts the cells of `extrapolated()`.
        """
        rows = []
        for label, cells in self.cells.items():
            column, observed = read_column(self.data[label])
            means = [pd.Series(own).mean() for own in (observed, column.encode(cells.values))]
            rows.append([column.kind, len(cells.rows), *([pd.NA] * 2 if column.is_categorical else means)])
        names = ["kind", "n_imputed", "observed_mean", "imputed_mean"]
        table = pd.DataFrame(rows, pd.Index(list(self.cells), tupleize_cols=False), names)
        flagged = self.diagnostics.extrapolated
        table["r_hat"] = pd.array([self.diagnostics.r_hat.get(k) for k in self.cells], "Float64").round(2)
        table["n_extrapolated"] = pd.array(
            [len(flagged[k]) if k in flagged else None for k in self.cells], "Int64"
        )
        return table.astype(dict.fromkeys(names[2:], "Float64"))

    def extrapolated(self) -> pd.DataFrame:
        """True for each imputed cell that rests on the model alone, by row and imputed column.

        Such a row lies, in some other column, beyond all the rows in which this one was observed; or its
        imputed values lie beyond the observed ones.
        """
        flags = np.zeros((len(self.data), len(self.cells)), dtype=bool)
        for place, label in enumerate(self.cells):
            flags[self.diagnostics.extrapolated.get(label, []), place] = True
        return pd.DataFrame(flags, self.data.index, pd.Index(list(self.cells), tupleize_cols=False))

    def plot(self, columns: Any = None) -> "Figure":
        """The distribution of each column's imputed values against that of its observed ones."""
        from gapsmooth.report.imputation_plots import plot_distributions

        panels = []
        for label in self._plotted(columns):
            column, observed = read_column(self.data[label])
            imputed = column.encode(self._cells_of(label).values).reshape(self.m, -1)
            panels.append((str(label), observed[~np.isnan(observed)], imputed, column.levels))
        return plot_distributions(panels)

    def plot_convergence(self, columns: Any = None) -> "Figure":
        """The chains, sweep by sweep. They should mingle, with no common trend."""
        from gapsmooth.report.imputation_plots import plot_traces

        labels = self._plotted(columns)
        if self.traces is None:
            raise DataError("These imputations have no chains: they were made elsewhere, or needed no draw.")
        if not self.traces["column"].isin(labels).any():
            raise DataError(f"The gaps of {listing(labels)} follow from other columns, and have no chains.")
        return plot_traces(self.traces[self.traces["column"].isin(labels)], self.diagnostics.r_hat)

    def _plotted(self, columns: Any) -> list[Hashable]:
        if not self.cells:
            raise DataError("Nothing was imputed, so there is nothing to plot.")
        labels = as_labels(columns) or list(self.cells)
        return [label for label in labels if self._cells_of(label)]

    def _cells_of(self, label: Hashable) -> Cells:
        if label not in self.cells:
            raise DataError(f"Column {label!r} was not imputed. These were: {listing(self.cells, 12)}.")
        return self.cells[label]

    def __repr__(self) -> str:
        outcome = "" if self.outcome is None else f", outcome {self.outcome!r}"
        lines = [f"{self.m} imputations of {len(self.data):,} rows (method {self.method!r}{outcome})"]
        lines.append(self.summary().to_string(na_rep="") if self.cells else "No cell was imputed.")
        lines += [*self.diagnostics.notes, *(f"Caution: {text}" for text in self.diagnostics.cautions)]
        return "\n".join(lines + [f"Left as it is: {k!r} ({why})" for k, why in self.left_out.items()])


def _aligned(frame: pd.DataFrame, other: pd.DataFrame, number: int) -> pd.DataFrame:
    if other.index.equals(frame.index):
        return other
    if len(other) == len(frame) and frame.index.is_unique and frame.index.isin(other.index).all():
        return other.loc[frame.index]
    raise DataError(f"Imputation {number} does not have the rows of the data. Give both the same index.")


def _differs(given: pd.Series, filled: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(given) and pd.api.types.is_numeric_dtype(filled):
        # Numbers may have been through a text file.
        return ~np.isclose(filled.to_numpy(float, na_value=np.nan), given.to_numpy(float), rtol=1e-12, atol=0)
    return given.to_numpy(object) != filled.to_numpy(object, na_value=None)


def _like(values: pd.Series, given: pd.Series) -> pd.Series:
    """In the dtype of `given`, if that changes no value."""
    if isinstance(given.dtype, pd.CategoricalDtype) and not values.dropna().isin(given.cat.categories).all():
        return values
    with suppress(TypeError, ValueError):
        cast, known = values.astype(given.dtype), values.notna()
        if not _differs(values[known], cast[known]).any():
            return cast
    return values
