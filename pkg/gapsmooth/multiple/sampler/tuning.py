"""Builds a chain for a table: a first filling, its outcomes, and a burn-in in which their terms settle."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from gapsmooth.multiple.sampler.chain import GibbsChain
from gapsmooth.multiple.sampler.laws import SharedLaw
from gapsmooth.multiple.sampler.library import Library
from gapsmooth.multiple.sampler.likelihoods import Likelihood
from gapsmooth.multiple.sampler.links import tight_pairs, tightness
from gapsmooth.multiple.sampler.moves import moves_for
from gapsmooth.multiple.sampler.outcomes import Analysis, likelihoods_of
from gapsmooth.multiple.sampler.seeking import possible_outcomes, ranked_outcomes
from gapsmooth.multiple.sampler.setting import LINES, Effort
from gapsmooth.multiple.sampler.starting import fill
from gapsmooth.multiple.table import Table
from gapsmooth.runtime.progress import track

# Each outcome adds as much to a sweep as all the other models together.
MOST_OUTCOMES = 2
# The burn-in goes in rounds of sweeps, until an outcome's misfit falls by under SETTLED nats for each row.
ROUND, MOST_ROUNDS, SETTLED = 4, 12, 0.02
# An outcome that a gap explains to this share would refuse every candidate.
DETERMINED = 0.99


class Tuner:
    """Its `chain` is burnt in. With no `analysis` it may `seek` outcomes. Call it under `serial_blas()`."""

    def __init__(
        self, table: Table, analysis: Analysis | None, rng: np.random.Generator, seek: bool = True
    ) -> None:
        self._table, self._rng, self._usual = table, rng, Effort.usual(table.n_rows)
        self.library = Library(table, table.known(), LINES, int(rng.integers(2**63)), analysis)
        fill(self.library, rng)
        self._shares = tightness(table, self.library.values)
        self._tight = tight_pairs(table, self._shares)
        self.library = self.library.anew(self._usual)
        if analysis is not None and self._can_weigh(analysis):
            self._add_outcome(analysis)
        candidates = possible_outcomes(table, self._tight) if analysis is None and seek else []
        for _ in range(MOST_OUTCOMES):
            if not (candidates and (ranked := ranked_outcomes(self.library, candidates, rng))):
                break
            self._add_outcome(Analysis(ranked[0]))
            # Most gains were reflections of that outcome's, so only the next few are worth another look.
            candidates = ranked[1:4]
        self.chain = self._chain(self.library)
        for _ in range(2):
            self.chain.sweep(adapt=True)

    def redraw(
        self,
        table: Table,
        count: int,
        sweeps: int,
        rng: np.random.Generator,
        left_out: frozenset[int] = frozenset(),
    ) -> Iterator[np.ndarray]:
        """States of other rows, each from its own draw of the laws of this table. No outcome weighs them."""
        library, tight = self.library, tight_pairs(table, self._shares)
        moves = deepcopy(
            moves_for(table, table.incomplete, tight, lambda j, also: library.law(j, also | left_out))
        )
        steps = {id(step.law): step for move in moves for step in move.steps}.values()
        for _ in range(count):
            values = table.random_start(rng)
            for step in steps:
                step.law.update(library.values, rng)
                if (
                    isinstance(step.law, SharedLaw)
                    and (units := table.variables[step.position].units) is not None
                ):
                    step.law.asked_of = units
            for move in moves * (sweeps if len(moves) > 1 else 1):
                move.steps[0].law.refresh(values, move.steps[0].rows)
                move.run(table, values, (), rng, False)
            yield values

    def _can_weigh(self, analysis: Analysis) -> bool:
        table, j = self._table, analysis.position
        others = [k for k in table.incomplete if k not in analysis.columns]
        if any(j in members and not set(members).isdisjoint(others) for members in table.exact_sets):
            return False
        return (
            bool(others) and table.variables[j].units is None and self._shares[j, others].max() <= DETERMINED
        )

    def _add_outcome(self, analysis: Analysis) -> None:
        """Its terms are chosen anew as imputations come to agree with it. Meanwhile the laws are lines."""
        table, library = self._table, self.library
        active = np.any([~np.isnan(table.variables[j].values) for j in analysis.columns], axis=0)
        # A hole is data to this outcome's model only if a later outcome has a say in it.
        added = likelihoods_of(table, analysis, active | library.weighed_rows(analysis.position))
        self._tune(added, analysis, in_full=False)
        self._tight = [pair for pair in self._tight if set(pair).isdisjoint(analysis.columns)]
        self.library = replace(
            library, outcomes=[*library.outcomes, analysis], likelihoods=[*library.likelihoods, *added]
        )
        chain = self._chain(self.library.anew(LINES))
        misfit = chain.watched()[0]
        for done in track(range(MOST_ROUNDS), MOST_ROUNDS, "Tuning the imputer"):
            for _ in range(ROUND):
                chain.sweep(adapt=True)
            before, misfit = misfit, chain.watched()[0]
            if before - misfit < SETTLED:
                break
            if done in (0, 1, 3, 7):
                self._tune(added, analysis, in_full=False)
        self._tune(added, analysis, analysis.in_full)
        # Imputations from the small model blur a peak, and the full model is chosen on them. Each new choice,
        # on imputations from the last, takes away about half of the blur that is left.
        for _ in range(2 * analysis.in_full):
            for _ in range(ROUND):
                chain.sweep(adapt=True)
            self._tune(added, analysis, in_full=True)

    def _tune(self, likelihoods: Sequence[Likelihood], analysis: Analysis, in_full: bool) -> None:
        table, library = self._table, self.library.anew(self._usual.for_outcome(analysis.pairs, in_full))
        predictors = library.predictors(analysis.position) - {*analysis.columns, analysis.exposure}
        for j in table.incomplete:
            # A column that betrays the gaps of another must not reach them through an outcome either.
            barred = table.barred.get(j, set())
            predictors -= barred if barred.isdisjoint(analysis.columns) else {j, *barred}
        for likelihood in likelihoods:
            likelihood.tune(library.setting.only(predictors))
            likelihood.update(library.values, self._rng)

    def _chain(self, library: Library) -> GibbsChain:
        table = self._table
        last = [
            j for analysis in reversed(library.outcomes) for j in analysis.columns if j in table.incomplete
        ]
        moves = moves_for(
            table, [j for j in table.incomplete if j not in last] + last, self._tight, library.law
        )
        return GibbsChain(table, library.values, moves, library.likelihoods, self._rng)
