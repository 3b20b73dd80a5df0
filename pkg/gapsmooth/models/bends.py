"""How much a curve bends along its column: the variance of its second differences, place by place.

The curve is seen through the means of narrow bins. Its level and slope then form a state-space model, so
the likelihood of any variances, and its gradient, take one pass each way (Durbin and Koopman 2012, §4.5).
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gapsmooth.models.caution import median_variance
from gapsmooth.runtime.compiling import compiled

# The standard deviation, in bins, of the narrowest window. Each next one is twice as wide.
NARROWEST = 1.5
UPDATES = 16
# The price of one parameter, in -2 log likelihood.
AKAIKE = 2.0
# Variances of a bend, over that of the mean of a typical bin, among which an even one is sought.
_EVEN_GRID = np.geomspace(1e-12, 1e6, 55)
# Under a peak, that even variance falls by one of these factors.
_FLOORS = np.geomspace(1e-8, 1, 13)
_NO_PULLS = np.empty((2, 0))


@dataclass(frozen=True)
class Bins:
    """Each bin's mean outcome, its precision (0 if empty), and its rows' mean offset from its centre."""

    means: np.ndarray
    precisions: np.ndarray
    offsets: np.ndarray

    def criterion(self, variances: np.ndarray) -> float:
        """-2 log likelihood, less a constant, when the bends have these variances."""
        return _passes(self.means, self.precisions, self.offsets, variances, _NO_PULLS)

    def criteria(self, variances: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The criterion when each of the `levels` is added to every variance."""
        return _even_criteria(self.means, self.precisions, self.offsets, variances, levels)


@dataclass(frozen=True)
class Profile:
    """The variance of the bend at each bin, averaged over rival models.

    Attributes
    ----------
    criterion
        -2 log of the models' mean likelihood, after each has paid for what it chose.
    even_share
        The posterior probability that the variance is the same everywhere.
    """

    variances: np.ndarray
    criterion: float
    even_share: float


def bend_profile(bins: Bins, n_curves: int) -> Profile:
    """Average the even variance and, for each width, the likeliest even variance with peaks of that width.

    `n_curves` is the number of curves in which peaks are being sought.
    """
    size = len(bins.means)
    levels = _EVEN_GRID / bins.precisions.mean()
    criteria = bins.criteria(np.zeros(size), levels)
    # The smoothest curve is the first mode of a free beam, whose eigenvalue is 4.73⁴.
    even = median_variance(levels, criteria, 4.73**4 / (size**3 * bins.precisions.sum()))
    profiles, costs = [np.full(size, even)], [criteria.min()]
    for width in NARROWEST * 2.0 ** np.arange(np.log2(size / (10 * NARROWEST))):
        # A peak pays for its height, and the logarithm of the number of places it could take.
        price = AKAIKE + np.log(n_curves * size / (4 * width))
        peaks, count = _peaks(bins, even, width, price)
        criteria = bins.criteria(peaks, even * _FLOORS)
        profiles.append(peaks + even * _FLOORS[criteria.argmin()])
        costs.append(criteria.min() + count * price)
    shares = np.exp((min(costs) - np.array(costs)) / 2)
    total = shares.sum()
    return Profile(shares @ profiles / total, min(costs) - 2 * np.log(total), shares[0] / total)


def _peaks(bins: Bins, even: float, width: float, price: float) -> tuple[np.ndarray, int]:
    """The likeliest sum of Gaussian windows, cut down to its best peak and those that earn their price."""
    variances = np.full(len(bins.means), even)
    criterion = _fit_windows(bins.means, bins.precisions, bins.offsets, _window(width), variances)
    is_trough = (variances[1:-1] < variances[:-2]) & (variances[1:-1] <= variances[2:])
    peak_of = np.cumsum(np.concatenate([[False], is_trough, [False]]))
    losses = np.array([bins.criterion(variances * (peak_of != peak)) for peak in range(peak_of[-1] + 1)])
    kept = (losses > criterion + price) | (losses == losses.max())
    return variances * kept[peak_of], int(kept.sum())


@cache
def _window(width: float) -> np.ndarray:
    reach = int(4 * width)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)


@compiled
def _passes(
    means: np.ndarray, precisions: np.ndarray, offsets: np.ndarray, variances: np.ndarray, pulls: np.ndarray
) -> float:
    """The criterion. If `pulls` has room, the slope in each variance is left as `pulls[1] - pulls[0]`."""
    size = len(means)
    gains = np.zeros((pulls.shape[1], 4))
    # The means have unit spread, so this start is as good as knowing nothing.
    level, slope, p00, p01, p11 = 0.0, 0.0, 1e3, 0.0, 1e1
    criterion, product = 0.0, 1.0
    for k in range(size):
        if precisions[k] > 0:
            m0, m1 = p00 + p01 * offsets[k], p01 + p11 * offsets[k]
            spread = m0 + m1 * offsets[k] + 1 / precisions[k]
            surprise, inverse = means[k] - level - slope * offsets[k], 1 / spread
            criterion, product = criterion + surprise * surprise * inverse, product * spread
            # Logarithms are slow, so spreads are multiplied for as long as is safe.
            if not 1e-200 < product < 1e200:
                criterion, product = criterion + np.log(product), 1.0
            g0, g1 = m0 * inverse, m1 * inverse
            if len(gains):
                gains[k, 0], gains[k, 1], gains[k, 2], gains[k, 3] = g0, g1, surprise * inverse, inverse
            level, slope = level + g0 * surprise, slope + g1 * surprise
            p00, p01, p11 = p00 - g0 * m0, p01 - g0 * m1, p11 - g1 * m1
        # The bend falls half way to the next bin.
        bend = variances[k]
        level, p00, p01, p11 = level + slope, p00 + 2 * p01 + p11 + bend / 4, p01 + p11 + bend / 2, p11 + bend
    r0 = r1 = n00 = n01 = n11 = 0.0
    for k in range(len(gains) - 1, -1, -1):
        pulls[0, k], pulls[1, k] = (r0 / 2 + r1) ** 2, n00 / 4 + n01 + n11
        r1, n01, n11 = r0 + r1, n00 + n01, n00 + 2 * n01 + n11
        g0, g1, z = gains[k, 0], gains[k, 1], offsets[k]
        step = gains[k, 2] - g0 * r0 - g1 * r1
        a0, a1 = n00 * g0 + n01 * g1, n01 * g0 + n11 * g1
        news = gains[k, 3] + g0 * a0 + g1 * a1
        r0, r1 = r0 + step, r1 + step * z
        n00, n01, n11 = n00 - 2 * a0 + news, n01 - a0 * z - a1 + news * z, n11 - 2 * a1 * z + news * z * z
    return criterion + np.log(product)


@compiled
def _even_criteria(
    means: np.ndarray, precisions: np.ndarray, offsets: np.ndarray, base: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    criteria, variances, pulls = np.empty(len(levels)), np.empty(len(means)), np.empty((2, 0))
    for index in range(len(levels)):
        for k in range(len(means)):
            variances[k] = base[k] + levels[index]
        criteria[index] = _passes(means, precisions, offsets, variances, pulls)
    return criteria


@compiled
def _fit_windows(
    means: np.ndarray, precisions: np.ndarray, offsets: np.ndarray, window: np.ndarray, variances: np.ndarray
) -> float:
    """From an even start, move `variances` towards the likeliest sum of windows, by MacKay's updates."""
    size, reach = len(means), len(window) // 2
    stride, even = max(reach // 6, 1), variances[0]
    heights, pulls = np.empty((size - 1) // stride + 2), np.empty((2, size))
    for j in range(len(heights)):
        heights[j] = even * stride * 1.6 / reach
    criterion = 0.0
    for _ in range(UPDATES):
        for k in range(size):
            variances[k] = 1e-6 * even
        for j in range(len(heights)):
            for k in range(max(j * stride - reach, 0), min(j * stride + reach + 1, size)):
                variances[k] += heights[j] * window[k - j * stride + reach]
        criterion = _passes(means, precisions, offsets, variances, pulls)
        for j in range(len(heights)):
            found, expected = 0.0, 1e-300
            for k in range(max(j * stride - reach, 0), min(j * stride + reach + 1, size)):
                found += pulls[0, k] * window[k - j * stride + reach]
                expected += pulls[1, k] * window[k - j * stride + reach]
            heights[j] *= min(max(found / expected, 0.01), 100.0)
    return criterion
