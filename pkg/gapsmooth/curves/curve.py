"""A fitted curve: predictions, effects, tests and plots."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gapsmooth.curves import grids
from gapsmooth.curves.bands import largest_t, multipliers
from gapsmooth.curves.pooled import PooledFits
from gapsmooth.curves.sample import Sample
from gapsmooth.curves.support import Support
from gapsmooth.data.arguments import whole_number
from gapsmooth.data.features import Features
from gapsmooth.data.frames import as_frame, as_labels, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError, GapsmoothWarning
from gapsmooth.estimands.intervals import check_level
from gapsmooth.estimands.origin import Origin
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.multiple.rubin import Combined
from gapsmooth.report.summary import Summary, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEST_POINTS = 9
TEST_LEVELS = 30
TEST_BACKGROUNDS = 6
POINTS_DRAWN = 1500


class Curve:
    """An estimate of r(x) = E[y | x], made by `regress`.

    Tables have the columns `estimate`, `se`, `lower`, `upper`, `df`, `fmi` (the fraction of missing
    information) and `supported`, which is false where the curve is extrapolated.

    Attributes
    ----------
    y, x
        The labels of the outcome and the covariates.
    n_rows, m
        The rows fitted, and the number of completed samples.
    imputations
        The `Imputations` behind the curve, or None.
    notes
        What was left out or assumed.
    """

    origin: Origin | None = None

    def __init__(
        self,
        pooled: PooledFits,
        observed: Features,
        example: Sample,
        facts: Mapping[str, str],
        notes: Sequence[str],
        imputations: Imputations | None = None,
        no_interval: str | None = None,
    ) -> None:
        """`example` is the first completed sample, and `observed` its covariates with their gaps."""
        self._pooled, self._observed, self._example = pooled, observed, example
        self._no_interval = no_interval
        self.y, self.x = example.outcome.name, observed.names
        self.n_rows, self.m = len(observed), len(pooled.fits)
        self._facts, self.imputations = facts, imputations
        self._support = Support(observed, example.features)
        self.notes = [*notes, *filter(None, [no_interval])]

    def predict(self, new: Any, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        """The curve at the rows of a frame. A `simultaneous` band holds at all of them at once."""
        frame = as_frame(new)
        self._warn_if_no_interval()
        return self._table(self._queries(frame), level, simultaneous).set_axis(frame.index)

    def contrast(self, new: Any, baseline: Any, level: float = 0.95) -> pd.DataFrame:
        """The curve at each row of `new`, less that at the matching row of `baseline` or at its only row."""
        frame, other = as_frame(new), as_frame(baseline)
        if len(other) not in (1, len(frame)):
            raise DataError(f"baseline has {len(other):,} rows. Give one, or the {len(frame):,} of new.")
        check_limit("grid points", len(frame) + len(other), "This contrast", "Ask for fewer points.")
        first, second = self._queries(frame), self._queries(other)
        both = replace(first, values=np.vstack([first.values, second.values]))
        matching = np.eye(len(other))[np.arange(len(frame)) % len(other)]
        differences = np.hstack([np.eye(len(frame)), -matching])
        pooled, supported = self._pooled.at(both, True, differences)
        supported = np.abs(differences) @ ~(supported & self._support(both)) == 0
        self._warn_if_no_interval()
        return self._tabulated(pooled, supported, level, False).set_axis(frame.index)

    def covariance(self, new: Any) -> pd.DataFrame:
        """The pooled covariance of the curve between the rows of a frame."""
        frame = as_frame(new)
        check_limit("grid points", len(frame), "This covariance", "Ask for fewer points.")
        total = self._pooled.at(self._queries(frame), True)[0].total
        self._warn_if_no_interval()
        return pd.DataFrame(self._if_offered(total), frame.index, frame.index)

    def effect(
        self,
        column: Hashable,
        level: float = 0.95,
        simultaneous: bool = False,
        *,
        grid: Any = 50,
        at: Mapping[Hashable, Any] | None = None,
    ) -> pd.DataFrame:
        """The curve along one covariate, which is the index, with the others at their medians or modes.

        `grid` is a number of points or the values themselves. `at` sets other covariates.
        """
        position = self._observed.position(column)
        own = self._observed.columns[position]
        values = self._grid(position, grid) if np.ndim(grid) == 0 else grids.encoded(own, grid)
        queries = grids.along(self._observed, position, values, grids.typical_row(self._observed, at or {}))
        labels = [own.levels[int(code)] for code in values] if own.is_categorical else values
        self._warn_if_no_interval()
        return self._table(queries, level, simultaneous).set_axis(pd.Index(labels, name=own.name))

    def test(self, column: Hashable) -> pd.Series:
        """Whether the curve depends on a covariate at all, alone or through an interaction.

        The covariate runs over a grid while the others stay at a typical row, and at a few rows of the data.
        `statistic` is the largest |t| of the departures from flat, and `p_value` allows for the search.
        `span` is the range of the curve, and `fmi` the mean fraction of missing information in its shape.
        """
        position, example = self._observed.position(column), self._example.features
        grid = self._grid(position, TEST_POINTS, trim=0.05)
        if len(grid) > TEST_LEVELS:
            counts = np.unique(grids.observed_values(self._observed, position), return_counts=True)[1]
            grid = grid[np.argsort(-counts, kind="stable")[:TEST_LEVELS]]
        rows = np.linspace(0, len(example) - 1, TEST_BACKGROUNDS if len(self.x) > 1 else 0).astype(np.intp)
        backgrounds = np.vstack([grids.typical_row(self._observed, {}), example.values[rows]])
        contrasts = np.kron(np.eye(len(backgrounds)), np.eye(len(grid)) - 1 / len(grid))
        shape = self._pooled.at(grids.along(example, position, grid, backgrounds), True, contrasts)[0]
        figures = self._if_offered([shape.fmi.mean(), *largest_t(shape.estimate, shape.total, shape.df)])
        span = np.ptp(shape.estimate[: len(grid)])
        self._warn_if_no_interval()
        return pd.Series([span, *figures], ["span", "fmi", "statistic", "p_value"], name=self.x[position])

    def tests(self) -> pd.DataFrame:
        """`test` for every covariate, after `n_missing`, its count of gaps in the rows fitted."""
        table = pd.DataFrame([self.test(label) for label in self.x])
        table.insert(0, "n_missing", np.isnan(self._observed.values).sum(axis=0))
        return table

    def summary(self) -> Summary:
        """How the curve was made, and for each covariate its gaps and the test of its effect."""
        with warnings.catch_warnings(action="ignore", category=GapsmoothWarning):
            table = self.tests().round({"fmi": 2, "statistic": 1})
        table["span"] = (
            table["span"].mask(table["span"] < 1e-6 * self._example.y.std(), 0).map("{:.3g}".format)
        )
        table["p_value"] = ["<0.0001" if p < 1e-4 else f"{p:.4f}" for p in table["p_value"]]
        table = table.drop(columns=["fmi", "statistic", "p_value"] if self._no_interval else [])
        facts = {"Rows": f"{self.n_rows:,} fitted", **self._facts}
        return Summary(f"Curve of {self.y}", facts, [Table("Effect of each covariate", table)], self.notes)

    def plot(self, columns: Any = None, level: float = 0.95, simultaneous: bool = True) -> "Figure":
        """For each covariate: its effect and band, partial residuals, and where values were missing."""
        from gapsmooth.report.curve_plots import EffectPanel, plot_effects

        rows = np.unique(np.linspace(0, self.n_rows - 1, POINTS_DRAWN).astype(np.intp))
        panels = []
        for position in map(self._observed.position, as_labels(columns) or self.x):
            column, seen = self._observed.columns[position], grids.observed_values(self._observed, position)
            with warnings.catch_warnings(action="ignore", category=GapsmoothWarning):
                table = self.effect(column.name, level, simultaneous)
            panel = EffectPanel(
                name=str(column.name),
                table=table,
                grid=self._grid(position, 50),
                discrete=grids.is_discrete(column, seen),
                log_width=grids.log_width(seen),
                values=self._example.features.values[rows, position],
                residuals=self._pooled.fits[0].residuals[rows],
                imputed=np.isnan(self._observed.values[rows, position]),
                share_missing=1 - len(seen) / self.n_rows,
            )
            panels.append(panel)
        band = f"{100 * level:g}% {'simultaneous band' if simultaneous else 'pointwise interval'}"
        return plot_effects(panels, str(self.y), None if self._no_interval else band)

    def __repr__(self) -> str:
        facts = "; ".join(self._facts.values())
        return f"Curve({self.y!r} on {listing(self.x)}; {self.n_rows:,} rows; {facts})"

    def _queries(self, frame: pd.DataFrame) -> Features:
        return Features.like(self._observed.columns, frame)

    def _grid(self, position: int, n_points: int, trim: float = 0.01) -> np.ndarray:
        check_limit("grid points", whole_number("grid", n_points, 2), "This effect", "Ask for fewer points.")
        seen = grids.observed_values(self._observed, position)
        return grids.sweep(self._observed.columns[position], seen, n_points, trim)

    def _table(self, queries: Features, level: float, simultaneous: bool) -> pd.DataFrame:
        if simultaneous:
            check_limit("grid points", len(queries), "This band", "Ask for fewer points.")
        pooled, supported = self._pooled.at(queries, simultaneous)
        return self._tabulated(pooled, supported & self._support(queries), level, simultaneous)

    def _tabulated(
        self, pooled: Combined, supported: np.ndarray, level: float, simultaneous: bool
    ) -> pd.DataFrame:
        check_level(level)
        se, df, fmi = self._if_offered([pooled.se, pooled.df, pooled.fmi])
        half = se * multipliers(pooled.df, level, pooled.total if simultaneous else None)
        columns = {"estimate": pooled.estimate, "se": se, "lower": pooled.estimate - half}
        columns |= {"upper": pooled.estimate + half, "df": df, "fmi": fmi}
        return pd.DataFrame(columns | {"supported": supported})

    def _if_offered(self, figures: Any) -> np.ndarray:
        return np.asarray(figures) if self._no_interval is None else np.full(np.shape(figures), np.nan)

    def _warn_if_no_interval(self) -> None:
        if self._no_interval is not None:
            warnings.warn(self._no_interval, GapsmoothWarning, stacklevel=3)
