"""The curves of several completed samples, combined by Rubin's rules."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gapsmooth.curves.fits import Values
from gapsmooth.curves.scales import Scale
from gapsmooth.multiple.rubin import Combined

# A contrast with less than this share of the variance of its terms is rounding error.
ROUNDING = 1e-14


class Pooled(NamedTuple):
    """`df` is Barnard and Rubin's, or less at a point whose variance rests on few rows."""

    combined: Combined
    df: np.ndarray


def pooled(values: Values, complete_df: float, scale: Scale, contrasts: np.ndarray | None = None) -> Pooled:
    """The curve on the working `scale`, or `contrasts` of it there, by the delta method."""
    square = np.outer if values.variance.ndim == 2 else np.multiply
    estimate, slope = scale.forward(values.middle)
    deviations, bias = (values.estimates - values.estimates[0]) * slope, values.bias * slope
    variance, allowance = np.array([values.variance, values.allowance]) * square(slope, slope)
    df = values.df
    if contrasts is not None:
        df = np.inf if values.units is None else values.units.times(contrasts * slope).df
        terms = np.abs(contrasts) @ np.sqrt(np.maximum((variance + allowance).diagonal(), 0))
        spread = np.einsum("ij,ij->i", contrasts @ (variance + allowance), contrasts)
        estimate, bias, deviations = contrasts @ estimate, contrasts @ bias, deviations @ contrasts.T
        real = (spread > ROUNDING * terms**2) | (terms == 0)
        contrasts, deviations = contrasts * real[:, None], deviations * real
        variance, allowance = contrasts @ variance @ contrasts.T, contrasts @ allowance @ contrasts.T
    within = variance + allowance + square(bias, bias)
    combined = replace(Combined.of(deviations, within, complete_df), estimate=estimate)
    return Pooled(combined, np.minimum(combined.df, _satterthwaite(combined, variance, df)))


def _satterthwaite(combined: Combined, sampling: np.ndarray, sampling_df: np.ndarray | float) -> np.ndarray:
    """The degrees of freedom of a total whose noisy parts are the sampling and the between variance."""
    total = combined.se**2
    own = sampling.diagonal() if sampling.ndim == 2 else sampling
    share = np.divide(own, total, out=np.zeros(len(total)), where=total > 0)
    inverse = share**2 / sampling_df + combined.missing_share**2 / max(combined.m - 1, 1)
    return np.divide(1, inverse, out=np.full(len(total), np.inf), where=inverse > 0)
