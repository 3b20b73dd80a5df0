"""The Gibbs sampler: models and holes, each redrawn given the rest."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapsmooth.multiple.sampler.donors import OLDEST
from gapsmooth.multiple.sampler.likelihoods import Likelihood
from gapsmooth.multiple.sampler.moves import Move
from gapsmooth.multiple.table import Table

# Sweeps after which most chains have mixed.
USUAL_RUN = 32


@dataclass
class GibbsChain:
    """The table's law is that of its covariates, times that of each outcome given the columns before it."""

    table: Table
    values: np.ndarray
    moves: Sequence[Move]
    likelihoods: Sequence[Likelihood]
    rng: np.random.Generator
    sweeps: int = 0

    def sweep(self, kept: bool = False, adapt: bool = False) -> None:
        for likelihood in self.likelihoods:
            likelihood.update(self.values, self.rng)
        self.sweeps += 1
        # A long run without outcomes means that gaps hold each other, which refitting the laws does not help.
        stride = 1 if self.likelihoods or kept else min(1 + self.sweeps // USUAL_RUN, OLDEST)
        updated = set()
        for move in self.moves:
            for step in move.steps:
                if self.sweeps % stride:
                    step.law.refresh(self.values, step.rows)
                elif id(step.law) not in updated:
                    step.law.update(self.values, self.rng, kept or stride > 2)
                    updated.add(id(step.law))
            move.run(self.table, self.values, self.likelihoods, self.rng, adapt)

    def watched(self) -> list[float]:
        return [sum(likelihood.misfit() for likelihood in self.likelihoods)]

    def fork(self, rng: np.random.Generator) -> Self:
        return deepcopy(self, {id(self.table): self.table, id(self.rng): rng})
