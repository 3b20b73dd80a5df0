"""Cox's partial likelihood, with Efron's rule for tied times."""

import numpy as np

from gapsmooth.errors import DataError
from gapsmooth.models.likelihood import Family, Slopes
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.penalised import gram_less

# Sums of hazards stay far from overflow, and their squares too.
WIDEST_LOG_HAZARD = 100.0


class RiskSets:
    """Who is at risk at each step of the baseline hazard. There is one step for each event.

    Of d events at one time, the k-th sees the others' risk reduced by the share `spent`, k / d.

    Attributes
    ----------
    last
        For each row, the last event time at which it is at risk, counted from 1; 0 if there is none.
    time, spent, weight, total
        For each step: its time's number, that share, the mean weight of the tied events, and the risk.
    """

    def __init__(self, outcome: Outcome, hazard_ratio: np.ndarray) -> None:
        assert outcome.event is not None
        self.events = outcome.event * (outcome.weight > 0)
        times, ties = np.unique(outcome.y[self.events > 0], return_counts=True)
        self.last, self.size = np.searchsorted(times, outcome.y, side="right"), len(times) + 1
        self.risk = outcome.weight * hazard_ratio
        self.time = np.repeat(np.arange(1, self.size), ties)
        tied = ties[self.time - 1]
        self.spent = (np.arange(len(self.time)) - np.repeat(np.cumsum(ties) - ties, ties)) / tied
        self.weight = np.bincount(self.last, outcome.weight * self.events, self.size)[self.time] / tied
        self.total = self.sums(BasisMatrix.of(np.ones((len(self.last), 1))))[:, 0]

    def sums(self, matrix: BasisMatrix) -> np.ndarray:
        """At each step, the sum of risk times row over those at risk."""
        leaving = matrix.group_sums(self.last, self.risk, self.size)
        sums = np.cumsum(leaving[::-1], axis=0)[::-1][self.time]
        if self.spent.any():
            dying = matrix.group_sums(self.last, self.risk * self.events, self.size)
            sums -= self.spent[:, None] * dying[self.time]
        return sums

    def means(self, matrix: BasisMatrix) -> np.ndarray:
        return self.sums(matrix) / self.total[:, None]

    def by_time(self, values: np.ndarray) -> np.ndarray:
        """Sums over the steps of each time."""
        return BasisMatrix.of(values).group_sums(self.time, np.ones(len(values)), self.size)

    def accumulated(self, values: np.ndarray) -> np.ndarray:
        """For each row, the integral of the steps' `values` by the baseline hazard while it was at risk."""
        steps = values * (self.weight / self.total)[:, None]
        missed = self.by_time(steps * self.spent[:, None])[self.last] * self.events[:, None]
        return np.cumsum(self.by_time(steps), axis=0)[self.last] - missed

    def baseline(self) -> np.ndarray:
        """The cumulative baseline hazard that each row met."""
        return self.accumulated(np.ones((len(self.time), 1)))[:, 0]


class Cox(Family):
    """Proportional hazards. The "mean" exp(η) is the hazard relative to a row whose every effect is 0."""

    name = "cox"
    is_linear = False
    has_units = False
    ratio = "hazard ratio"

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(eta, -WIDEST_LOG_HAZARD, WIDEST_LOG_HAZARD))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def mean_slope(self, eta: np.ndarray) -> np.ndarray:
        return self.mean(eta)

    def log_density(self, y: np.ndarray, eta: np.ndarray, scale: float = 1.0) -> np.ndarray:
        raise NotImplementedError("A row's Cox likelihood is event η - cumulative_hazard exp(η).")

    def cumulative_hazard(self, outcome: Outcome, eta: np.ndarray) -> np.ndarray:
        """The baseline's, at each row's own time."""
        return RiskSets(outcome, self.mean(eta)).baseline()

    def slopes(self, outcome: Outcome, eta: np.ndarray) -> Slopes:
        sets = RiskSets(outcome, self.mean(eta))
        observed, expected = outcome.weight * sets.events, sets.risk * sets.baseline()
        log_likelihood = observed @ np.log(self.mean(eta)) - sets.weight @ np.log(sets.total)
        # Past the clip the likelihood is flat, and a fit that overshot would never come back.
        is_clipped = np.abs(eta).max() > WIDEST_LOG_HAZARD
        return Slopes(observed - expected, expected, np.inf if is_clipped else -2 * float(log_likelihood))

    def level(self, outcome: Outcome) -> float:
        if outcome.event is None or not outcome.weight @ outcome.event > 0:
            raise DataError("A Cox model needs at least one event, and every time here is censored.")
        if outcome.groups is not None:
            raise DataError("A Cox model takes no random intercepts. Give the groups as a category.")
        return 0.0

    def dispersion(self, outcome: Outcome, slopes: Slopes, edf: float) -> float | None:
        return outcome.design_effect

    def normal_equations(
        self, matrix: BasisMatrix, outcome: Outcome, eta: np.ndarray, slopes: Slopes, linear: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those of a Poisson model, less what the baseline hazard takes: each risk set's mean."""
        gram, moment = super().normal_equations(matrix, outcome, eta, slopes, linear)
        sets = RiskSets(outcome, self.mean(eta))
        roots = np.sqrt(sets.weight)[:, None]
        means = sets.means(matrix) * roots
        gram = gram_less(gram, means.T @ means)
        moment = moment - means.T @ (sets.means(BasisMatrix.of(linear[:, None])) * roots)[:, 0]
        # The baseline absorbs the intercept, which stays at 0.
        gram[0] = gram[:, 0] = moment[0] = 0
        gram[0, 0] = sets.weight.sum()
        return gram, moment

    def score_rows(self, matrix: BasisMatrix, outcome: Outcome, eta: np.ndarray) -> np.ndarray:
        """Lin and Wei's score residuals, which count a row's part in others' risk sets."""
        sets = RiskSets(outcome, self.mean(eta))
        rows, means = matrix[:], sets.means(matrix)
        ties = np.maximum(np.bincount(sets.time, minlength=sets.size), 1)
        at_own_time = (sets.by_time(means) / ties[:, None])[sets.last]
        own = (outcome.weight * sets.events)[:, None] * (rows - at_own_time)
        return own - sets.risk[:, None] * (rows * sets.baseline()[:, None] - sets.accumulated(means))

    def informing_rows(self, matrix: BasisMatrix, outcome: Outcome, eta: np.ndarray) -> BasisMatrix:
        """Each row less the mean of those at risk beside it. Uncentred, its leverage could pass 1."""
        sets = RiskSets(outcome, self.mean(eta))
        baseline = sets.baseline()[:, None]
        return BasisMatrix.of(
            matrix[:] - sets.accumulated(sets.means(matrix)) / np.where(baseline > 0, baseline, 1)
        )

    def squared_scores(self, outcome: Outcome, slopes: Slopes, leverage: np.ndarray) -> np.ndarray | None:
        return None
