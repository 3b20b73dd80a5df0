"""Imputed values drawn from their distribution, so that the file agrees with the fit's estimates."""

import zlib

import numpy as np

from gapsmooth.survey.balancing import Margin, balanced, cuts_of
from gapsmooth.survey.estimator import level_probabilities
from gapsmooth.survey.item import ImputedItem
from gapsmooth.survey.regressors import rank_scores
from gapsmooth.survey.sample import DRAW_STREAM

QUARTILES = (0.25, 0.5, 0.75)


def balanced_draws(item: ImputedItem, start: np.ndarray | None = None) -> np.ndarray:
    """A respondent's value for each nonrespondent, beginning from `start` if it is given.

    The total and the distribution function come close to the fit's, overall and in each planned domain.
    """
    sample, answers = item.sample, item.sample.answers
    # Items that shared a stream would be drawn in step, and so look associated. Each takes its own from
    # the order of its answers, which no change of name or units moves.
    rng = sample.generator(DRAW_STREAM, zlib.crc32(np.argsort(answers, kind="stable").astype("<i8").data))
    values, position = np.unique(answers, return_inverse=True)
    missing = sample.missing
    if sample.levels is not None:
        cumulative = np.cumsum(
            np.maximum(level_probabilities(sample.levels, item.filled[missing]), 0), axis=1
        )

    def draw() -> np.ndarray:
        if sample.levels is None:
            return position[item.donor_weights[0].draw(rng)[missing]]
        return np.argmax(cumulative > rng.random((len(cumulative), 1)) * cumulative[:, -1:], axis=1)

    drawn = draw() if start is None else np.searchsorted((values[1:] + values[:-1]) / 2, start)
    codings = [
        [_margin(item, values, codes == code) for code in np.unique(codes[missing])]
        for codes in (np.zeros(len(missing), dtype=np.intp), *sample.planned)
    ]
    ranks = rank_scores(values, np.sort(answers)) / np.sqrt(12) + 0.5 if sample.levels is None else None
    return values[balanced(drawn, draw, values, sample.weight[missing], codings, ranks, rng)]


def _margin(item: ImputedItem, values: np.ndarray, inside: np.ndarray) -> Margin:
    """The fit's estimates for a domain, less what its respondents supply."""
    sample = item.sample
    weight, gaps, donors = sample.weight, inside & sample.missing, inside & sample.donors
    counts = np.zeros(len(values))
    if weight[gaps].any():
        found, estimated = item.distribution(np.flatnonzero(sample.eligible)[inside])
        counts[np.searchsorted(values, found)] = estimated
    supplied = np.bincount(np.searchsorted(values, sample.y[donors]), weight[donors], len(values))
    cuts, size = cuts_of(counts), counts.sum() or 1.0
    shares = np.clip(np.cumsum(counts)[cuts] / size, 0, 1)
    squares = weight[inside] @ weight[inside] or 1.0
    spread = counts @ (values - counts @ values / size) ** 2 / size
    has_total = sample.levels is None and spread > 0
    limits = np.tile([-np.inf, np.inf], (len(cuts), 1))
    for share in QUARTILES if has_total else ():
        at = np.searchsorted(shares, share - 1e-12)
        limits[at, 0] = share * size
        limits[at - 1 : at, 1] = np.minimum(limits[at - 1 : at, 1], share * size)
    return Margin(
        rows=np.flatnonzero(inside[sample.missing]),
        cuts=cuts,
        below=np.cumsum(counts - supplied)[cuts],
        # No share is known more closely than to one row.
        below_se=np.sqrt(squares * (shares * (1 - shares) + 1 / inside.sum())),
        limits=limits - np.cumsum(supplied)[cuts, None],
        total=weight[gaps] @ item.filled[gaps, 0],
        total_se=np.sqrt(squares * spread) if has_total else np.inf,
    )
