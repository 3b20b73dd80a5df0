"""A forest's weights, stored as the leaves of the queries and of the in-bag rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from gapsmooth.data.features import Features
from gapsmooth.runtime.threads import thread_map
from gapsmooth.smoothers.forest.leaves import IN_BAG, add_leaf_means, share_among_members
from gapsmooth.smoothers.forest.trees import Grove, HeldOut
from gapsmooth.smoothers.weights import Weights

# Below this many leaf look-ups, starting threads costs more than it saves.
THREADED_FROM = 50_000


class ForestWeights(Weights):
    """W_ij ∝ w_j K_ij, with K_ij the sum over trees of 1(j is in bag in the leaf of i) / (rows in that leaf).

    The sample weights w are normalised over the whole forest. Normalised within each leaf they would cancel
    wherever a leaf holds rows of one weight, as small leaves do when the weights follow the outcome.

    `held_out` is True if the queries are the training rows, or else gives the groups of both. A query then
    uses the trees that left it or its group out. If there are none, it gets the weighted mean of the other
    rows, and is unsupported. If the bags were thinned, w is the sample weight over the chance of `retention`.
    """

    nonnegative = True

    def __init__(
        self,
        groves: list[Grove],
        sample_weight: np.ndarray,
        queries: Features,
        *,
        held_out: HeldOut | bool = False,
        retention: np.ndarray | None = None,
        n_jobs: int | None = None,
    ) -> None:
        n_trees = sum(len(grove.roots) for grove in groves)
        self._groves, self._sample_weight = groves, sample_weight
        in_bag = sample_weight if retention is None else sample_weight / retention
        self._weight = in_bag / in_bag.max()
        self._n_jobs = n_jobs if n_trees * len(queries) >= THREADED_FROM else 1
        values = np.require(queries.values, float, ["C", "W"])
        plain = not (any(c.kind == "unordered" for c in queries.columns) or np.isnan(values).any())
        if held_out is True:
            held_out = HeldOut(np.arange(len(queries)), np.arange(len(queries)))
        groups = self._groups = held_out or None
        self._leaves = list(
            thread_map(lambda grove: grove.leaves(values, plain, groups), groves, self._n_jobs, "Predicting")
        )
        self._votes = np.full(len(queries), n_trees)
        for leaves in self._leaves if groups else ():
            self._votes -= (leaves == IN_BAG).sum(axis=0)
        super().__init__((len(queries), len(sample_weight)), self._votes > 0)
        self._orphans = np.flatnonzero(self._votes == 0)
        self._mass = self._votes.astype(float)
        if self._weight.min() < 1:
            self._mass = self._over_groves(add_leaf_means, self._weight[:, None], len(queries))[:, 0]
        self._mass[self._orphans] = 1

    def _over_groves(self, loop: Callable[..., None], values: np.ndarray, length: int) -> np.ndarray:
        vectors = np.array(values.T, dtype=float, order="C")

        def apply(part: tuple[Grove, np.ndarray]) -> np.ndarray:
            grove, leaves = part
            sums, scratch = np.zeros((len(vectors), length)), np.empty(len(grove.starts))
            for vector, total in zip(vectors, sums, strict=True):
                loop(grove.starts, grove.members, leaves, vector, scratch, total)
            return sums

        parts = thread_map(apply, zip(self._groves, self._leaves, strict=True), self._n_jobs)
        return sum(parts, np.zeros((len(vectors), length))).T

    def _matmat(self, values: np.ndarray) -> np.ndarray:
        weighted = self._weight[:, None] * values
        product = self._over_groves(add_leaf_means, weighted, self.shape[0]) / self._mass[:, None]
        if len(lone := self._orphans):
            own, outside = self._groups_of_orphans
            weighted = self._sample_weight[:, None] * values
            product[lone] = (weighted.sum(axis=0) - own @ weighted) / outside[:, None]
        return product

    def _rmatmat(self, values: np.ndarray) -> np.ndarray:
        product = self._over_groves(share_among_members, values / self._mass[:, None], self.shape[1])
        product *= self._weight[:, None]
        if len(lone := self._orphans):
            own, outside = self._groups_of_orphans
            loads = values[lone] / outside[:, None]
            product += self._sample_weight[:, None] * (loads.sum(axis=0) - own.T @ loads)
        return product

    @cached_property
    def _groups_of_orphans(self) -> tuple[LinearOperator, np.ndarray]:
        """Orphans by training rows, 1 where they share a group; and the weight outside each one's group."""
        assert self._groups is not None
        identity = sparse.eye_array(self._groups.training.max() + 1, format="csr")
        asked = aslinearoperator(identity[self._groups.queries[self._orphans]])
        own = asked @ aslinearoperator(identity[self._groups.training].T)
        return own, self._sample_weight.sum() - own @ self._sample_weight

    @cached_property
    def _membership(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Leaves by training rows, w_j / (rows in the leaf); and the number of each grove's first leaf."""
        sizes = np.concatenate([np.diff(grove.starts) for grove in self._groves])
        members = np.concatenate([grove.members for grove in self._groves])
        entries = self._weight[members] / np.repeat(sizes, sizes), members, np.append(0, np.cumsum(sizes))
        matrix = sparse.csr_array(entries, shape=(len(sizes), self.shape[1]))
        return matrix, np.cumsum([0] + [len(grove.starts) - 1 for grove in self._groves])

    def _leaves_of(self, queries: np.ndarray) -> sparse.csr_array:
        """Queries by leaves: 1 / (the query's mass) in each leaf that votes on it."""
        firsts = self._membership[1]
        own = np.vstack([leaves[:, queries] for leaves in self._leaves]).T
        offsets = np.repeat(firsts[:-1], [len(leaves) for leaves in self._leaves])
        votes = self._votes[queries]
        entries = np.repeat(1 / self._mass[queries], votes), (own + offsets)[own != IN_BAG]
        return sparse.csr_array((*entries, np.append(0, np.cumsum(votes))), shape=(len(queries), firsts[-1]))

    def rows(self, queries: np.ndarray) -> np.ndarray:
        block = (self._leaves_of(queries) @ self._membership[0]).toarray()
        for place in np.flatnonzero(self._votes[queries] == 0):
            assert self._groups is not None
            block[place] = self._sample_weight * (
                self._groups.training != self._groups.queries[queries[place]]
            )
            block[place] /= block[place].sum()
        return block

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        """A tree with probability the mean weight in the query's leaf, then a leaf mate by its weight."""
        left, uniform = rng.random(self.shape[0]) * self._mass, rng.random(self.shape[0])
        donors = np.empty(self.shape[0], dtype=np.intp)
        for grove, leaves in zip(self._groves, self._leaves, strict=True):
            mass = np.append(0, np.cumsum(self._weight[grove.members]))
            means = np.diff(mass[grove.starts]) / np.diff(grove.starts)
            voted = np.cumsum(np.append(means, 0)[leaves], axis=0)  # IN_BAG picks the 0.
            # Every query not yet past its tree takes a donor here, so rounding cannot leave one without.
            here = np.flatnonzero((left >= 0) & (voted[-1] > 0))
            reached = (voted[:, here] > left[here]) | (voted[:, here] == voted[-1, here])
            leaf = leaves[np.argmax(reached, axis=0), here]
            left = left - voted[-1]
            first, end = grove.starts[leaf], grove.starts[leaf + 1]
            point = mass[first] + uniform[here] * (mass[end] - mass[first])
            donors[here] = grove.members[np.clip(np.searchsorted(mass, point, "right") - 1, first, end - 1)]
        for query in self._orphans:
            donors[query] = rng.choice(self.shape[1], p=self.rows(np.array([query]))[0])
        return donors
