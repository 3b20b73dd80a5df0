"""Ways to draw a sample. Each checks and indexes a population once, and then draws from it cheaply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import whole_number
from gapsmooth.data.columns import numeric_values
from gapsmooth.data.frames import get_column, listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design

Draw = Callable[[np.random.Generator], Design]

COUNT, PROBABILITY = "(population size)", "(inclusion probability)"


class Sampling(ABC):
    """A sampling design. To write another, subclass this."""

    @abstractmethod
    def prepare(self, population: pd.DataFrame) -> Draw:
        """A function from a generator to a `Design` on rows of `population`, which keep their index."""


@dataclass(frozen=True)
class SimpleRandom(Sampling):
    """`n` rows, without replacement."""

    n: int

    def prepare(self, population: pd.DataFrame) -> Draw:
        count = len(population)
        n = _sample_size(self.n, count, "rows of the population")
        return lambda rng: Design(_rows(population, _choose(rng, count, n), COUNT, count), fpc=COUNT)


@dataclass(frozen=True)
class Census(Sampling):
    """Every row. Nonresponse is the only error, and the truth is what the table gave before its gaps."""

    def prepare(self, population: pd.DataFrame) -> Draw:
        return SimpleRandom(len(population)).prepare(population)


@dataclass(frozen=True)
class Stratified(Sampling):
    """`n` rows from each level of `by`, or a number per level. A smaller stratum is taken whole."""

    by: Hashable
    n: int | Mapping[Any, int]

    def prepare(self, population: pd.DataFrame) -> Draw:
        members = _members(population, self.by)
        wanted = self.n if isinstance(self.n, Mapping) else dict.fromkeys(members, self.n)
        if set(wanted) != set(members):
            raise DataError(
                f"Column {self.by!r} has the strata {listing(members, 12)}, and n has {listing(wanted, 12)}. "
                "Give a sample size for each stratum."
            )
        strata = list(members.values())
        sizes = [min(whole_number("n", wanted[level], 2), len(rows)) for level, rows in members.items()]
        counts = np.repeat([len(rows) for rows in strata], sizes)

        def draw(rng: np.random.Generator) -> Design:
            taken = [rows[_choose(rng, len(rows), n)] for rows, n in zip(strata, sizes, strict=True)]
            return Design(
                _rows(population, np.concatenate(taken), COUNT, counts), strata=[self.by], fpc=COUNT
            )

        return draw


@dataclass(frozen=True)
class Clustered(Sampling):
    """All the rows of `n` levels of `by`, drawn without replacement."""

    by: Hashable
    n: int

    def prepare(self, population: pd.DataFrame) -> Draw:
        clusters = list(_members(population, self.by).values())
        n = _sample_size(self.n, len(clusters), f"clusters of column {self.by!r}")

        def draw(rng: np.random.Generator) -> Design:
            taken = np.concatenate([clusters[k] for k in _choose(rng, len(clusters), n)])
            return Design(_rows(population, taken, COUNT, len(clusters)), clusters=[self.by], fpc=COUNT)

        return draw


@dataclass(frozen=True)
class Poisson(Sampling):
    """Each row independently, `n` on average, with probability proportional to the column `size` or equal."""

    n: int
    size: Hashable = None

    def prepare(self, population: pd.DataFrame) -> Draw:
        chance = inclusion_probabilities(population, self.n, self.size)

        def draw(rng: np.random.Generator) -> Design:
            taken = np.flatnonzero(rng.random(len(chance)) < chance)
            frame = _rows(population, taken, PROBABILITY, chance[taken])
            return Design(frame, probabilities=PROBABILITY, poisson=True)

        return draw


@dataclass(frozen=True)
class ProportionalToSize(Sampling):
    """Exactly `n` rows with probability π proportional to the column `size`: systematic, in a random order.

    The variance is Yates and Grundy's, with Hájek's approximation

        π_ij ≈ π_i π_j (1 - (1 - π_i)(1 - π_j) / Σ_sample (1 - π)).
    """

    n: int
    size: Hashable

    def prepare(self, population: pd.DataFrame) -> Draw:
        chance = inclusion_probabilities(population, self.n, self.size)
        check_limit("dense cells", self.n**2, "The matrix of joint probabilities", "Use Poisson(n, size).")
        certain, others = np.flatnonzero(chance == 1), np.flatnonzero(chance < 1)

        def draw(rng: np.random.Generator) -> Design:
            order = rng.permutation(others)
            points = rng.random() + np.arange(self.n - len(certain))
            hit = np.searchsorted(np.cumsum(chance[order])[:-1], points, side="right")
            taken = np.sort(np.concatenate([certain, order[hit]]))
            first, left = chance[taken], 1 - chance[taken]
            joint = np.outer(first, first) * (1 - np.outer(left, left) / (left.sum() or 1))
            np.fill_diagonal(joint, first)
            return Design(population.take(taken), joint_probabilities=joint, joint_variance="yates-grundy")

        return draw


def inclusion_probabilities(population: pd.DataFrame, n: int, size: Hashable) -> np.ndarray:
    """min(1, c × size), with c such that they sum to n."""
    n = _sample_size(n, len(population), "rows of the population")
    sizes = np.ones(len(population))
    if size is not None:
        column = get_column(population, size)
        sizes = numeric_values(column)
        refuse_rows(
            column, ~(sizes > 0), "is missing or not positive", "Every row needs a chance of selection."
        )
    ascending = np.sort(sizes)
    # Each candidate takes the k largest rows with certainty. None overshoots, so the largest is right.
    return np.minimum(1, sizes * np.max((n - np.arange(n)) / np.cumsum(ascending)[::-1][:n]))


def _sample_size(n: Any, available: int, what: str) -> int:
    if whole_number("n", n, 2) > available:
        raise DataError(f"n is {n:,}, more than the {available:,} {what}. Draw fewer.")
    return int(n)


def _choose(rng: np.random.Generator, count: int, n: int) -> np.ndarray:
    return np.sort(rng.choice(count, n, replace=False, shuffle=False))


def _members(population: pd.DataFrame, label: Hashable) -> dict[Any, np.ndarray]:
    column = get_column(population, label)
    refuse_rows(column, column.isna().to_numpy(), "is missing", "Every row needs its stratum or cluster.")
    return column.groupby(column, observed=True, sort=False).indices


def _rows(population: pd.DataFrame, taken: np.ndarray, label: str, values: Any) -> pd.DataFrame:
    rows = population.take(taken)
    rows[label] = values
    return rows
