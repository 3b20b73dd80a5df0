"""Gaps that have no true value, as in a question that children are not asked."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.smoothers.forest import Forest
from gapsmooth.survey.response import floor_for
from gapsmooth.survey.sample import GAP_STREAM, Sample

# A skip pattern is exact, so a small forest on a few rows finds it.
TREES, ROWS = 12, 2_000


class SkipPatterns:
    """Finds the rows like which nobody has a predictor, by the values of the other predictors."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._rng = sample, sample.generator(GAP_STREAM)
        self._training = self._rng.permutation(np.flatnonzero(sample.sampled))[:ROWS]

    def not_asked(self, position: int, rows: np.ndarray) -> np.ndarray:
        sample, training = self._sample, self._training
        known = ~np.isnan(sample.features.values[training, position])
        others = [j for j in range(len(sample.features.columns)) if j != position]
        if not others:
            return np.zeros(len(rows), dtype=bool)
        leaf = math.isqrt(len(training)) // 2 + 1
        forest = Forest(TREES, leaf, 1.0, random_state=sample.random_state, n_jobs=sample.n_jobs)
        forest.fit(self._filled.take(training).select(others), known, groups=training)
        return forest.predict(self._filled.take(rows).select(others), rows) < floor_for(known.mean())

    @cached_property
    def _filled(self) -> Features:
        """Gaps get random values, or questions lost together would pass for one another's filters."""
        filled = self._sample.features.values.copy()
        for values in filled.T:
            gaps = np.isnan(values)
            if gaps.any() and len(seen := values[~gaps & self._sample.sampled]):
                values[gaps] = self._rng.choice(seen, gaps.sum())
        return replace(self._sample.features, values=filled)
