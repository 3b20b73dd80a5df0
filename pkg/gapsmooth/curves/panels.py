"""What a curve's plot shows: a panel for each covariate, and one for each pair."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gapsmooth.curves import effects, grids
from gapsmooth.curves.estimator import Estimator
from gapsmooth.curves.fits import Residuals
from gapsmooth.curves.scales import LEVEL_SCALES, mean_range
from gapsmooth.curves.sweeps import Sweep
from gapsmooth.data.arguments import one_of
from gapsmooth.data.features import Features
from gapsmooth.data.frames import as_labels
from gapsmooth.errors import DataError
from gapsmooth.report.curve_plots import Axis, EffectPanel, Points, SurfacePanel, plot_effects

POINTS_DRAWN = 1500
CURVE_POINTS, SURFACE_POINTS = 100, 40
BINS = 15


def plot_curve(
    estimator: Estimator, observed: Features, columns: Any, level: float, simultaneous: bool, average: bool,
    by: Any, scale: str,
) -> Figure:  # fmt: skip
    one_of("scale", scale, LEVEL_SCALES)
    drawing = _Drawing(estimator, observed, level, simultaneous, average, scale)
    panels: list[EffectPanel | SurfacePanel] = []
    if not as_labels(columns):
        panels += map(drawing.effect, Sweep.of_all(observed, by))
    for label in as_labels(columns):
        if isinstance(label, tuple | list) and label not in observed.names:
            panels.append(drawing.pair(label))
        else:
            panels.append(drawing.effect(Sweep.of(observed, label, None, by, None)))
    family, outcome = estimator.family, estimator.fits.completions.sample.response.meaning
    if scale == "link" and not family.is_linear:
        outcome += " (log odds)" if family.ratio == "odds ratio" else " (log)" if family.ratio else " (link)"
    band = f"{100 * level:g}% {'simultaneous band' if simultaneous else 'pointwise interval'}"
    is_ratio = family.name == "cox" and scale == "response"
    limits = mean_range(family) if scale == "response" else (-np.inf, np.inf)
    return plot_effects(panels, outcome, band if estimator.offered else None, limits, is_ratio)


class _Drawing:
    def __init__(
        self,
        estimator: Estimator,
        observed: Features,
        level: float,
        simultaneous: bool,
        average: bool,
        scale: str,
    ) -> None:
        self.estimator, self.observed, self.level, self.simultaneous = (
            estimator,
            observed,
            level,
            simultaneous,
        )
        self.average, self.scale = average, scale
        self.completed = estimator.fits.completions[0].features.values
        self.residuals: Residuals = estimator.fits.residuals()
        self.rows = np.unique(np.linspace(0, len(observed) - 1, POINTS_DRAWN).astype(np.intp))

    def effect(self, sweep: Sweep) -> EffectPanel:
        axis = self._axis(sweep.position, CURVE_POINTS)
        table = effects.effect(
            self.estimator, sweep, axis.grid, None, self.average, self.scale, self.level, self.simultaneous
        )
        imputed = np.isnan(self.observed.values[self.rows, sweep.position])
        rug = self.completed[self.rows, sweep.position][imputed]
        if sweep.by is None:
            return EffectPanel(axis, {"": table}, "", self._points(sweep.position, axis, table), rug)
        names = grids.words(self.observed.columns[sweep.by], sweep.levels)
        tables = [table.iloc[rows] for rows in np.arange(len(table)).reshape(len(names), -1)]
        return EffectPanel(
            axis, dict(zip(names, tables, strict=True)), str(self.observed.names[sweep.by]), None, rug
        )

    def pair(self, labels: tuple | list) -> EffectPanel | SurfacePanel:
        if len(labels) != 2 or len(set(map(self.observed.position, labels))) != 2:
            raise DataError(f"A surface takes two different covariates, not {labels!r}.")
        first, second = map(self.observed.position, labels)
        if grids.has_few_values(self.observed, second):
            return self.effect(Sweep.of(self.observed, labels[0], None, labels[1], None))
        if grids.has_few_values(self.observed, first):
            return self.pair(labels[::-1])
        across, up = self._axis(first, SURFACE_POINTS), self._axis(second, SURFACE_POINTS)
        sweep = replace(Sweep.of(self.observed, labels[0], None, None, None), by=second, levels=up.grid)
        values = self.estimator.along(sweep, across.grid, self.average, False)
        table = self.estimator.table(values, self.estimator.scale(self.scale, False), None, self.level, False)
        # The other covariates are only a backdrop here, so what counts is whether the pair occurs.
        supported = self.estimator.support.of_pair(first, second, sweep.queries(across.grid).values)
        shape = len(up.grid), len(across.grid)
        heights = table["estimate"].to_numpy().reshape(shape)
        return SurfacePanel(
            across, up, heights, supported.reshape(shape), self.completed[self.rows][:, [first, second]]
        )

    def _axis(self, position: int, size: int) -> Axis:
        column, seen = self.observed.columns[position], grids.observed_values(self.observed, position)
        grid = grids.grid_along(self.observed, position, size)
        levels = grids.labels(column, grid) if grids.is_discrete(column, seen) else None
        return Axis(str(column.name), grid, levels, grids.log_width(seen), 1 - len(seen) / len(self.observed))

    def _points(self, position: int, axis: Axis, table: pd.DataFrame) -> Points:
        """Each row's residual about the curve. A yes or a count says little alone, so those are binned."""
        places, (steps, precision) = self.completed[:, position], self.residuals
        shown = (places >= axis.grid[0]) & (places <= axis.grid[-1])
        stated, fitted, curve = (
            self.estimator.family,
            self.estimator.fits.family,
            table["estimate"].to_numpy(),
        )
        if stated.is_linear:
            rows = self.rows[shown[self.rows]]
            heights = np.interp(places[rows], axis.grid, curve) + steps[rows]
            return Points(places[rows], heights, np.isnan(self.observed.values[rows, position]), False)
        shown &= precision > 0
        edges = axis.grid if axis.levels else np.quantile(places[shown], np.arange(BINS) / BINS)
        bins = np.unique(np.searchsorted(edges, places[shown], "right"), return_inverse=True)[1]
        middles = np.bincount(bins, places[shown]) / np.bincount(bins)
        step = np.bincount(bins, (precision * steps)[shown]) / np.bincount(bins, precision[shown])
        mean = np.interp(middles, axis.grid, curve)
        mean = stated.mean(mean) if self.scale == "link" else mean
        heights = np.clip(mean + fitted.mean_slope(fitted.link(mean)) * step, *mean_range(stated))
        heights[np.abs(heights) < 1e-9 * np.abs(mean)] = 0  # A bin with no events, up to rounding.
        if self.scale == "link":
            inside = ~np.isin(heights, mean_range(stated))
            middles, heights = middles[inside], stated.link(heights[inside])
        return Points(middles, heights, np.zeros(len(middles), dtype=bool), True)
