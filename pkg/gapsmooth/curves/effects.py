"""Tables of one covariate's effect: its curve, its comparisons and its slopes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gapsmooth.curves import grids
from gapsmooth.curves.estimator import Estimator
from gapsmooth.curves.scales import LEVEL_SCALES
from gapsmooth.curves.sweeps import Sweep
from gapsmooth.data.arguments import one_of
from gapsmooth.errors import DataError
from gapsmooth.models.building import MOST_PAIRED_LEVELS


def effect(
    estimator: Estimator, sweep: Sweep, grid: np.ndarray, baseline: float | None, average: bool,
    scale: str | None, level: float, simultaneous: bool,
) -> pd.DataFrame:  # fmt: skip
    compares = baseline is not None or sweep.versus is not None
    points, within = grid, np.eye(len(grid))
    if baseline is not None:
        points, within = np.append(grid, baseline), np.hstack([within, -np.ones((len(grid), 1))])
    estimator = estimator.for_subgroups(sweep)
    chosen = estimator.scale(scale, compares)
    values = estimator.along(sweep, points, average, simultaneous or compares)
    contrasts = sweep.contrasts(within) if compares else None
    return estimator.table(values, chosen, contrasts, level, simultaneous).set_axis(sweep.index(grid))


def slope(
    estimator: Estimator, sweep: Sweep, grid: np.ndarray | None, average: bool, scale: str | None,
    level: float, simultaneous: bool,
) -> pd.DataFrame:  # fmt: skip
    """Central differences at each point of the grid or, with none, at each row's own value."""
    column, seen = (
        sweep.observed.columns[sweep.position],
        grids.observed_values(sweep.observed, sweep.position),
    )
    if column.is_categorical or len(pd.unique(seen)) < 3:
        raise DataError(
            f"{column.name!r} has levels, not a slope. Use effect({column.name!r}, baseline=...)."
        )
    estimator = estimator.for_subgroups(sweep)
    default = "link" if estimator.family.name == "cox" else "response"
    chosen = estimator.scale(one_of("scale", scale or default, LEVEL_SCALES), True)
    centres = np.median(seen, keepdims=True) if grid is None else grid
    steps = estimator.fits.slope_step * grids.local_range(seen, centres)
    supported = estimator.supports(sweep, centres, average)
    if grid is None:
        values = estimator.fits.averaged(sweep.averages(np.append(-steps, steps), shifts=True))
        supported = estimator.support.on_columns(sweep.queries(centres).values, sweep.columns[1:])
    else:
        values = estimator.along(sweep, np.append(grid - steps, grid + steps), average, True)
    # A step past the last observed value is no extrapolation of the slope at that value.
    values = values._replace(supported=np.tile(supported.reshape(len(sweep.levels), -1), 2).ravel())
    contrasts = sweep.contrasts(np.hstack([np.diag(-0.5 / steps), np.diag(0.5 / steps)]))
    return estimator.table(values, chosen, contrasts, level, simultaneous).set_axis(sweep.index(grid))


def comparisons(
    estimator: Estimator, sweeps: Sequence[Sweep], average: bool, scale: str | None, level: float
) -> pd.DataFrame:
    """For each covariate that varies: its quartiles compared, or its commonest levels with the first."""
    tables, rows = [], []
    for sweep in sweeps:
        column, points = sweep.observed.columns[sweep.position], _compared(sweep)
        if len(points) > 1:
            tables.append(_comparison(estimator.for_subgroups(sweep), sweep, points, average, scale, level))
            first, *others = grids.words(column, points)
            groups = [()] if sweep.by is None else [(group,) for group in sweep.index(None)]
            rows += [(*group, column.name, f"{other} vs {first}") for group in groups for other in others]
    if not tables:
        return pd.DataFrame(columns=["estimate", "se", "lower", "upper", "df", "fmi", "supported"])
    subgroups = [] if sweeps[0].by is None else [sweeps[0].observed.names[sweeps[0].by]]
    index = pd.MultiIndex.from_tuples(rows, names=[*subgroups, "covariate", "comparison"])
    return pd.concat(tables, ignore_index=True).set_axis(index)


def usual_scale(estimator: Estimator) -> str:
    """That of a table of effects: the one in which the fitted model is additive."""
    family = estimator.fits.family
    return "response" if family.is_linear else "link" if family.ratio is None else "ratio"


def _comparison(
    estimator: Estimator, sweep: Sweep, points: np.ndarray, average: bool, scale: str | None, level: float
) -> pd.DataFrame:
    usual = usual_scale(estimator)
    if average or scale not in (None, usual):
        return effect(estimator, sweep, points[1:], points[0], average, scale or usual, level, False)
    values = estimator.fits.adjusted(sweep.averages(points), sweep.queries(points))
    values = values._replace(supported=estimator.supports(sweep, points, True))
    contrasts = sweep.contrasts(np.eye(len(points))[1:] - np.eye(len(points))[0])
    return estimator.table(values, estimator.scale(usual, True), contrasts, level, False)


def _compared(sweep: Sweep) -> np.ndarray:
    if grids.has_few_values(sweep.observed, sweep.position):
        return grids.commonest(sweep.observed, sweep.position, MOST_PAIRED_LEVELS)
    seen = grids.observed_values(sweep.observed, sweep.position)
    low, high = np.quantile(seen, [0.25, 0.75], method="lower")
    if low == high:  # Most rows share one value, such as 0, so it is set against the median of the rest.
        high = np.quantile(seen[seen != low], 0.5, method="lower")
    return np.array([low, high])
