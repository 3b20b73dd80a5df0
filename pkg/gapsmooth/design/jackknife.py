"""The delete-one jackknife, kept as its rule. As a matrix it would take memory for rows times PSUs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gapsmooth.design.matrices import Matrix, dense, group_totals, scale_rows
from gapsmooth.design.stages import Stage


@dataclass(frozen=True)
class Jackknife:
    """Each replicate drops one PSU, and scales up the rest of its stratum.

    One more follows for each column of `further`, which holds a factor for every PSU.
    """

    stage: Stage
    weights: np.ndarray
    further: np.ndarray

    @property
    def dropped(self) -> np.ndarray:
        return np.flatnonzero(self.stage.scale[self.stage.unit_stratum] > 0)

    @property
    def rscales(self) -> np.ndarray:
        strata = self.stage.unit_stratum[self.dropped]
        sizes = self.stage.sampled[strata]
        return np.append(
            self.stage.scale[strata] * ((sizes - 1) / sizes) ** 2, np.ones(self.further.shape[1])
        )

    def shifts(self, scores: Matrix) -> np.ndarray:
        """Each replicate's total less that under `weights`: R by k."""
        stage, dropped = self.stage, self.dropped
        by_unit = dense(group_totals(scale_rows(scores, self.weights), stage.units, len(stage.unit_stratum)))
        by_stratum = dense(group_totals(by_unit, stage.unit_stratum, len(stage.sampled)))
        strata = stage.unit_stratum[dropped]
        sizes = stage.sampled[strata, None]
        shifts = (by_stratum[strata] - sizes * by_unit[dropped]) / (sizes - 1)
        return np.vstack([shifts, (self.further - 1).T @ by_unit])

    def each(self) -> Iterator[np.ndarray]:
        stage = self.stage
        for unit in self.dropped:
            size = stage.sampled[stratum := stage.unit_stratum[unit]]
            factors = np.where(stage.unit_stratum == stratum, size / (size - 1), 1.0)
            factors[unit] = 0
            yield factors[stage.units] * self.weights
        for factors in self.further.T:
            yield factors[stage.units] * self.weights
