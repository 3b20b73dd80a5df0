"""The scale on which a figure is reported, and the one on which its interval is worked out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from gapsmooth.data.arguments import one_of
from gapsmooth.errors import DataError
from gapsmooth.models.families import Family

# Gives a function's values and its derivatives.
Map = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

LEVEL_SCALES = ("response", "link")
RATIO_SCALES = ("ratio", "risk_ratio")
# The exponential of anything wider overflows.
WIDEST_LOG = 700.0


@dataclass(frozen=True)
class Scale:
    """`forward` takes the fits' values to where errors are about normal, and `back` to what is reported."""

    forward: Map
    back: Map


def level_scale(name: str, fitted: Family, stated: Family) -> Scale:
    """For the curve itself. `fitted` is the family of the fits, and `stated` that of the outcome."""
    if one_of("scale", name, LEVEL_SCALES) == "link":
        return Scale(partial(_link, fitted, stated), _same)
    return Scale(_same, partial(_mean_in_range, fitted, stated))


def contrast_scale(name: str, fitted: Family, stated: Family) -> Scale:
    """For a comparison: a difference of means or of links, or a ratio."""
    one_of("scale", name, LEVEL_SCALES + RATIO_SCALES)
    if name == "risk_ratio" and stated.name == "cox":
        raise DataError("A hazard gives no risk ratio without a time. Use scale='ratio', or survival().")
    if name == "response":
        return Scale(partial(_mean, fitted), _same)
    if name == "link":
        return Scale(partial(_link, fitted, stated), _same)
    if name == "ratio" and stated.ratio is not None:
        return Scale(partial(_link, fitted, stated), _exp)
    return Scale(partial(_log_mean, fitted), _exp)


def mean_range(stated: Family) -> tuple[float, float]:
    """The values that the outcome's mean can take."""
    return (0, 1) if stated.name == "binomial" else (-np.inf if stated.name == "gaussian" else 0, np.inf)


def _same(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values, np.ones_like(values)


def _exp(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ratios = np.exp(np.minimum(values, WIDEST_LOG))
    return ratios, ratios


def _mean(fitted: Family, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return fitted.mean(eta), fitted.mean_slope(eta)


def _mean_in_range(fitted: Family, stated: Family, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A smoother without a link can stray outside the range. The truth cannot, so clipping loses nothing."""
    return np.clip(fitted.mean(eta), *mean_range(stated)), fitted.mean_slope(eta)


def _link(fitted: Family, stated: Family, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if fitted.is_linear == stated.is_linear:
        return _same(eta)
    linked = stated.link(_inside(eta, *mean_range(stated)))
    return linked, 1 / stated.mean_slope(linked)


def _log_mean(fitted: Family, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = _inside(fitted.mean(eta), 0, np.inf)
    return np.log(mean), fitted.mean_slope(eta) / mean


def _inside(mean: np.ndarray, low: float, high: float) -> np.ndarray:
    if (outside := (mean <= low) | (mean >= high)).any():
        raise DataError(
            f"The curve is {mean[outside][0]:.3g} at one of these points, so it has no ratio or link there. "
            "Use scale='response', or fit Additive() with a family whose mean is always positive."
        )
    return mean
