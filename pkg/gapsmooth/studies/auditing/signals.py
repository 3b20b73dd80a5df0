"""The true function of the covariates, with a shape and coefficients drawn afresh."""

from collections.abc import Mapping

import numpy as np

from gapsmooth.studies.auditing.columns import Transform
from gapsmooth.studies.auditing.traits import Traits

Positions = Mapping[str, np.ndarray]


class Signal:
    """A function of the covariates' positions, with mean 0 and standard deviation 1 in the population.

    The trait `truth` shapes the effect of the focal covariate; the others' are straight or smooth.
    Its finest detail, `resolution`, is one that a sample of this size can see.
    """

    def __init__(self, rng: np.random.Generator, traits: Traits, population: Positions) -> None:
        self._truth, rows = traits["truth"], int(traits["rows"])
        self.resolution = max(0.6 / np.sqrt(rows), 0.02)
        self.jumps = rng.uniform(0.15, 0.85, rng.integers(1, 4) if self._truth == "stepped" else 0)
        self._terms: dict[str, Transform] = {}
        for role, positions in population.items():
            shape = self._truth if role == "focal" else rng.choice(["linear", "smooth"])
            function = self._shape(rng, "linear" if self._truth == "linear" else shape, rows)
            # A shape can be all but flat at the few values of a discrete column.
            if function(positions).std() < 0.05:
                function = np.positive
            size = rng.uniform(0.2, 1) if role != "focal" else 0.1 if self._truth == "faint" else 1
            self._terms[role] = _scaled(function, positions, size * rng.choice([-1, 1]))
        self._straight = {role: _scaled(np.positive, population[role], 1) for role in population}
        self._pair = rng.uniform(0.4, 1) * rng.choice([-1, 1]) * (self._truth == "pairs")
        # About as large as its standard error allows a test to miss.
        self._subgroup = rng.uniform(0.5, 2.5) / np.sqrt(rows) * (traits["subgroups"] != "alike")
        self._centre, self._spread = 0.0, 1.0
        values = self(population)
        self._centre, self._spread = values.mean(), values.std()

    def __call__(self, positions: Positions) -> np.ndarray:
        total = np.sum([term(positions[role]) for role, term in self._terms.items()], axis=0)
        if self._truth == "multiplicative":
            total = np.exp(2 * np.tanh(total / 4))
        focal, driver, group = (
            self._straight[role](positions[role]) for role in ("focal", "driver", "group")
        )
        # A product of two long tails would leave one row to carry the whole population.
        total += self._pair * focal * 3 * np.tanh(driver / 3) + self._subgroup * focal * group
        return (total - self._centre) / self._spread

    def _shape(self, rng: np.random.Generator, shape: str, rows: int) -> Transform:
        centre, phase, slope = rng.uniform(0.2, 0.8), rng.uniform(0, 2 * np.pi), rng.normal()
        if shape in ("linear", "multiplicative"):
            return np.positive
        if shape == "peaked":
            width = self.resolution * rng.uniform(1, 3)
            return lambda u: np.exp(-0.5 * ((u - centre) / width) ** 2)
        if shape == "kinked":
            return lambda u: np.maximum(u - centre, 0) - 0.5 * abs(np.tanh(slope)) * u
        if shape == "stepped":
            heights = rng.uniform(0.5, 1, len(self.jumps)) * rng.choice([-1, 1], len(self.jumps))
            return lambda u: (u[:, None] > self.jumps) @ heights
        cycles = rng.uniform(1.5, min(np.sqrt(rows) / 4, 12)) if shape == "periodic" else rng.uniform(0.3, 1)
        trend = 0 if shape == "periodic" else slope
        return lambda u: np.sin(2 * np.pi * cycles * u + phase) + trend * u


def _scaled(function: Transform, positions: np.ndarray, size: float) -> Transform:
    values = function(positions)
    centre, factor = values.mean(), size / values.std()
    return lambda u: factor * (function(u) - centre)
