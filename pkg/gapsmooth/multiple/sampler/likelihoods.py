"""Models of an outcome, which say how likely it is under each candidate for a gap."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gapsmooth.models.families import Cox, Family
from gapsmooth.models.outcome import Outcome
from gapsmooth.multiple.sampler.amounts import best_scale
from gapsmooth.multiple.sampler.errors import ErrorLaw
from gapsmooth.multiple.sampler.scales import Scale
from gapsmooth.multiple.sampler.setting import CLEAR_EVIDENCE, Effort, Setting, evidence_of_terms
from gapsmooth.multiple.sampler.trend import Trend

SPREAD = Effort(curves=2)
# One step of the spread's fit moves it by at most this factor, and it stays within e to this power.
LARGEST_RATIO, WIDEST_LOG_SPREAD = 8.0, 5.0

# From the state of the table: y, any exposure and any event, with NaN in the rows that the model leaves out.
Reader = Callable[[np.ndarray], Outcome]


class Likelihood:
    """y follows a family of the engine's. `active` marks the rows whose y tells something."""

    def __init__(self, read: Reader, family: Family) -> None:
        self._read, self._family = read, family
        self.trends: list[Trend] = []

    def tune(self, setting: Setting) -> None:
        rows, outcome = self._observe(setting.values)
        clusters = None if isinstance(self._family, Cox) else setting.clusters
        outcome = replace(outcome, groups=None if clusters is None else clusters[rows])
        model, matrix = setting.select(rows, outcome, self._family)
        self.trends = [Trend(model.cautious(matrix, outcome), clusters)]

    def update(self, values: np.ndarray, rng: np.random.Generator) -> None:
        (rows, outcome), (trend,) = self._observe(values), self.trends
        outcome = replace(outcome, groups=trend.outcome(rows, outcome.y).groups)
        trend.redraw(trend.expand(values, self.active), rows, outcome, rng)
        if isinstance(self._family, Cox):
            # Random weights give the baseline hazard its own uncertainty.
            noisy = replace(outcome, weight=rng.standard_exponential(len(rows)))
            self._hazard = np.zeros(len(values))
            self._hazard[rows] = self._family.cumulative_hazard(noisy, trend.fitted[rows])

    def log_density(self, rows: np.ndarray, predictors: list[np.ndarray]) -> np.ndarray:
        """Of the y of active rows. `predictors` holds, for each of `trends`, rows by candidates."""
        whole, (eta,), (trend,) = self._whole, predictors, self.trends
        if whole.event is not None:
            return whole.event[rows, None] * eta - self._hazard[rows, None] * self._family.mean(eta)
        eta = eta if whole.offset is None else eta + whole.offset[rows, None]
        y = np.broadcast_to(whole.y[rows, None], eta.shape)
        # The engine's scale for counts only guards its smoothing. Their law has none.
        scale = trend.scale if trend.model.fit.equations.scale is None else 1.0
        return trend.model.family.log_density(y, eta, scale)

    def present(self, rows: np.ndarray) -> np.ndarray:
        """The log density of each of these rows as it stands; 0 if it is not active."""
        densities, active = np.zeros(len(rows)), self.active[rows]
        rows = rows[active]
        densities[active] = self.log_density(rows, [trend.fitted[rows, None] for trend in self.trends])[:, 0]
        return densities

    def misfit(self) -> float:
        """A figure that falls as imputations come to agree with the outcome, in nats for each row."""
        return -float(self.present(np.flatnonzero(self.active)).mean())

    def _observe(self, values: np.ndarray) -> tuple[np.ndarray, Outcome]:
        self._whole = self._read(values)
        self.active = ~np.isnan(self._whole.y)
        rows = np.flatnonzero(self.active)
        return rows, self._whole.take(rows)


class AmountLikelihood(Likelihood):
    """On its best scale y = trend + spread × error, with a log-additive spread and errors of any law."""

    def __init__(self, read: Reader) -> None:
        super().__init__(read, Family())
        self._scale: Scale | None = None

    def tune(self, setting: Setting) -> None:
        rows, outcome = self._observe(setting.values)
        self._scale, model, matrix, _, _ = best_scale(setting, rows, outcome.y, self._scale)
        outcome = setting.outcome(rows, self._scale.forward(outcome.y))
        sizes = _working_spread(outcome.y - model.fitted(matrix, outcome), np.zeros(len(rows)))
        spread, spread_rows = setting.at(SPREAD).select(rows, Outcome(sizes, outcome.weight), Family())
        varies = evidence_of_terms(spread) > CLEAR_EVIDENCE
        if varies:
            log_spread = spread_rows.times(spread.coefficients)
            outcome = replace(outcome, weight=np.exp(-2 * np.clip(log_spread, -1, WIDEST_LOG_SPREAD)))
            model = model.refit(matrix, outcome, retune=True)
        self.trends = [Trend(model.cautious(matrix, outcome), setting.clusters)]
        self.trends += [Trend(spread, None)] if varies else []
        self._limits = -1.0, 1.0

    def update(self, values: np.ndarray, rng: np.random.Generator) -> None:
        assert self._scale is not None
        (rows, _), (mean, *spreads) = self._observe(values), self.trends
        self._z = self._scale.forward(self._whole.y)
        log_spread, matrices = (
            np.zeros(len(rows)),
            [trend.expand(values, self.active) for trend in self.trends],
        )
        for spread in spreads:
            spread.evaluate(matrices[1])
            log_spread = np.clip(spread.fitted[rows], *self._limits)
        mean.redraw(matrices[0], rows, mean.outcome(rows, self._z[rows], np.exp(-2 * log_spread)), rng)
        residuals = self._z[rows] - mean.fitted[rows]
        for spread in spreads:
            spread.redraw(
                matrices[1], rows, spread.outcome(rows, _working_spread(residuals, log_spread)), rng
            )
            log_spread = np.clip(spread.fitted[rows], -WIDEST_LOG_SPREAD, WIDEST_LOG_SPREAD)
            self._limits = log_spread.min(), log_spread.max()
        self._errors = ErrorLaw.drawn(residuals * np.exp(-log_spread), rng)

    def log_density(self, rows: np.ndarray, predictors: list[np.ndarray]) -> np.ndarray:
        residuals = self._z[rows, None] - predictors[0]
        if len(predictors) == 1:
            return self._errors.log_density(residuals)
        log_spread = np.clip(predictors[1], *self._limits)
        return self._errors.log_density(residuals * np.exp(-log_spread)) - log_spread


def _working_spread(residuals: np.ndarray, log_spread: np.ndarray) -> np.ndarray:
    """A step of Fisher scoring on |e|, which heavy tails sway less than e²."""
    ratios = np.abs(residuals) * np.exp(-log_spread) + 1e-12
    working = log_spread + np.minimum(ratios / ratios.mean(), LARGEST_RATIO)
    return working - working.mean()
