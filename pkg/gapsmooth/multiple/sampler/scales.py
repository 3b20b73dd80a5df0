"""The scale on which a column is a trend plus a residual: its own, its logarithm, or its normal scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

# Knots of normal scores are this many standard deviations apart.
KNOT_SPACING = 0.6


@dataclass(frozen=True)
class Scale:
    """z is linear between `knots` of x, or of its logarithm, and goes on in a line beyond the last."""

    knots: np.ndarray
    scores: np.ndarray
    logged: bool = False

    @classmethod
    def linear(cls, x: np.ndarray, logged: bool = False) -> Self:
        x = np.log(x) if logged else x
        low, width = x.min(), np.ptp(x) or 1.0
        centre, spread = ((x - low) / width).mean(), ((x - low) / width).std() or 1.0
        return cls(np.array([low, low + width]), (np.array([0.0, 1.0]) - centre) / spread, logged)

    @classmethod
    def normal_scores(cls, x: np.ndarray) -> Self:
        logged = has_logarithm(x)
        ordered, scores = np.sort(np.log(x) if logged else x), expected_scores(len(x))
        wanted = np.linspace(scores[0], scores[-1], int(np.ptp(scores) / KNOT_SPACING) + 2)
        knots = np.unique(ordered[np.minimum(np.searchsorted(scores, wanted), len(x) - 1)])
        middles = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right") - 1) // 2
        return cls(knots, scores[middles], logged)

    @property
    def is_linear(self) -> bool:
        return len(self.knots) == 2 and not self.logged

    def forward(self, x: np.ndarray) -> np.ndarray:
        return _extended(np.log(np.maximum(x, 1e-300)) if self.logged else x, self.knots, self.scores)

    def back(self, z: np.ndarray) -> np.ndarray:
        x = _extended(z, self.scores, self.knots)
        return np.exp(np.clip(x, -300, 300)) if self.logged else x

    def log_slopes(self, x: np.ndarray) -> np.ndarray:
        x = np.log(x) if self.logged else x
        slopes = np.log(np.diff(self.scores) / np.diff(self.knots))[np.searchsorted(self.knots[1:-1], x)]
        return slopes - x if self.logged else slopes


@dataclass(frozen=True)
class Steps:
    """For a column with heavy ties: each of its `values` stands for the z between two `edges`."""

    values: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> Self:
        values, counts = np.unique(x, return_counts=True)
        return cls(values, ndtri(np.append(0, np.cumsum(counts)) / len(x)))

    def interval(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The z of the values from `low` to `high`, or of the next value if there is none."""
        first = np.minimum(np.searchsorted(self.values, low), len(self.values) - 1)
        return self.edges[first], self.edges[
            np.maximum(np.searchsorted(self.values, high, "right"), first + 1)
        ]

    def back(self, z: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.edges[1:-1], z)]


def has_logarithm(x: np.ndarray) -> bool:
    """Whether x is positive, and varies enough for its logarithm to be another scale."""
    return bool(0 < 2 * x.min() < x.max())


def expected_scores(count: int) -> np.ndarray:
    return ndtri((np.arange(count) + 0.5) / count)


def normal_scores(x: np.ndarray) -> np.ndarray:
    """Of each value's middle rank. Gaps stay."""
    seen, scores = ~np.isnan(x), x.copy()
    _, ranks, counts = np.unique(x[seen], return_inverse=True, return_counts=True)
    scores[seen] = ndtri((np.cumsum(counts) - counts / 2) / seen.sum())[ranks]
    return scores


def censored_scale(x: np.ndarray, censored: np.ndarray) -> Scale:
    """x or its logarithm, whichever is straighter against its normal scores, standardised by that line.

    A `censored` x is its limit, which gives it a rank and no more (regression on order statistics).
    """
    scores = normal_scores(x)[~censored]
    options = [Scale.linear(x[~censored], logged) for logged in {False, bool(x.min() > 0)}]
    best = max(options, key=lambda scale: np.corrcoef(scale.forward(x[~censored]), scores)[0, 1])
    slope, intercept = np.polyfit(scores, best.forward(x[~censored]), 1)
    return Scale(best.knots, (best.scores - intercept) / slope, best.logged)


def log_likelihood(scale: Scale, x: np.ndarray, fitted: np.ndarray) -> float:
    """Of x = back(fitted + residual), for residuals of any one law, whose entropy comes from their spacings.

    It is highest on the scale where the residuals depend least on the trend, whether or not they are normal.
    """
    ordered, gap = np.sort(scale.forward(x) - fitted), max(int(np.sqrt(len(x)) / 2), 1)
    places = np.arange(len(x))
    above, below = np.minimum(places + gap, len(x) - 1), np.maximum(places - gap, 0)
    spacings = np.maximum(ordered[above] - ordered[below], 1e-300) / (above - below)
    return float(scale.log_slopes(x).sum() - np.log(spacings).sum())


def truncated_normal(
    mean: np.ndarray, sd: float, low: np.ndarray, high: np.ndarray, uniform: np.ndarray
) -> np.ndarray:
    """Quantiles of a normal law between two limits, exact however far out they lie."""
    sd = max(sd, 1e-9)
    below, above = (low - mean) / sd, (high - mean) / sd
    sign = np.where(below > -above, -1.0, 1.0)
    first, last = (log_ndtr(np.clip(end, -1e9, 1e9)) for end in np.sort([sign * below, sign * above], axis=0))
    level = last + np.log1p(uniform * np.expm1(first - last))
    return np.clip(mean + sign * sd * ndtri_exp(np.minimum(level, -1e-16)), low, high)


def _extended(x: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    slopes = np.diff(heights) / np.diff(knots)
    piece = np.searchsorted(knots[1:-1], x) if len(knots) > 2 else 0
    return heights[piece] + (x - knots[piece]) * slopes[piece]
