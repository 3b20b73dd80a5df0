"""Whether a curve depends on a covariate, and whether that dependence differs between subgroups."""

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from gapsmooth.curves import grids
from gapsmooth.curves.bands import largest_t
from gapsmooth.curves.estimator import Estimator
from gapsmooth.curves.fits import Fits
from gapsmooth.curves.scales import level_scale
from gapsmooth.curves.sweeps import Sweep

# The mean effect's grid is fine enough for a spike or a season. Single rows only look for interactions.
FINE, COARSE = 40, 7
BACKGROUNDS = 6


def effect_test(estimator: Estimator, sweep: Sweep) -> pd.Series:
    """The largest t among departures from a flat line or, with subgroups, from parallel lines."""
    estimator = estimator.for_subgroups(sweep)
    fits, grid, coarse = estimator.fits, _grid(sweep, FINE), _grid(sweep, COARSE)
    backgrounds = _backgrounds(fits, sweep)
    more = np.vstack([sweep.queries(coarse, row).values for row in backgrounds]) if len(backgrounds) else None
    between = np.eye(1) if sweep.by is None else _centring(len(sweep.levels))
    contrasts = block_diag(np.kron(between, _shape(grid)), *[_shape(coarse)] * len(backgrounds))
    values = fits.adjusted(sweep.averages(grid), sweep.queries(grid), more)
    shape, df = estimator.pooled(values, level_scale("link", fits.family, fits.family), contrasts)
    figures = estimator.if_offered([shape.fmi.mean(), *largest_t(shape.estimate, shape.total, df)])

    values = values if fits.tuning is None else fits.at(sweep.queries(grid), False)
    curves = fits.family.mean(values.middle[: len(sweep.levels) * len(grid)]).reshape(len(sweep.levels), -1)
    span = np.ptp(curves if sweep.by is None else curves[:, None] - curves, axis=-1).max()
    name = sweep.observed.names[sweep.position]
    return pd.Series([span, *figures], ["span", "fmi", "statistic", "p_value"], name=name)


def _backgrounds(fits: Fits, sweep: Sweep) -> np.ndarray:
    """A few rows of the data, if the covariate may act through an interaction that its mean effect hides."""
    values = fits.completions[0].features.values
    joint = [range(values.shape[1])] if fits.tuning is None else fits.tuning.model.basis.interactions
    wanted = sweep.by is None and any(sweep.position in own and len(own) > 1 for own in joint)
    return values[np.linspace(0, len(values) - 1, BACKGROUNDS * wanted).astype(np.intp)]


def _grid(sweep: Sweep, size: int) -> np.ndarray:
    if grids.has_few_values(sweep.observed, sweep.position):
        return grids.commonest(sweep.observed, sweep.position, size)
    return grids.grid_along(sweep.observed, sweep.position, size, trim=0.05)


def _centring(size: int) -> np.ndarray:
    return np.eye(size) - 1 / size


def _shape(grid: np.ndarray) -> np.ndarray:
    """Each point less the mean of all; and the overall trend, which is known better than any one point."""
    return np.vstack([_centring(len(grid)), np.linspace(-1, 1, len(grid)) * (len(grid) > 1)])
