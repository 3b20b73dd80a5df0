"""The curves of several completed samples, combined by Rubin's rules."""

from dataclasses import replace

import numpy as np

from gapsmooth.curves.fits import Values
from gapsmooth.curves.scales import Scale
from gapsmooth.multiple.rubin import Combined

# A contrast with less than this share of the variance of its terms is rounding error.
ROUNDING = 1e-14


def pooled(values: Values, complete_df: float, scale: Scale, contrasts: np.ndarray | None = None) -> Combined:
    """The curve on the working `scale`, or `contrasts` of it there, by the delta method.

    The allowance for smoothing bias is scaled by the observed share of the information, 1 - λ. The
    imputer's draws already vary by its own smoothing bias, and counting both made intervals too wide.
    """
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
    observed = 1 - Combined.of(deviations, variance + allowance).missing_share
    within = variance + allowance * square(observed, observed) + square(bias, bias)
    # Only the sampling variance is made from residuals. The rest dilutes its noise.
    sampling, whole = (own.diagonal() if own.ndim == 2 else own for own in (variance, within))
    diluted = np.divide(whole, sampling, out=np.ones(len(whole)), where=sampling > 0)
    df = np.minimum(df * np.maximum(diluted, 1) ** 2, complete_df)
    return replace(Combined.of(deviations, within, df), estimate=estimate)
