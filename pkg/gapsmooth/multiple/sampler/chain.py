"""The Gibbs sampler: models and holes, each redrawn given the rest."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapsmooth.multiple.sampler.likelihoods import Likelihood
from gapsmooth.multiple.sampler.moves import Move
from gapsmooth.multiple.table import Table


@dataclass
class GibbsChain:
    """The table's law is that of its covariates, times that of each outcome given the columns before it."""

    table: Table
    values: np.ndarray
    moves: Sequence[Move]
    likelihoods: Sequence[Likelihood]
    rng: np.random.Generator

    def sweep(self, kept: bool = False, adapt: bool = False) -> None:
        for likelihood in self.likelihoods:
            likelihood.update(self.values, self.rng)
        updated = set()
        for move in self.moves:
            for step in move.steps:
                if id(step.law) not in updated:
                    step.law.update(self.values, self.rng, kept)
                    updated.add(id(step.law))
            move.run(self.table, self.values, self.likelihoods, self.rng, adapt)

    def watched(self) -> list[float]:
        return [sum(likelihood.misfit() for likelihood in self.likelihoods)]

    def fork(self, rng: np.random.Generator) -> Self:
        return deepcopy(self, {id(self.table): self.table, id(self.rng): rng})
