"""B-splines as polynomial tables, and the splines that suit one column of data."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.interpolate import BSpline

from gapsmooth.models.margins import Splines, Warp

INTERVALS = 21
POINTS_PER_KNOT = 12
# Unevenness is the Kullback-Leibler distance of a column's values from the uniform law on their range:
# about 0.4 for a normal sample, 0.9 for an exponential one and 1.6 for a lognormal one.
NEEDS_WARP = 0.85
EVEN_ENOUGH = 0.45
LOPSIDED = 0.7


def polynomial_table(functions: Callable[[np.ndarray], np.ndarray], intervals: int, order: int) -> np.ndarray:
    """A `Splines` table of functions on [0, 1] that are polynomials on equal intervals, and lines beyond.

    A polynomial is known from a few values, so this is exact.
    """

    def pieces(starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        values = functions(np.add.outer(starts, offsets).ravel() / intervals)
        return np.linalg.solve(
            np.vander(offsets, increasing=True), values.reshape(len(starts), len(offsets), -1)
        )

    inner = pieces(np.arange(intervals), (np.arange(order + 1) + 0.5) / (order + 1))
    table = np.zeros((intervals + 2, max(order + 1, 2), inner.shape[2]))
    table[1:-1, : order + 1] = inner
    table[:1, :2] = pieces(np.array([0]), np.array([-1.0, -2.0]))
    table[-1:, :2] = pieces(np.array([intervals]), np.array([1.0, 2.0]))
    return table


@cache
def bend_table(intervals: int) -> np.ndarray:
    """Cubic splines as a constant, a line, and one bend for each knot.

    A bend's coefficient is a second difference of the B-spline coefficients, which is proportional to the
    curve's second derivative at that knot. So a P-spline's penalty is the identity on the bends.
    """
    size = intervals + 3
    ramps = np.maximum(np.arange(size)[:, None] - np.arange(1, size - 1), 0.0)
    flat = np.vander(np.linspace(-1, 1, size), 2, increasing=True)
    ramps -= flat @ np.linalg.lstsq(flat, ramps)[0]
    spline = BSpline(np.arange(-3, size + 1) / intervals, np.hstack([flat, ramps]), 3)

    def continued(x: np.ndarray) -> np.ndarray:
        inside = np.clip(x, 0, 1)
        return spline(inside) + (x - inside)[:, None] * spline(inside, nu=1)

    return polynomial_table(continued, intervals, 3)


def natural_splines(column: int, observed: np.ndarray) -> tuple[Splines, np.ndarray]:
    """A line and curves, smoothest first, with their penalties (0, 1, ...).

    The column needs two distinct values.
    """
    ordered = np.sort(observed)
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    warp = _evening_warp(distinct)
    ends = distinct[[0, -1]] if warp is None else warp(distinct[[0, -1]])
    plain = Splines(column, bend_table(INTERVALS), ends[0], ends[1], warp)
    splines, spreads = orthogonal_splines(plain, ordered, np.ones(INTERVALS + 1))
    return splines, np.append(0, spreads[:1] / spreads)


def orthogonal_splines(
    span: Splines, ordered: np.ndarray, variances: np.ndarray
) -> tuple[Splines, np.ndarray]:
    """A line and curves on the range of `span`, for a prior that gives the knots' bends these `variances`.

    This is the Demmler-Reinsch form of the P-spline: over the sorted values the functions have mean 0 and
    variance 1 and are uncorrelated, and so are their coefficients under the prior. Also returned are the
    curves' prior variances, the largest first.
    """
    splines = replace(span, table=bend_table(len(variances) - 1) * np.sqrt(np.append([1, 1], variances)))
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    most = POINTS_PER_KNOT * max(len(variances), 2 * INTERVALS)
    # With many ties, evenly spaced ranks would miss the rarer values.
    if len(ordered) > most:
        ordered = np.append(_spaced(ordered, most), _spaced(distinct, most // 20))
    values = splines(ordered)
    moments = values.T @ values / len(values)
    trend = np.linalg.solve(moments[:2, :2], moments[:2, 2:])
    spreads, curves = np.linalg.eigh(moments[2:, 2:] - moments[2:, :2] @ trend)
    count = min(len(distinct) - 2, int(np.count_nonzero(spreads > 1e-11 * moments[2:, 2:].trace())))
    spreads, curves = spreads[::-1][:count], curves[:, ::-1][:, :count]
    matrix = np.zeros((splines.size, count + 1))
    matrix[:2, 0] = np.array([-moments[0, 1], 1]) / values[:, 1].std()
    matrix[2:, 1:] = curves / np.sqrt(spreads)
    matrix[:2, 1:] = -trend @ matrix[2:, 1:]
    return splines.combined(matrix), spreads


def _spaced(ordered: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(ordered))
    return ordered[np.arange(count) * (len(ordered) - 1) // (count - 1)]


def _evening_warp(distinct: np.ndarray) -> Warp | None:
    """A warp that spreads skewed or long-tailed values over the knots; None if they need none."""
    points = _spaced(distinct, 21)
    if len(points) == 21 and points[0] >= 0:
        # For positive amounts the logarithm is the natural scale; a milder warp blurs the small values.
        logarithm = Warp(0.0, points[1])
        if _unevenness(logarithm(points)) <= LOPSIDED <= _unevenness(points):
            return logarithm
    if len(points) < 5 or _unevenness(points) < NEEDS_WARP:
        return None
    centres = points[[0, len(points) // 2, -1]]
    scales = (points[-1] - points[0]) * 0.5 ** np.arange(1, 40)
    unevenness = _unevenness(np.arcsinh((points - centres[:, None]) / scales[:, None, None]))
    scale = np.argmax(unevenness.min(axis=1) <= max(EVEN_ENOUGH, unevenness.min() + 0.05))
    return Warp(centres[unevenness[scale].argmin()], scales[scale])


def _unevenness(points: np.ndarray) -> np.ndarray:
    gaps = np.diff(points)
    return -np.log(np.maximum(gaps / gaps.mean(axis=-1, keepdims=True), 1e-300)).mean(axis=-1)
