"""Builds a chain for a table: a first filling, the choice of outcomes, and every model's terms."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.models.matrix import scattered_rows
from gapsmooth.multiple.sampler.amounts import Amounts
from gapsmooth.multiple.sampler.chain import GibbsChain
from gapsmooth.multiple.sampler.choices import SEARCHED_LEVELS, Choices, Hurdle
from gapsmooth.multiple.sampler.laws import Law, SharedLaw, law_of
from gapsmooth.multiple.sampler.likelihoods import Likelihood
from gapsmooth.multiple.sampler.links import associations, tight_pairs, tightness
from gapsmooth.multiple.sampler.moves import Move, Step, moves_for
from gapsmooth.multiple.sampler.outcomes import Analysis, likelihoods_of
from gapsmooth.multiple.sampler.response import donor_weights
from gapsmooth.multiple.sampler.scales import censored_scale, normal_scores, truncated_normal
from gapsmooth.multiple.sampler.setting import CLEAR_EVIDENCE, Effort, Setting
from gapsmooth.multiple.sampler.target import Target
from gapsmooth.multiple.table import Table
from gapsmooth.runtime.progress import track

LINES, RESPONSE = Effort(curves=0, steps=2), Effort(curves=3)
# A column's model is not fit to weigh others if trees explain this share of what it leaves.
MISFIT = 0.05
MOST_PREDICTORS = 40
MOST_OUTCOMES, MOST_COMPARED_ROWS = 3, 20_000
ROUND, MOST_ROUNDS = 4, 12
# Rounds end when an outcome's misfit falls by less than this, in nats for each row.
SETTLED = 0.02
# An outcome that a gap all but determines would refuse every candidate.
DETERMINED = 0.99


class Tuner:
    """Call it under `serial_blas()`. Every model is tuned on `values`, which improves as it goes.

    Attributes
    ----------
    outcomes
        The columns whose likelihoods weigh the candidates for others. Each may depend on those listed
        after it, and no other law depends on any.
    """

    def __init__(
        self, table: Table, analysis: Analysis | None, rng: np.random.Generator, seek: bool = True
    ) -> None:
        self.table, self._named, self._rng = table, analysis, rng
        self._seed = int(rng.integers(2**63))
        self.values = table.known()
        self.outcomes: list[Analysis] = []
        self._likelihoods: list[tuple[Analysis, Likelihood]] = []
        size = np.cbrt(table.n_rows)
        self._curves = Effort(
            int(np.clip(2 + size / 4, 3, 7)), interactions=4, products=6, side=3 if size < 15 else 4
        )
        self._renew(LINES)
        self._fill()
        shares = tightness(table, self.values)
        self.tight = tight_pairs(table, shares)
        self._renew(self._curves)
        if analysis is not None and self._can_weigh(analysis, shares):
            self._add_outcome(analysis)
        elif analysis is None and seek:
            self._seek_outcomes()
        if self.outcomes:
            self._renew(self._curves)
        self.chain = self._chain()
        for _ in range(2):
            self.chain.sweep(adapt=True)

    def law(self, j: int, left_out: frozenset[int]) -> Law:
        """Tuned on first use, with random numbers of its own, so that the order of use does not matter."""
        if (j, left_out) not in self._laws:
            variable, target = self.table.variables[j], self._target(j)
            is_tried = j in self._tried and not left_out and target.learns.sum() <= MOST_COMPARED_ROWS
            law = self._tried.pop(j) if is_tried else self._made(j, left_out, target)
            weight = np.ones(self.table.n_rows)
            from_observed = np.array_equal(target.learns, target.observed)
            if (
                from_observed
                and len(variable.holes)
                and variable.units is None
                and self._setting.effort != LINES
            ):
                setting = self._setting.only(self._predictors(j) - left_out).at(RESPONSE)
                weight = donor_weights(setting, variable, self.table.weights)
            rng = np.random.default_rng([self._seed, j, *sorted(left_out)])
            law.prepare(self.values, weight, rng, self._setting.effort != LINES)
            self._laws[j, left_out] = law
        return self._laws[j, left_out]

    def redraw(
        self,
        table: Table,
        count: int,
        sweeps: int,
        rng: np.random.Generator,
        left_out: frozenset[int] = frozenset(),
    ) -> Iterator[np.ndarray]:
        """States of other rows, each from its own draw of the laws of this table. No outcome weighs them."""
        moves = moves_for(
            table,
            table.incomplete,
            tight_pairs(table, self._shares),
            lambda j, others: self.law(j, others | left_out),
        )
        moves = deepcopy(moves)
        steps = {id(step.law): step for move in moves for step in move.steps}.values()
        for _ in range(count):
            values = table.random_start(rng)
            for step in steps:
                step.law.update(self.values, rng)
                if isinstance(step.law, SharedLaw):
                    step.law.asked_of = table.variables[step.position].units
            for move in moves * (sweeps if len(moves) > 1 else 1):
                move.steps[0].law.refresh(values, move.steps[0].rows)
                move.run(table, values, (), rng, False)
            yield values

    @cached_property
    def _shares(self) -> np.ndarray:
        return tightness(self.table, self.values)

    def _renew(self, effort: Effort) -> None:
        """Forget the laws, so that they are tuned to the present values."""
        self._setting = Setting.of(Features(self.values, self.table.columns), effort, self.table.clusters)
        self._laws: dict[tuple[int, frozenset[int]], Law] = {}
        self._tried: dict[int, Amounts | Choices | Hurdle] = {}

    def _fill(self) -> None:
        """Linear chained equations. In the first sweep, a gap not yet filled is a level of its own."""
        table, values, moves = self.table, self.values, []
        for j in table.incomplete:
            if (limits := self._target(j).limits) is not None:
                self._fill_censored(j, limits)
        for j in track(table.incomplete, len(table.incomplete), "Starting the imputer"):
            moves.append(Move([Step(j, table.variables[j].holes, self.law(j, frozenset()))]))
            GibbsChain(table, values, moves[-1:], (), self._rng).sweep()
            table.skip(values, [j])
        for move in moves * 2 if len(moves) > 1 else ():
            GibbsChain(table, values, [move], (), self._rng).sweep()
            table.skip(values, [move.steps[0].position])

    def _fill_censored(self, j: int, limits: np.ndarray) -> None:
        variable, censored = self.table.variables[j], ~np.isnan(limits)
        known, rows = censored | ~np.isnan(variable.values), np.flatnonzero(censored)
        assert variable.bounds is not None
        scale = censored_scale(np.where(censored, limits, variable.values)[known], censored[known])
        ends = map(scale.forward, variable.bounds.at(self.values, rows))
        self.values[rows, j] = scale.back(
            truncated_normal(np.zeros(len(rows)), 1.0, *ends, self._rng.random(len(rows)))
        )

    def _can_weigh(self, analysis: Analysis, shares: np.ndarray) -> bool:
        table, j = self.table, analysis.position
        others = [k for k in table.incomplete if k not in analysis.columns]
        exact = [members for members in (*(r.members for r in table.relations), *table.tied) if j in members]
        is_tied = (
            any(set(members) & set(others) for members in exact) or (shares[j, others] > DETERMINED).any()
        )
        return bool(others) and table.variables[j].units is None and not is_tied

    def _seek_outcomes(self) -> None:
        """Take as an outcome the column that gains most by curves, pairs and a scale over a Gaussian copula.

        A model of it and a copula for the rest then describe the table better than any other such split.
        Seen from its predictors, a square or a product has two modes, which no trend of theirs can follow.
        """
        table = self.table
        tied = {j for pair in self.tight for j in pair} | set(table.filters.values())
        tied |= {j for members in (*(r.members for r in table.relations), *table.tied) for j in members}
        candidates = [
            j
            for j, variable in enumerate(table.variables[: len(table.variables) - table.n_offered])
            if j not in tied and variable.units is None and not variable.follows and not variable.is_censored
            if len(variable.support) > 1 and len(variable.observed) > 0
            if variable.column.kind != "unordered" or len(variable.support) <= SEARCHED_LEVELS + 1
        ]
        while len(self.outcomes) < MOST_OUTCOMES and set(table.incomplete) - self._outcome_columns():
            gains = self._gains(candidates)
            candidates = sorted((j for j in gains if gains[j] > 0), key=lambda j: -gains[j])[
                : MOST_OUTCOMES + 1
            ]
            if not candidates or not self._predictors(candidates[0]) & set(table.incomplete):
                return
            if self._tried[candidates[0]].left_to_trees(self.values, self._rng) > MISFIT:
                return
            self._add_outcome(Analysis(candidates.pop(0)))
            self._renew(self._curves)

    def _gains(self, candidates: list[int]) -> dict[int, float]:
        """By how much each column's evidence exceeds what a search would find by chance."""
        scores = np.column_stack(
            [
                own if c.kind == "unordered" else normal_scores(own)
                for c, own in zip(self.table.columns, self.values.T, strict=True)
            ]
        )
        copula, gains = (
            Setting.of(Features(scores, self.table.columns), Effort(curves=0), self.table.clusters),
            {},
        )
        for j in track(candidates, len(candidates), "Looking for outcomes"):
            predictors = self._predictors(j)
            if set(self.table.incomplete) - {j} <= self._outcome_columns() and j not in self.table.incomplete:
                continue
            target = self._target(j)
            if len(rows := np.flatnonzero(target.learns)) > MOST_COMPARED_ROWS:
                some = (
                    np.bincount(rows[scattered_rows(len(rows), MOST_COMPARED_ROWS)], minlength=len(scores))
                    > 0
                )
                target = replace(target, learns=some)
            self._tried[j] = law = law_of(self._setting.only(predictors), target)
            gains[j] = law.gain(self._setting, copula.only(predictors)) - CLEAR_EVIDENCE - len(predictors) / 2
        return gains

    def _add_outcome(self, analysis: Analysis) -> None:
        """Sweep in rounds, choosing its terms anew as the imputations come to agree with it."""
        table = self.table
        active = np.any([~np.isnan(table.variables[j].values) for j in analysis.columns], axis=0)
        # A hole is data to this outcome's model only if a later outcome has a say in it.
        active |= self._weighed_rows(analysis.position)
        self.outcomes.append(analysis)
        self.tight = [pair for pair in self.tight if not set(pair) & set(analysis.columns)]
        added = [(analysis, likelihood) for likelihood in likelihoods_of(table, analysis, active)]
        self._tune(added, rough=True)
        self._likelihoods += added
        self._renew(LINES)
        chain = self._chain()
        misfit = chain.watched()[0]
        for done in track(range(MOST_ROUNDS), MOST_ROUNDS, "Tuning the imputer"):
            for _ in range(ROUND):
                chain.sweep(adapt=True)
            fall, misfit = misfit - chain.watched()[0], chain.watched()[0]
            if fall < SETTLED:
                break
            if done.bit_count() <= 1:
                self._tune(added, rough=True)
        self._tune(added, rough=False)

    def _tune(self, likelihoods: Sequence[tuple[Analysis, Likelihood]], rough: bool) -> None:
        table = self.table
        # A column that betrays the gaps of another must not reach them through an outcome either.
        betraying = {k for j in table.incomplete for k in table.barred.get(j, ())}
        for analysis, likelihood in likelihoods:
            deaf = {j for j in table.incomplete if set(analysis.columns) & table.barred.get(j, set())}
            predictors = (
                self._predictors(analysis.position)
                - betraying
                - deaf
                - {*analysis.columns, analysis.exposure}
            )
            setting = Setting.of(
                self._setting.features, self._outcome_effort(analysis, rough), table.clusters
            )
            likelihood.tune(setting.only(predictors))
            likelihood.update(self.values, self._rng)

    def _outcome_effort(self, analysis: Analysis, rough: bool) -> Effort:
        usual, in_full = self._curves, analysis is self._named and not rough
        return replace(
            usual,
            curves=usual.curves + 2,
            interactions=2 * usual.interactions,
            products=3 * usual.products,
            side=usual.side + 1,
            pairs=analysis.pairs,
            in_full=in_full,
        )

    def _chain(self) -> GibbsChain:
        last = [
            j for analysis in reversed(self.outcomes) for j in analysis.columns if j in self.table.incomplete
        ]
        order = [j for j in self.table.incomplete if j not in last] + last
        moves = moves_for(self.table, order, self.tight, self.law)
        return GibbsChain(self.table, self.values, moves, [own for _, own in self._likelihoods], self._rng)

    def _made(self, j: int, left_out: frozenset[int], target: Target) -> Law:
        setting = self._setting.only(self._predictors(j) - left_out)
        if self._named is not None and j == self._named.position and setting.effort != LINES:
            setting = setting.at(self._outcome_effort(self._named, rough=False))
        units = self.table.variables[j].units
        return law_of(setting, target) if units is None else SharedLaw(setting, target, units)

    def _target(self, j: int) -> Target:
        variable, count = self.table.variables[j], self.table.n_rows
        observed, gaps = (
            np.bincount(rows, minlength=count) > 0 for rows in (variable.observed, variable.gaps)
        )
        # The observed rows are no fair sample of the law if gaps depend on an outcome that it leaves out.
        weighed = self._weighed_rows(j)
        learns, limits = observed | (gaps & weighed), None
        if variable.bounds is not None and variable.is_censored:
            low, high, censored = variable.bounds.low, variable.bounds.high, variable.bounds.censored
            nearer = np.where(np.isfinite(high) & (low < variable.support.values[-1]), high, low)
            learns, limits = learns | censored, np.where(censored, nearer, np.nan)
        return Target(j, variable.support, observed, learns, limits, bool(weighed.any()))

    def _weighed_rows(self, j: int) -> np.ndarray:
        rows = np.zeros(self.table.n_rows, dtype=bool)
        for _, likelihood in self._likelihoods:
            if j in likelihood.trends[0].columns:
                rows |= likelihood.active
        return rows

    def _outcome_columns(self) -> set[int]:
        return {j for analysis in self.outcomes for j in analysis.columns}

    def _predictors(self, j: int) -> set[int]:
        """All that may feed a column but the outcomes after it. In a wide table, those most related to it."""
        later: set[int] = set()
        for analysis in self.outcomes:
            if j in analysis.columns:
                break
            later.update(analysis.columns)
        others = [k for k in self.table.predictors_of(j) if k not in later]
        if len(others) <= MOST_PREDICTORS or (self._named is not None and j == self._named.position):
            return set(others)
        first_offered = len(self.table.variables) - self.table.n_offered
        named = self._named.columns if self._named else []
        closest = sorted(
            others, key=lambda k: (k < first_offered and k not in named, -self._associations[j, k])
        )
        return set(closest[:MOST_PREDICTORS])

    @cached_property
    def _associations(self) -> np.ndarray:
        return associations(self.table)
