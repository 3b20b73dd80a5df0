"""One penalised regression model, fitted to every completed sample."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from gapsmooth.curves.averaging import Averages, average
from gapsmooth.curves.fits import Iterate, Residuals, Values
from gapsmooth.curves.freedom import Units
from gapsmooth.curves.sample import Completions, CurveRows
from gapsmooth.curves.tuning import Tuning, with_free_pair
from gapsmooth.data.features import Features
from gapsmooth.models.basis import Basis
from gapsmooth.models.families import Family
from gapsmooth.models.fitting import fit_model
from gapsmooth.models.matrix import BLOCK_ROWS, BasisMatrix
from gapsmooth.runtime.threads import serial_blas, spans, thread_map


@dataclass(frozen=True)
class ModelFits:
    """The samples share one basis, so only their coefficients and two mean covariances are kept.

    Attributes
    ----------
    coefficients
        Completed samples by coefficients.
    moments
        The sampling covariance of the coefficients, and the expected square of their smoothing bias.
    reference
        The basis row that values are measured from: the mean row for hazards, and otherwise zeros.
    units
        What the sampling covariance rests on in the first sample, if it is made from residuals.
    centre
        Coefficients to report in place of their mean.
    """

    completions: Completions
    tuning: Tuning
    coefficients: np.ndarray
    moments: np.ndarray
    reference: np.ndarray
    df: float
    units: Units | None
    threads: int
    centre: np.ndarray | None = None

    # Small enough for a derivative, and large enough that its variance is not lost to rounding.
    slope_step = 1e-3

    @classmethod
    def of(cls, completions: Completions, tuning: Tuning, threads: int) -> Self:
        relative = tuning.model.family.name == "cox"

        def analyse(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, Units | None]:
            refit = tuning.refit(completions[number])
            model, weight = refit.model, refit.outcome.weight
            moments = np.array([refit.covariance(), refit.bias_covariance()])
            row = refit.matrix.transposed_times(weight / weight.sum()) if relative else 0 * model.coefficients
            return (
                model.coefficients,
                moments,
                row,
                len(weight) - model.edf,
                None if number else refit.units(),
            )

        m, coefficients, moments, reference = completions.m, [], np.zeros(()), np.zeros(())
        least_df, units = np.inf, None
        with serial_blas():
            for own, spread, row, df, found in thread_map(analyse, range(m), threads, "Fitting the curves"):
                coefficients.append(own)
                moments, reference = moments + spread / m, reference + row / m
                least_df, units = min(least_df, max(df, 1)), units or found
        return cls(completions, tuning, np.array(coefficients), moments, reference, least_df, units, threads)

    @property
    def basis(self) -> Basis:
        return self.tuning.model.basis

    @property
    def family(self) -> Family:
        return self.tuning.model.family

    def at(self, queries: Features, joint: bool) -> Values:
        return self._at_rows(self.basis.matrix(self._coded(queries.values)), joint)

    def adjusted(self, averages: Averages, typical: Features, more: np.ndarray | None = None) -> Values:
        """Only the terms that hold the column are evaluated, since the others cancel from its differences."""
        population, rows = self.completions.population(0), []
        for own, background in replace(averages, splits=False).backgrounds(population):
            share = population.weight[own] / population.weight[own].sum()
            settings, mean = self._coded(np.vstack(list(averages.settings(background[:1])))), np.zeros(())
            for span in spans(len(own), BLOCK_ROWS):
                background_rows = self._coded(background[span])
                blank = np.zeros((len(background_rows), self.basis.size))
                along, others = split_rows(self.basis, averages.position, settings, background_rows, blank)
                mean = mean + share[span] @ others
            rows.append(along * mean)
        rows += [] if more is None else [self.basis.rows(self._coded(more))]
        return self._at_rows(BasisMatrix.of(np.vstack(rows)), True)

    def averaged(self, averages: Averages) -> Values:
        estimates, moments = [], np.zeros(())
        with serial_blas():
            for own, spread in thread_map(
                partial(self._averaged, averages), range(self.completions.m), self.threads, "Averaging"
            ):
                estimates.append(own)
                moments = moments + spread / self.completions.m
        return _values(np.array(estimates), moments)

    def with_pair(self, pair: tuple[int, int]) -> Self:
        with serial_blas():
            return self.of(
                self.completions, with_free_pair(self.tuning, self.completions, pair), self.threads
            )

    def centred(self, copies: CurveRows, iterate: Iterate) -> Self:
        """With the centre that EM reaches on these fractional rows."""
        matrix = self.basis.matrix(Features.like(self.basis.columns, copies.features).values)
        outcome, models = copies.outcome(), [self.tuning.model]

        def refit(weight: np.ndarray) -> np.ndarray:
            effect = np.count_nonzero(weight) / weight.sum()
            rows = replace(outcome, weight=weight, design_effect=effect)
            models[0] = fit_model(
                self.basis, matrix, rows, self.family, self.tuning.smoothing, models[0], steps=1
            )
            return matrix.times(models[0].coefficients)

        iterate(refit, matrix.times(self.coefficients.mean(axis=0)))
        return replace(self, centre=models[0].coefficients)

    def residuals(self) -> Residuals:
        with serial_blas():
            refit = self.tuning.refit(self.completions[0])
            score, curvature, _ = refit.model.slopes(refit.matrix, refit.outcome)
        return Residuals(score / np.where(curvature > 0, curvature, np.inf), curvature)

    def _coded(self, values: np.ndarray) -> np.ndarray:
        return Features.like(
            self.basis.columns, Features(values, self.completions.sample.features.columns)
        ).values

    def _at_rows(self, matrix: BasisMatrix, joint: bool) -> Values:
        size, coefficients = matrix.shape[0], self.coefficients
        coefficients = coefficients if self.centre is None else np.vstack([coefficients, self.centre])
        estimates, moments = (
            np.empty((len(coefficients), size)),
            np.empty((2, size, size) if joint else (2, size)),
        )
        df, units = np.full(size, np.inf), None
        with serial_blas():
            for span in spans(size, size if joint else BLOCK_ROWS):
                rows = matrix[span] - self.reference
                estimates[:, span], spread = coefficients @ rows.T, rows @ self.moments
                moments[:, span] = spread @ rows.T if joint else np.einsum("kij,ij->ki", spread, rows)
                if self.units is not None:
                    units = self.units.times(rows)
                    df[span] = units.df
        values = _values(estimates[: self.completions.m], moments)._replace(
            df=df, units=units if joint else None
        )
        return values if self.centre is None else values._replace(centre=estimates[-1])

    def _averaged(self, averages: Averages, number: int) -> tuple[np.ndarray, np.ndarray]:
        """One sample's averages of the mean, taken to the link scale, and their two covariances."""
        # An average of hazard ratios is not the hazard ratio of any group, so their logarithms are averaged.
        family = Family() if self.family.name == "cox" else self.family
        shift = 0 if self.centre is None else self.centre - self.coefficients.mean(axis=0)
        evaluate = partial(self._evaluate, averages, family, self.coefficients[number] + shift)
        found = average(averages, self.completions.population(number), evaluate, BLOCK_ROWS)
        moments = found.gradient @ self.moments @ found.gradient.T
        if found.population.design is None:
            moments[0] += found.covariance_of_rows()
        else:
            refit = self.tuning.refit(self.completions[number])
            moments[0] = found.design_covariance(refit.sample, refit.influence() @ found.gradient.T)
        eta = family.link(found.means)
        slope = family.mean_slope(eta)
        return eta, moments / np.outer(slope, slope)

    def _evaluate(
        self, averages: Averages, family: Family, beta: np.ndarray, background: np.ndarray, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        basis, coded = self.basis, self._coded
        if averages.shifts:
            rows = np.array([basis.rows(coded(values)) for values in averages.settings(background)])
            eta = (rows @ beta).T - self.reference @ beta
            pulls = family.mean_slope(eta) * share[:, None]
            gradient = np.einsum("iv,vij->vj", pulls, rows)
        else:
            settings = np.vstack(list(averages.settings(background[:1])))
            values = coded(background)
            own, others = split_rows(basis, averages.position, coded(settings), values, basis.rows(values))
            eta = others @ (own * beta).T - self.reference @ beta
            pulls = family.mean_slope(eta) * share[:, None]
            gradient = own * (pulls.T @ others)
        return family.mean(eta), gradient - np.outer(pulls.sum(axis=0), self.reference)


def split_rows(
    basis: Basis, position: int, settings: np.ndarray, background: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A and Z, such that A[v] * Z[i] is the basis row of background i with one column taken from setting v.

    Every function of the basis is a product over columns, so each setting and each row is evaluated once.
    Z is written into `others`, which comes with the terms that lack the column.
    """
    own = np.ones((len(settings), basis.size))
    for block, span in zip(basis.blocks, basis.spans, strict=True):
        if position in block.columns:
            others[:, span] = 1
            for margin, pick in zip(block.margins, block.picks, strict=True):
                rows, values = (own, settings) if margin.column == position else (others, background)
                rows[:, span] *= margin(values[:, margin.column])[:, pick]
    return own, others


def _values(estimates: np.ndarray, moments: np.ndarray) -> Values:
    size = estimates.shape[1]
    return Values(estimates, moments[0], moments[1], np.zeros(size), np.ones(size, dtype=bool))
