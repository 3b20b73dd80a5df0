"""Give a column a finer basis, smoothed locally, where its partial residuals call for one."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from gapsmooth.models.basis import Block
from gapsmooth.models.bends import AKAIKE, Bins, Profile, bend_profile
from gapsmooth.models.building import Shape
from gapsmooth.models.likelihood import Slopes
from gapsmooth.models.margins import Splines
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.posterior import Posterior
from gapsmooth.models.splines import INTERVALS, orthogonal_splines

# A function whose prior variance is under this share of its sampling variance changes no fit or band.
LEAST_SIGNAL = 0.05
# The k-th function's roughness is about k⁴, so this makes its variance fall as 1 / k.
ROUGH_POWER = 0.25
# Knots double at most this often. That follows about 50 cycles, or a peak 1/200 of the range wide.
MOST_DOUBLINGS = 4
# A bin's noise is estimated as if this many more rows had shown the model's own.
PRIOR_ROWS = 4
_SIGNAL_GRID = np.geomspace(1e-3, 1e12, 61)


@dataclass(frozen=True)
class Adapted:
    """A column's block, and the smoothing of its curve that the partial residuals suggest."""

    block: Block
    smoothing: float


def adapted(
    plain: Block,
    whole: Shape,
    place: int,
    model: Posterior,
    values: np.ndarray,
    slopes: Slopes,
    outcome: Outcome,
    margin: float,
) -> Adapted | None:
    """A better block than `plain` for the model's block at `place`, or None if none gains `margin`.

    `whole` holds all the column's functions on its first knots, of which `plain` has the smoothest. One
    rival is those functions with a penalty that barely grows, for ripples and for unrelated values at a few
    levels. The other is more knots, with a penalty that varies along them.
    """
    span, current = whole.margin, model.basis.blocks[place].margins[0]
    assert isinstance(span, Splines) and isinstance(current, Splines)
    if span.size < 3:
        return None
    x = values[:, span.column]
    if not (seen := ~np.isnan(x) & (slopes.curvature > 0)).all():
        x, slopes = x[seen], slopes._replace(score=slopes.score[seen], curvature=slopes.curvature[seen])
    unit = np.clip(span.unit(x), 0, 1)
    curve = current.combined(model.coefficients[model.basis.spans[place], None]).at(unit)[:, 0]
    bins, spread = _partial_residuals(unit, curve, slopes, model, outcome)
    if np.count_nonzero(bins.precisions) < 4:
        return None
    gram, line = _beyond_the_line(span, bins), bins.criterion(np.zeros(len(bins.means)))
    smooth, _ = _best_gain(gram, whole.roughness[1 : plain.size])
    rough, spreads = _best_gain(gram, whole.roughness[1:] ** ROUGH_POWER)
    rough, splines, doubt = rough - AKAIKE, span, 1.0
    if np.count_nonzero(bins.precisions) > plain.size + 1:
        profile = bend_profile(bins, sum(part == "curve" for _, part in model.basis.penalty_names))
        if line - profile.criterion > max(smooth + margin, rough):
            splines, spreads = orthogonal_splines(span, np.sort(x), _at_knots(profile, bins))
            doubt = profile.even_share
    if splines is span and rough < smooth + margin:
        return None
    spreads = spreads[: max(np.count_nonzero(spreads * bins.precisions.sum() > LEAST_SIGNAL), 3)]
    penalties = {part: np.append(1.0, np.zeros(len(spreads))) for part in plain.penalties}
    penalties["curve"] = np.append(0, spreads[0] / spreads)
    block = Block((splines.first(len(spreads) + 1),), penalties, doubt=doubt)
    return Adapted(block, model.scale / (spreads[0] * spread**2))


def _partial_residuals(
    unit: np.ndarray, curve: np.ndarray, slopes: Slopes, model: Posterior, outcome: Outcome
) -> tuple[Bins, float]:
    """The curve plus the working residuals, in about 4 √n bins; and the spread that they are divided by."""
    doublings = np.clip(np.round(np.log2(4 * np.sqrt(outcome.count) / INTERVALS)), 1, MOST_DOUBLINGS)
    size = INTERVALS * 2 ** int(doublings)
    index = np.minimum((unit * size).astype(np.intp), size - 1)
    weight = np.bincount(index, slopes.curvature, size)
    per_weight = 1 / np.where(weight > 0, weight, np.inf)
    means = np.bincount(index, slopes.curvature * curve + slopes.score, size) * per_weight
    offsets = np.bincount(index, slopes.curvature * (unit * size - index - 0.5), size) * per_weight
    means -= weight @ means / weight.sum()
    spread = np.sqrt(weight @ means**2 / weight.sum() + model.scale / weight.mean())
    noise = np.full(size, model.scale)
    if model.fit.equations.scale is None:
        # Else an outlier, or a noisy stretch, would pass for a feature of the curve.
        squares = np.bincount(index, slopes.score**2 / slopes.curvature, size) * outcome.design_effect
        noise = (PRIOR_ROWS * model.scale + squares) / (PRIOR_ROWS + np.bincount(index, minlength=size))
    # With next to no noise, the filter would lose its digits.
    return Bins(means / spread, np.minimum(weight / noise * spread**2, 1e8), offsets), spread


def _beyond_the_line(splines: Splines, bins: Bins) -> np.ndarray:
    """Sums of products of the curves and, last, the bins' means, with a line taken out of each."""
    size = len(bins.means)
    rows = splines.at((np.arange(size) + 0.5 + bins.offsets) / size)
    columns = np.column_stack([np.ones(size), rows, bins.means])
    gram = columns.T * bins.precisions @ columns
    return gram[2:, 2:] - gram[2:, :2] @ lapack.dposv(gram[:2, :2], gram[:2, 2:])[1]


def _best_gain(gram: np.ndarray, roughness: np.ndarray) -> tuple[float, np.ndarray]:
    """How far the first curves can lower a line's criterion under this penalty, and their variances then."""
    count, roots = len(roughness), roughness**-0.5
    if count == 0:
        return 0.0, roughness
    signal, axes, _ = lapack.dsyev(gram[:count, :count] * np.outer(roots, roots))
    signal = np.maximum(signal, 1e-12 * signal[-1] + 1e-100)
    squares = (axes.T @ (roots * gram[:count, -1])) ** 2 / signal
    ratios = np.outer(_SIGNAL_GRID, signal / signal[-1])
    gains = (squares * ratios / (1 + ratios) - np.log1p(ratios)).sum(axis=1)
    return gains.max(), _SIGNAL_GRID[gains.argmax()] / signal[-1] / roughness


def _at_knots(profile: Profile, bins: Bins) -> np.ndarray:
    """The profile on knots that are no farther apart than the fit's narrowest bandwidth, (v w)^(-1/4)."""
    size = len(bins.means)
    nearby = np.convolve(bins.precisions, np.ones(9) / 9, "same")
    wanted = size * (profile.variances * nearby).max() ** 0.25
    intervals = min(INTERVALS * 2 ** int(max(np.ceil(np.log2(wanted / INTERVALS)), 1)), size)
    edges = (np.arange(intervals + 2) - 0.5) / intervals
    totals = np.interp(edges, (np.arange(size + 1) + 0.5) / size, np.r_[0, np.cumsum(profile.variances)])
    # A bend is a change of slope per interval, and intervals are longer than bins.
    return np.maximum(np.diff(totals) * (size / intervals) ** 2, 1e-12 * profile.variances.max())
