"""What it would cost an estimate to treat a predictor's gaps in some quicker way than by the imputer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from gapsmooth.survey.predictors import MOSTLY
from gapsmooth.survey.sample import BY_CHANCE
from gapsmooth.survey.sketch import Sketch


@dataclass(frozen=True)
class GapCosts:
    """Rough costs, as shares of the variance of the item's mean, from a sketch.

    A bias is taken at its likely worst: the nonrespondents' values of the predictor, where unseen, lie one
    standard deviation from the respondents'.
    """

    sketch: Sketch

    def as_level(self, position: int, gaps: np.ndarray) -> float:
        """Bias in the rows with `gaps`, plus the variance from weighting up the few of them that respond."""
        responded = self.sketch.responded
        if not gaps.any():
            return 0.0
        parts = [responded[rows] for rows in (gaps, ~gaps) if rows.any()]
        uneven = sum(len(part) * (len(part) + 1) / (part.sum() + responded.mean()) for part in parts)
        return self._bias(position, self._refusers(gaps)) + uneven * responded.mean() / len(responded) - 1

    def at_random(self, position: int, gaps: np.ndarray) -> float:
        """Bias and noise from filling the `gaps` with anyone's values, which suits a slight predictor."""
        return self._bias(position, np.mean(gaps & ~self.sketch.responded)) + gaps.mean() * self._effect(
            position
        )

    def left_out(self, position: int, gaps: np.ndarray) -> float:
        """Bias in the nonrespondents who have the predictor too, and the precision that it gave them."""
        served = np.mean(~self.sketch.gaps[:, position] & ~self.sketch.responded)
        return self._bias(position, served + self._refusers(gaps)) + served * self._effect(position)

    def follows_the_item(self, position: int) -> bool:
        """Whether it is asked only after some answers to the item, and is lost when the item is.

        Its gap then means one thing in a respondent and another in a nonrespondent, and no treatment helps.
        """
        sketch = self.sketch
        gaps, responded = sketch.gaps[:, position], sketch.responded
        answers, has_it = sketch.sample.y[sketch.rows[responded]], ~gaps[responded]
        if has_it.all() or not has_it.any() or responded.all():
            return False
        if gaps[~responded].mean() <= gaps[responded].mean():
            return False
        first = answers[has_it][0]
        if (answers[has_it] == first).all() and np.mean(answers == first) ** has_it.sum() < BY_CHANCE:
            return True
        if gaps[~responded].mean() < MOSTLY:
            return False
        (slopes, noise), mark = self._fit, sketch.spans[position][-1]
        errors = np.sqrt(noise * self._inverse_diagonal[mark])
        return bool((np.abs(slopes[mark]) > -ndtri(BY_CHANCE / 2) * errors).any())

    def _refusers(self, gaps: np.ndarray) -> float:
        """The share of rows that have a gap and would have left the item unanswered without any break-off."""
        responded = self.sketch.responded
        odds = np.sum(~responded & ~gaps) / max(np.sum(responded & ~gaps), 1)
        return min(np.mean(gaps & ~responded), odds * np.mean(gaps & responded))

    def _bias(self, position: int, share: float) -> float:
        weight = self.sketch.sample.weight[self.sketch.sample.donors]
        return share**2 * self._effect(position) * weight.sum() ** 2 / (weight @ weight)

    def _effect(self, position: int) -> float:
        """The share of the item's variance that the predictor carries where it is known, beyond chance."""
        sketch, columns = self.sketch, self.sketch.spans[position][:-1]
        known = sketch.training[np.ix_(~sketch.gaps[sketch.responded, position], columns)]
        slopes, noise = self._fit
        if len(known) < 2:
            return 0.0
        return max(
            float(((known @ slopes[columns]).var(axis=0) - 2 * noise * len(columns) / len(known)).max()), 0
        )

    @cached_property
    def _inverse_diagonal(self) -> np.ndarray:
        return linalg.inv(self.sketch.gram).diagonal()

    @cached_property
    def _fit(self) -> tuple[np.ndarray, np.ndarray]:
        sketch = self.sketch
        slopes = linalg.solve(sketch.gram, sketch.training.T @ sketch.targets)
        return slopes, (sketch.targets - sketch.training @ slopes).var(axis=0)
