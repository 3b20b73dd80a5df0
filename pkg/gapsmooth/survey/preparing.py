"""From the usable predictors to those that the models are given."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from gapsmooth.survey.factor import with_common_factor
from gapsmooth.survey.gaps import plan_gaps, with_gaps_drawn
from gapsmooth.survey.predictors import FEWEST_ROWS_PER_STRATUM, STRATUM_NAME
from gapsmooth.survey.sample import Sample
from gapsmooth.survey.sketch import Sketch
from gapsmooth.survey.wrapped import reads_names

# The default learner's time grows with rows times predictors. Past this many it gets the strongest only.
MOST_CELLS = 200_000
FEWEST_STRONG = 15


def prepared_sample(
    sample: Sample, learner: BaseEstimator | None, method: str, not_asked: Mapping[Hashable, np.ndarray]
) -> Sample:
    is_default = learner is None and method == "targeted"
    sample, to_draw = plan_gaps(sample, not_asked, may_drop=not reads_names(learner))
    if not is_default:
        return with_gaps_drawn(sample, to_draw)
    sample = with_gaps_drawn(_with_minor_set_aside(sample, set(to_draw)), to_draw)
    return with_common_factor(_with_thin_strata_set_aside(sample))


def _with_thin_strata_set_aside(sample: Sample) -> Sample:
    """A stratum of a few PSUs would be predicted from the one or two that are not held out: mostly noise."""
    if sample.features.names[-1:] != [STRATUM_NAME]:
        return sample
    *others, last = sample.features.columns
    if sample.units.max() + 1 >= FEWEST_ROWS_PER_STRATUM * len(last.levels):
        return sample
    minor = (sample.minor or sample.features.select([])).joined(last, sample.features.values[:, -1])
    return replace(sample, features=sample.features.select(range(len(others))), minor=minor)


def _with_minor_set_aside(sample: Sample, needed: set[Hashable]) -> Sample:
    """Minor predictors still enter the response model, so any bias that they explain is still removed."""
    features, count = sample.features, max(FEWEST_STRONG, MOST_CELLS // sample.sampled.sum())
    if len(features.columns) <= count + len(needed):
        return sample
    # Predictors that must be drawn are kept, and the others are chosen to serve the rows that lack those.
    drawn = {features.position(name) for name in needed}
    others = [j for j in range(len(features.columns)) if j not in drawn]
    strong = drawn | set(Sketch(sample).strongest(count, others))
    minor = set(range(len(features.columns))) - strong
    return replace(sample, features=features.select(sorted(strong)), minor=features.select(sorted(minor)))
