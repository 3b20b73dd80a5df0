"""A curve averaged over the rows of a sample, with one covariate set to each of several values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gapsmooth.curves.sample import CurveRows
from gapsmooth.errors import DataError
from gapsmooth.runtime.threads import spans

# Takes rows of covariates and their shares of the total weight. Gives the curve at each row and setting, and
# for each setting the derivative of the curve's weighted sum in whatever the fit is linear in.
Evaluate = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Averages:
    """Which averages to take: for each subgroup in turn, one for each of `values`.

    Attributes
    ----------
    position, values, shifts
        The column, and what it is set to in every row; or with `shifts`, what is added to it.
    at
        Other columns that are set in every row, by position.
    by, levels, splits
        The column of the subgroups, and its values. With `splits` a subgroup is the rows that have the
        value. Otherwise it is all the rows, with the column set to the value.
    """

    position: int
    values: np.ndarray
    shifts: bool
    at: Mapping[int, float]
    by: int | None
    levels: np.ndarray
    splits: bool

    def backgrounds(self, population: CurveRows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each subgroup's rows and their covariates. A row that was not asked the question takes no part."""
        values = population.features.values
        asked = ~np.isnan(values[:, self.position])
        for level in self.levels:
            rows = np.flatnonzero(asked & (values[:, self.by] == level) if self.splits else asked)
            if len(rows) == 0:
                name = population.features.names[self.position]
                raise DataError(f"No row of one subgroup has a value of {name!r}. Choose other subgroups.")
            own = values[rows]
            own[:, list(self.at)] = list(self.at.values())
            if self.by is not None:
                own[:, self.by] = level
            yield rows, own

    def settings(self, background: np.ndarray) -> Iterator[np.ndarray]:
        """The rows with the column at each value in turn."""
        for value in self.values:
            changed = background.copy()
            changed[:, self.position] = value + (background[:, self.position] if self.shifts else 0)
            yield changed


class Averaged(NamedTuple):
    """k averages, their `gradient` (k by what the fit is linear in), and each subgroup's rows' influence."""

    means: np.ndarray
    gradient: np.ndarray
    population: CurveRows
    influence: list[tuple[np.ndarray, np.ndarray]]

    def covariance_of_rows(self) -> np.ndarray:
        """What drawing other independent rows would do to the averages of a known curve."""
        width = len(self.means) // len(self.influence)
        blocks = [
            [
                a.T @ b if np.array_equal(rows, others) else np.zeros((width, width))
                for others, b in self.influence
            ]
            for rows, a in self.influence
        ]
        return np.block(blocks)

    def design_covariance(self, fitted: CurveRows, contributions: np.ndarray) -> np.ndarray:
        """The whole covariance, given the `fitted` rows' parts in the error of the curve.

        The two sources are added row by row: they covary where the weights follow the outcome.
        """
        assert fitted.design is not None
        scores, width = fitted.design_scores(contributions), len(self.means) // len(self.influence)
        for span, (rows, own) in zip(spans(len(self.means), width), self.influence, strict=True):
            scores[self.population.rows[rows], span] += own / self.population.weight[rows, None]
        return fitted.design.covariance(scores)


def average(averages: Averages, population: CurveRows, evaluate: Evaluate, block_rows: int) -> Averaged:
    """Every row counts, in blocks, so time and memory grow in step with the rows."""
    means, gradients, influence = [], [], []
    for rows, background in averages.backgrounds(population):
        share = population.weight[rows] / population.weight[rows].sum()
        curve, gradient = np.empty((len(rows), len(averages.values))), np.zeros(())
        for span in spans(len(rows), block_rows):
            curve[span], part = evaluate(background[span], share[span])
            gradient = gradient + part
        means.append(share @ curve)
        gradients.append(gradient)
        curve -= means[-1]
        curve *= share[:, None]
        influence.append((rows, curve))
    return Averaged(np.concatenate(means), np.vstack(gradients), population, influence)
