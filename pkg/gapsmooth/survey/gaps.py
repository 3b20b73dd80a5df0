"""Predictors that have gaps of their own: each is drawn, kept with its gaps as a level, or left out."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit

from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.multiple.predictor_gaps import draw_predictor_gaps
from gapsmooth.survey.gap_costs import GapCosts
from gapsmooth.survey.regressors import Coding
from gapsmooth.survey.response import ridge_logistic
from gapsmooth.survey.sample import GAP_STREAM, Sample
from gapsmooth.survey.sketch import MOST_SCORES, Sketch
from gapsmooth.survey.skips import SkipPatterns

# Gaps are left undrawn if that adds under this share to the squared error: a bias of 0.14 standard errors.
TOLERATED = 0.02
# Their noise adds a tenth to the part of the variance that the predictors' gaps cause.
DRAWS = 10
# The imputer learns from this many respondents with no gap to draw. Its parameters' noise is counted.
MOST_COMPLETE_ROWS = 2_000

Gaps = dict[Hashable, np.ndarray]


def plan_gaps(
    sample: Sample, not_asked: Mapping[Hashable, np.ndarray], may_drop: bool
) -> tuple[Sample, Gaps]:
    """The sample with every quick treatment that is harmless, and the gaps that are left to draw.

    `not_asked` marks, for some predictors, the rows that are declared to have no true value.
    """
    features, holes = sample.features, np.isnan(sample.features.values)
    if not sample.has_gaps or not holes.any():
        return sample, {}
    costs, patterns = GapCosts(sketch := Sketch(sample)), SkipPatterns(sample)
    to_draw, dropped, values = {}, {}, features.values.copy()
    for position, name in enumerate(features.names):
        if costs.follows_the_item(position):
            dropped[name] = "asked only after some answers to the item, and missing along with it"
            continue
        gaps = holes[:, position] & ~not_asked.get(name, np.False_)
        if costs.as_level(position, gaps[sketch.rows]) < TOLERATED:
            continue
        gaps[gaps] = ~patterns.not_asked(position, np.flatnonzero(gaps))
        if costs.as_level(position, gaps[sketch.rows]) < TOLERATED:
            continue
        if costs.at_random(position, gaps[sketch.rows]) < TOLERATED:
            known = values[sample.sampled & ~holes[:, position], position]
            values[gaps, position] = sample.generator(GAP_STREAM, 2, position).choice(known, gaps.sum())
        elif may_drop and costs.left_out(position, gaps[sketch.rows]) < TOLERATED:
            share = holes[sample.missing, position].mean()
            dropped[name] = f"missing along with the item, for {share:.0%} of nonrespondents"
        else:
            to_draw[name] = gaps
    kept = replace(features, values=values).select(
        [j for j, name in enumerate(features.names) if name not in dropped]
    )
    return replace(sample, features=kept, left_out=sample.left_out | dropped), to_draw


def with_gaps_drawn(sample: Sample, to_draw: Gaps) -> Sample:
    """Draw each gap given the other predictors, whether the item was answered, and the answer if any."""
    features, rng = sample.features, sample.generator(GAP_STREAM, 1)
    gaps = {j: to_draw[name] for j, name in enumerate(features.names) if name in to_draw}
    if not gaps:
        return sample
    responded = sample.donors.copy()
    responded[sample.sampled] = _responded_but_for_break_offs(sample, gaps, rng)
    rows, columns = _part_for_imputer(sample, gaps, rng)
    item, answers = _item_for_imputer(sample)
    clusters = None if sample.psu is None else np.unique(sample.psu[rows], return_inverse=True)[1]
    copies = draw_predictor_gaps(
        features.take(rows).select(columns), item, answers[rows], range(len(gaps)), DRAWS, rng, clusters,
        sample.n_jobs, responded[rows],
    )  # fmt: skip
    draws = [{j: features.values[:, j].copy() for j in gaps} for _ in copies]
    for draw, copy in zip(draws, copies, strict=True):
        for place, (j, own) in enumerate(gaps.items()):
            draw[j][own & rows] = copy[own[rows], place]
    _, first = replace(sample, redraws=(draws[0],)).versions()
    return replace(
        sample, features=first, redraws=tuple(draws[1:]), drawn=tuple(features.names[j] for j in gaps)
    )


def _part_for_imputer(
    sample: Sample, gaps: dict[int, np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, list[int]]:
    """Its rows, and its columns with those to draw first. Rows of zero weight are left alone."""
    rows, others = sample.sampled.copy(), [j for j in range(len(sample.features.columns)) if j not in gaps]
    complete = np.flatnonzero(sample.donors & ~np.any(list(gaps.values()), axis=0))
    rows[rng.permutation(complete)[MOST_COMPLETE_ROWS:]] = False
    if sample.minor is not None:
        others = Sketch(sample).strongest(len(others) // 2, others)
    return rows, [*gaps, *others]


def _item_for_imputer(sample: Sample) -> tuple[Column, np.ndarray]:
    """A model for each of many levels is slow, and their best score carries most of what they tell."""
    if sample.levels is None or len(sample.levels) <= MOST_SCORES + 1:
        return sample.column, sample.y
    score = sample.outcomes_of(sample.y) @ Sketch(sample).level_scores[:, 0]
    return Column(sample.column.name), np.where(sample.missing, np.nan, score)


def _responded_but_for_break_offs(
    sample: Sample, gaps: dict[int, np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """For the sampled rows, whether the item was answered or, in a break-off, whether it would have been.

    Someone who refuses the item is like others who refuse it, but someone who broke off is like anyone.
    Break-offs are the nonresponse among rows with gaps in excess of that among similar rows without. With
    response rates p and q there, a nonrespondent with gaps would have answered with chance (q - p) / (1 - p).
    """
    rows, responded = sample.sampled, sample.donors[sample.sampled]
    features: Features = sample.features.take(rows)
    others = features.select([j for j in range(len(features.columns)) if j not in gaps])
    marks = np.column_stack([own[rows] for own in gaps.values()]).astype(float)
    matrix = np.column_stack([np.ones(len(marks)), Coding.of(others).matrix(others, ranks=True), marks])
    outcome = Outcome(responded * 1.0, np.ones(len(marks)))
    slopes = ridge_logistic(BasisMatrix.of(matrix), outcome, apart=len(gaps)).coefficients
    p, q = expit(matrix @ slopes), expit(matrix[:, : -len(gaps)] @ slopes[: -len(gaps)])
    chance = np.where(responded, 0, np.maximum(q - p, 0) / (1 - p))
    # Systematic sampling, since one draw serves every imputation.
    order = np.lexsort((rng.random(len(q)), q))
    responded[order] |= np.diff(np.floor(np.cumsum(chance[order]) + rng.random()), prepend=0) > 0
    return responded
