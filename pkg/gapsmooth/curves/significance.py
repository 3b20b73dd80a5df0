"""Whether a curve depends on a covariate, and whether that dependence differs between subgroups."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from gapsmooth.curves import grids
from gapsmooth.curves.bands import largest_t
from gapsmooth.curves.estimator import Estimator
from gapsmooth.curves.sweeps import Sweep

# At the typical row the grid is fine enough for a spike or a season. Other rows only look for interactions.
FINE, COARSE = 40, 7
BACKGROUNDS = 6


def effect_test(estimator: Estimator, sweep: Sweep) -> pd.Series:
    """The largest t among departures from a flat line or, with subgroups, from parallel lines."""
    estimator, example = estimator.for_subgroups(sweep), estimator.fits.completions[0].features
    layouts = [(_grid(sweep, FINE), sweep.typical_row())]
    if sweep.by is None and len(example.columns) > 1:
        rows = np.linspace(0, len(example) - 1, BACKGROUNDS).astype(np.intp)
        layouts += [(_grid(sweep, COARSE), background) for background in example.values[rows]]
    queries = replace(example, values=np.vstack([sweep.queries(*layout).values for layout in layouts]))
    between = np.eye(1) if sweep.by is None else _centring(len(sweep.levels))
    contrasts = block_diag(*(np.kron(between, _shape(grid)) for grid, _ in layouts))
    values = estimator.fits.at(queries, True)
    own = estimator.fits.family
    shape = estimator.pooled(
        values, estimator.scale("response" if own.is_linear else "link", True), contrasts
    )
    figures = estimator.if_offered([shape.fmi.mean(), *largest_t(shape.estimate, shape.total, shape.df)])

    curves = values.estimates.mean(axis=0) if values.centre is None else values.centre
    curves = own.mean(curves[: len(sweep.levels) * len(layouts[0][0])]).reshape(len(sweep.levels), -1)
    span = np.ptp(curves if sweep.by is None else curves[:, None] - curves, axis=-1).max()
    return pd.Series(
        [span, *figures], ["span", "fmi", "statistic", "p_value"], name=example.names[sweep.position]
    )


def _grid(sweep: Sweep, size: int) -> np.ndarray:
    if grids.has_few_values(sweep.observed, sweep.position):
        return grids.commonest(sweep.observed, sweep.position, size)
    return grids.grid_along(sweep.observed, sweep.position, size, trim=0.05)


def _centring(size: int) -> np.ndarray:
    return np.eye(size) - 1 / size


def _shape(grid: np.ndarray) -> np.ndarray:
    """Each point less the mean of all; and the overall trend, which is known better than any one point."""
    return np.vstack([_centring(len(grid)), np.linspace(-1, 1, len(grid)) * (len(grid) > 1)])
