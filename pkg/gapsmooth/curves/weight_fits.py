"""Any smoother, fitted to every completed sample and known only by its weights."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from gapsmooth.curves.averaging import Averages, average
from gapsmooth.curves.fits import Fits, Iterate, Residuals, Values
from gapsmooth.curves.model_fits import ModelFits
from gapsmooth.curves.sample import Completions, CurveRows
from gapsmooth.curves.tuning import tuning_for
from gapsmooth.data.features import Features
from gapsmooth.models.families import Family
from gapsmooth.runtime.threads import serial_blas, thread_map
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.weights import BLOCK_CELLS, Weights

AVERAGED_AT_ONCE = 50_000


@dataclass(frozen=True)
class WeightFit:
    """The curve W y of one sample, with variance W diag(e²) W', or the design variance of Σ_i W_i e_i."""

    sample: CurveRows
    smoother: Smoother
    residuals: np.ndarray
    corrected: bool

    @classmethod
    def of(cls, sample: CurveRows, learner: Smoother) -> Self:
        fitted = sample.fitted(learner)
        better = fitted.less_biased()
        reported = fitted if better is None else sample.fitted(better)
        return cls(sample, reported, sample.y - fitted.held_out_predictions(), better is not None)

    def variance(self, weights: Weights, joint: bool) -> np.ndarray:
        sample = self.sample
        if joint and (sample.design is not None or weights.shape[0] * len(sample) <= BLOCK_CELLS):
            return sample.covariance((weights.toarray() * self.residuals).T)
        if sample.design is None:
            return (weights.covariance if joint else weights.squared)(self.residuals**2)
        blocks = (sample.design_scores((block * self.residuals).T) for _, block in weights.row_blocks())
        return np.concatenate([sample.design.factored_covariance(own).diagonal() for own in blocks])


@dataclass(frozen=True)
class WeightFits:
    """A smoother tuned to predict well has a bias as large as its standard error.

    Unless it offers a less biased form, that bias is estimated from an additive `pilot` curve g fitted to
    the same data, as W g(X) - g(x), and g's variance is added. For a forest, whose weights depend on y, this
    also holds most of the noise from the placing of splits, which W diag(e²) W' misses.

    `centre`, if given, is a fitted smoother to report in place of the mean of the fits.
    """

    completions: Completions
    learner: Smoother
    fits: Sequence[WeightFit]
    threads: int
    pilot: ModelFits | None = None
    centre: Smoother | None = None

    family = Family()
    tuning = None
    # Such a curve may be flat between steps, so a slope is taken over a stretch that holds several.
    slope_step = 0.05

    @classmethod
    def of(
        cls, completions: Completions, learner: Smoother, threads: int, pilot: Callable[[], ModelFits]
    ) -> Self:
        def analyse(number: int) -> WeightFit:
            return WeightFit.of(completions[number], learner)

        with serial_blas():
            fits = list(thread_map(analyse, range(completions.m), threads, "Fitting the curves"))
        return cls(completions, learner, fits, threads, None if fits[0].corrected else pilot())

    @property
    def df(self) -> float:
        return min(fit.smoother.residual_df for fit in self.fits) if self.pilot is None else self.pilot.df

    def at(self, queries: Features, joint: bool) -> Values:
        def evaluate(number: int) -> Values:
            fit = self.fits[number]
            weights, estimate = fit.smoother.weights(queries), fit.smoother.predict(queries)
            return self._one(number, estimate, weights, fit.variance(weights, joint), weights.supported)

        values = self._gathered(evaluate, None if self.pilot is None else self.pilot.at(queries, joint))
        return values if self.centre is None else values._replace(centre=self.centre.predict(queries))

    def averaged(self, averages: Averages) -> Values:
        def evaluate(number: int) -> Values:
            fit, population = self.fits[number], self.completions.population(number)
            found = average(averages, population, partial(self._evaluate, averages, fit), AVERAGED_AT_ONCE)
            contributions = (found.gradient * fit.residuals).T
            if fit.sample.design is None:
                variance = contributions.T @ contributions + found.covariance_of_rows()
            else:
                variance = found.design_covariance(fit.sample, contributions)
            everywhere = np.ones(len(variance), dtype=bool)
            if self.centre is None:
                return self._one(number, found.means, found.gradient, variance, everywhere)
            own = found.gradient @ fit.sample.y
            return self._one(number, own, found.gradient, variance, everywhere)._replace(centre=found.means)

        return self._gathered(evaluate, None if self.pilot is None else self.pilot.averaged(averages))

    def adjusted(self, averages: Averages, typical: Features, more: np.ndarray | None = None) -> Values:
        rows = typical.values if more is None else np.vstack([typical.values, more])
        return self.at(replace(typical, values=rows), True)

    def with_pair(self, pair: tuple[int, int]) -> Fits:
        """A smoother with no model has no terms to add, but its pilot does."""
        if not self.learner.has_model:
            return self if self.pilot is None else replace(self, pilot=self.pilot.with_pair(pair))
        with serial_blas():
            tuning = tuning_for(self.learner, self.completions, self.family)
        return ModelFits.of(self.completions, tuning, self.threads).with_pair(pair)

    def centred(self, copies: CurveRows, iterate: Iterate) -> Self:
        """With the centre that EM reaches on these fractional rows."""
        tuned = self.fits[0].sample.fitted(self.learner)
        fitted = [tuned]

        def refit(weight: np.ndarray) -> np.ndarray:
            learner = tuned.frozen(np.count_nonzero(weight) / weight.sum())
            fitted[0] = learner.fit(copies.features, copies.y, weight)
            return fitted[0].predict(copies.features)

        iterate(refit, tuned.predict(copies.features))
        (last,), better = fitted, fitted[0].less_biased()
        return replace(
            self, centre=last if better is None else better.fit(last.features_, last.y_, last.sample_weight_)
        )

    def residuals(self) -> Residuals:
        return Residuals(self.fits[0].residuals, self.fits[0].sample.weight)

    def _evaluate(
        self, averages: Averages, fit: WeightFit, background: np.ndarray, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        curve, gradient = [], []
        for values in averages.settings(background):
            queries = replace(fit.sample.features, values=values)
            curve.append((fit.smoother if self.centre is None else self.centre).predict(queries))
            gradient.append(fit.smoother.weights(queries).T @ share)
        return np.column_stack(curve), np.array(gradient)

    def _one(
        self, number: int, estimate: np.ndarray, weights: Weights | np.ndarray, variance: np.ndarray,
        supported: np.ndarray,
    ) -> Values:  # fmt: skip
        """One sample's values. `bias` holds W g(X), from which g(x) is yet to be taken."""
        sample, smoothed_pilot = self.fits[number].sample, np.zeros_like(estimate)
        if self.pilot is not None:
            values = Features.like(self.pilot.basis.columns, sample.features).values
            pilot = self.pilot.basis.matrix(values).times(self.pilot.coefficients[number])
            smoothed_pilot = estimate - weights @ (sample.y - pilot)
        return Values(estimate[None], variance, np.zeros(()), smoothed_pilot, supported)

    def _gathered(self, evaluate: Callable[[int], Values], pilot: Values | None) -> Values:
        m, estimates, centres = len(self.fits), [], []
        variance = bias = votes = np.zeros(())
        with serial_blas():
            each: Iterable[Values] = thread_map(evaluate, range(m), self.threads, "Evaluating the curves")
            for own in each:
                estimates.append(own.estimates)
                centres += [] if own.centre is None else [own.centre]
                variance, bias, votes = (
                    variance + own.variance / m,
                    bias + own.bias / m,
                    votes + own.supported,
                )
        if pilot is not None:
            variance, bias = variance + pilot.variance, bias - pilot.estimates.mean(axis=0)
        centre = np.mean(centres, axis=0) if centres else None
        return Values(np.vstack(estimates), variance, np.zeros_like(variance), bias, 2 * votes > m, centre)
