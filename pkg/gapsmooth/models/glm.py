"""statsmodels' families and links, as the solver needs them."""

from copy import copy
from typing import Self

import numpy as np
from scipy.optimize import brentq
from statsmodels.genmod import families
from statsmodels.genmod.families import links

from gapsmooth.errors import DataError
from gapsmooth.models.likelihood import Family, Slopes
from gapsmooth.models.outcome import Outcome

# Log odds beyond this round to a probability of 1, and log means beyond this overflow when squared.
WIDEST_LOG_ODDS, WIDEST_LOG_MEAN = 30.0, 300.0
ALPHA_RANGE = 1e-6, 1e4


class GLM(Family):
    """An exponential family with a link. `law` is the statsmodels family."""

    is_linear = False

    def __init__(self, law: families.Family, name: str) -> None:
        self.law, self.name = law, name
        self.has_log_link = isinstance(law.link, links.Log)
        self._is_binomial = isinstance(law, families.Binomial)
        self._is_count = isinstance(law, families.Poisson | families.NegativeBinomial)
        self._widest = (
            WIDEST_LOG_ODDS if self._is_binomial else WIDEST_LOG_MEAN if self.has_log_link else np.inf
        )
        self.has_units = not (self.has_log_link or self._is_binomial)
        if type(law.link) is links.Logit:
            self.ratio = "odds ratio"
        elif self.has_log_link:
            self.ratio = "risk ratio" if self._is_binomial else "rate ratio" if self._is_count else "ratio"

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.law.link.inverse(np.clip(eta, -self._widest, self._widest))

    def link(self, mean: np.ndarray) -> np.ndarray:
        # statsmodels' logarithm stops at 2e-16, which small units can pass.
        return np.log(np.maximum(mean, np.exp(-self._widest))) if self.has_log_link else self.law.link(mean)

    def mean_slope(self, eta: np.ndarray) -> np.ndarray:
        return self.law.link.inverse_deriv(np.clip(eta, -self._widest, self._widest))

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return self.law.variance(mean)

    def log_density(self, y: np.ndarray, eta: np.ndarray, scale: float = 1.0) -> np.ndarray:
        return -0.5 * self.law.resid_dev(y, self.mean(eta)) ** 2 / scale

    def check(self, y: np.ndarray, name: object = "y") -> None:
        if self._is_binomial:
            wrong, wanted = (y < 0) | (y > 1), "two values, or shares from 0 to 1"
        elif isinstance(self.law, families.Gamma | families.InverseGaussian):
            wrong, wanted = y <= 0, "values above 0; 'tweedie' allows zeros"
        elif isinstance(self.law, families.Gaussian):
            return
        else:
            wrong, wanted = y < 0, "values of 0 or more"
        if wrong.any():
            raise DataError(f"{name!r} has the value {y[wrong][0]:g}. The {self.name} family takes {wanted}.")

    def slopes(self, outcome: Outcome, eta: np.ndarray) -> Slopes:
        # A step can leave the family's range. Its deviance is then not finite, and the solver steps back.
        with np.errstate(all="ignore"):
            mean, slope = self.mean(eta), self.mean_slope(eta)
            gain = outcome.weight * (slope / self.variance(mean))
            deviance = self.law.deviance(outcome.y, mean, outcome.weight)
            if np.abs(eta).max() > self._widest:
                # Past the clip the deviance would be flat, and a step could run away unopposed.
                beyond = np.maximum(np.abs(eta) - self._widest, 0)
                deviance += 2 * np.abs(gain * (outcome.y - mean)) @ beyond
            return Slopes(gain * (outcome.y - mean), gain * slope, deviance)

    def level(self, outcome: Outcome) -> float:
        mean = outcome.mean
        if self._is_binomial or (self.has_log_link and mean <= 0):
            # Half an event each way keeps the level finite when y is constant.
            mean = (max(mean, 0) * outcome.count + 0.5) / (outcome.count + 1)
        level = float(self.link(np.array(mean)))
        if outcome.offset is None:
            return level
        if self.has_log_link:
            return level - float(np.log(np.average(np.exp(outcome.offset), weights=outcome.weight)))
        return level - float(np.average(outcome.offset, weights=outcome.weight))

    def first_guess(self, outcome: Outcome) -> np.ndarray:
        flat = super().first_guess(outcome)
        if self._is_binomial or not self.has_log_link:
            return flat
        # From a flat start, Newton's step overshoots the large values by far.
        flat_mean = self.mean(outcome.with_offset(flat))
        return flat + np.log((np.maximum(outcome.y, 0) / flat_mean + 1) / 2)

    def dispersion(self, outcome: Outcome, slopes: Slopes, edf: float) -> float | None:
        if not (self._is_binomial or self._is_count) or not outcome.is_whole:
            return None
        if self._is_binomial:
            return outcome.design_effect
        # Counts that vary more than their law allows would otherwise be smoothed too little.
        return max(slopes.deviance / max(outcome.count - edf, 1), outcome.design_effect)

    def squared_scores(self, outcome: Outcome, slopes: Slopes, leverage: np.ndarray) -> np.ndarray | None:
        if self._is_binomial and outcome.is_whole:
            # The mean of a yes or no fixes its variance. Residuals would give none where no yes was seen.
            return outcome.weight * slopes.curvature
        return super().squared_scores(outcome, slopes, leverage)


class NegativeBinomial(GLM):
    """Variance μ + α μ², with the α that makes Pearson's statistic equal its degrees of freedom."""

    def __init__(self) -> None:
        super().__init__(families.NegativeBinomial(alpha=1.0), "negative_binomial")

    def updated(self, outcome: Outcome, eta: np.ndarray, edf: float) -> Self:
        mean = self.mean(eta)
        squares = outcome.weight * (outcome.y - mean) ** 2 / mean
        expected = outcome.weight.sum() * max(1 - edf / outcome.count, 1 / outcome.count)

        def excess(log_alpha: float) -> float:
            return float((squares / (1 + np.exp(log_alpha) * mean)).sum() - expected)

        low, high = np.log(ALPHA_RANGE)
        best = low if excess(low) <= 0 else high if excess(high) >= 0 else brentq(excess, low, high)
        family = copy(self)
        family.law = families.NegativeBinomial(alpha=np.exp(best))
        return family


def named(name: str) -> GLM:
    if name == "negative_binomial":
        return NegativeBinomial()
    laws = {
        "binomial": families.Binomial(),
        "poisson": families.Poisson(),
        "gamma": families.Gamma(links.Log()),
        # Midway between Poisson and gamma. Intervals use the residuals, so they hold at any true power.
        "tweedie": families.Tweedie(var_power=1.5),
    }
    return GLM(laws[name], name)


def from_statsmodels(law: object) -> Family | None:
    """None if `law` is not a statsmodels family."""
    if not isinstance(law, families.Family):
        return None
    if isinstance(law, families.Gaussian) and isinstance(law.link, links.Identity):
        return Family()
    names = {families.NegativeBinomial: "negative_binomial", families.InverseGaussian: "inverse_gaussian"}
    return GLM(law, names.get(type(law), type(law).__name__.lower()))
