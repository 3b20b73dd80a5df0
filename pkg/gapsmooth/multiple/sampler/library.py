"""The laws of a table's columns, each tuned when it is first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.multiple.diagnostics import unlike_respondents
from gapsmooth.multiple.sampler.laws import Law, SharedLaw, law_of
from gapsmooth.multiple.sampler.likelihoods import Likelihood
from gapsmooth.multiple.sampler.links import associations
from gapsmooth.multiple.sampler.outcomes import Analysis
from gapsmooth.multiple.sampler.response import donor_weights
from gapsmooth.multiple.sampler.setting import LINES, Effort, Setting
from gapsmooth.multiple.sampler.target import Target
from gapsmooth.multiple.table import Table

# A table up to this wide is modelled whole, since an analysis may use it all. In a wider one, time rules.
MOST_PREDICTORS = 40


@dataclass
class Library:
    """Laws are tuned to `values` as they stand, under `serial_blas()`.

    Attributes
    ----------
    named
        The user's outcome, if there is one.
    outcomes, likelihoods
        The columns that weigh the candidates for others, and the factors of their laws. Each outcome may
        depend on those listed after it, and no other law depends on any.
    made
        Laws that were fitted for another purpose, and may be used.
    """

    table: Table
    values: np.ndarray
    effort: Effort
    seed: int
    named: Analysis | None = None
    outcomes: Sequence[Analysis] = ()
    likelihoods: Sequence[Likelihood] = ()
    made: dict[int, Law] = field(default_factory=dict, init=False)
    _ready: dict[tuple[int, frozenset[int]], Law] = field(default_factory=dict, init=False)

    @cached_property
    def setting(self) -> Setting:
        return Setting.of(Features(self.values, self.table.columns), self.effort, self.table.clusters)

    def anew(self, effort: Effort) -> Self:
        return replace(self, effort=effort)

    def law(self, j: int, left_out: frozenset[int] = frozenset()) -> Law:
        """Each has random numbers of its own, so the order in which they are asked for does not matter."""
        if (j, left_out) in self._ready:
            return self._ready[j, left_out]
        variable, target, final = self.table.variables[j], self.target(j), self.effort != LINES
        setting = self.setting.only(self.predictors(j) - left_out)
        if final and self.named is not None and j == self.named.position:
            setting = setting.at(self.effort.for_outcome(self.named.pairs, self.named.in_full))
        law: Law
        if j in self.made and not left_out:
            law = self.made.pop(j)
        else:
            law = (
                law_of(setting, target)
                if variable.units is None
                else SharedLaw(setting, target, variable.units)
            )
        weights = None
        if (
            final
            and len(variable.holes)
            and variable.units is None
            and (target.learns == target.observed).all()
        ):
            weights = donor_weights(setting, variable, self.table.weights)
        law.prepare(self.values, weights, np.random.default_rng([self.seed, j, *sorted(left_out)]), final)
        self._ready[j, left_out] = law
        return law

    def target(self, j: int) -> Target:
        variable, weighed = self.table.variables[j], self.weighed_rows(j)
        observed = self.table.marks(variable.observed)
        # The observed rows are no fair sample of a law if gaps depend on an outcome that it leaves out.
        learns, limits = observed | (self.table.marks(variable.gaps) & weighed), None
        if weighed.any() and len(variable.holes):
            # Where nothing was observed, a law would learn only from its own draws, and wander.
            learns[unlike_respondents(self.table, j, self.predictors(j))] = False
        if variable.bounds is not None and variable.is_censored:
            low, high, censored = variable.bounds.low, variable.bounds.high, variable.bounds.censored
            nearer = np.where(np.isfinite(high) & (low < variable.support.values[-1]), high, low)
            learns, limits = learns | censored, np.where(censored, nearer, np.nan)
        return Target(
            j,
            variable.support,
            observed,
            learns,
            learns | self.table.marks(variable.holes),
            limits,
            bool(weighed.any()),
        )

    def weighed_rows(self, j: int) -> np.ndarray:
        """The rows in which an outcome has a say in this column."""
        rows = np.zeros(self.table.n_rows, dtype=bool)
        for likelihood in self.likelihoods:
            if j in likelihood.trends[0].columns:
                rows |= likelihood.active
        return rows

    def predictors(self, j: int) -> set[int]:
        """All that may feed a column but the outcomes after it. In a wide table, the most related."""
        later: set[int] = set()
        for analysis in self.outcomes:
            if j in analysis.columns:
                break
            later.update(analysis.columns)
        others = [k for k in self.table.predictors_of(j) if k not in later]
        named = self.named.columns if self.named else []
        if len(others) <= MOST_PREDICTORS or j in named:
            return set(others)
        first_offered = len(self.table.variables) - self.table.n_offered
        others.sort(key=lambda k: (k < first_offered and k not in named, -self._associations[j, k]))
        return set(others[: max(MOST_PREDICTORS**2 // len(others), MOST_PREDICTORS // 2)])

    @cached_property
    def _associations(self) -> np.ndarray:
        return associations(self.table)
