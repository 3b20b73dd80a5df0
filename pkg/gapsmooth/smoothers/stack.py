"""A convex mix of smoothers."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.optimize import nnls
from sklearn.utils.validation import check_is_fitted

from gapsmooth.data.features import Features
from gapsmooth.errors import DataError
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.seeding import seeded_copy
from gapsmooth.smoothers.weights import Weights

NO_SHARE = 1e-9


class Stack(Smoother):
    """W = Σ a_k W_k, with the shares a ≥ 0, Σ a = 1 that minimise Σ w (y - Σ a_k m_k)².

    m_k is member k's held-out prediction, without whole groups if the fit has them, and w the sample weight.

    Parameters
    ----------
    members
        The smoothers to mix. They are copied, not changed.
    random_state, n_jobs
        Passed to each member that has the parameter and leaves it at 0 or None.

    Attributes
    ----------
    members_
        The fitted members.
    mix_
        Their shares.
    held_out_errors_
        Each member's weighted mean squared held-out error.
    """

    def __init__(
        self, members: Sequence[Smoother], *, random_state: int = 0, n_jobs: int | None = None
    ) -> None:
        self.members = members
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        if not isinstance(self.members, list | tuple) or not self.members:
            raise DataError("Stack needs a list of smoothers, such as Stack([Forest(), Additive()]).")
        for member in self.members:
            if not isinstance(member, Smoother):
                raise DataError(
                    f"Stack got {member!r}, which has no weights. Its members must be gapsmooth smoothers, "
                    "such as Forest() or Additive()."
                )
        unfitted = [seeded_copy(member, self.random_state, self.n_jobs) for member in self.members]
        self.members_ = [member.fit(features, y, sample_weight, self.groups_) for member in unfitted]
        held_out = [member.held_out_predictions() for member in self.members_]
        errors = (y[:, None] - np.column_stack(held_out)) * np.sqrt(sample_weight)[:, None]
        self.held_out_errors_ = np.mean(errors**2, axis=0)
        self.mix_ = convex_mix(errors)
        used = np.flatnonzero(self.mix_)
        self._shares, self._used = self.mix_[used], [self.members_[index] for index in used]
        self._held_out = _mixed(self._shares, [held_out[index] for index in used])

    def held_out_predictions(self) -> np.ndarray:
        check_is_fitted(self)
        return self._held_out.copy() if self._kept.all() else super().held_out_predictions()

    def _predict(self, queries: Features) -> np.ndarray:
        return _mixed(self._shares, [member.predict(queries) for member in self._used])

    def _predict_without(self, queries: Features, groups: np.ndarray) -> np.ndarray:
        return _mixed(self._shares, [member._predict_without(queries, groups) for member in self._used])

    def _held_out_predictions(self) -> np.ndarray:
        return self._held_out

    def _weights(self, queries: Features) -> Weights:
        return MixedWeights(self._shares, [member._weights(queries) for member in self._used])

    def _weights_without(self, queries: Features, groups: np.ndarray) -> Weights:
        return MixedWeights(self._shares, [member._weights_without(queries, groups) for member in self._used])

    def _held_out_weights(self) -> Weights:
        return MixedWeights(self._shares, [member._held_out_weights() for member in self._used])


def convex_mix(errors: np.ndarray) -> np.ndarray:
    """The shares a ≥ 0, Σ a = 1 that minimise |errors @ a|.

    The non-negative least-squares solution of errors @ a = 0, Σ a = 1 is a multiple of them.
    """
    with serial_blas():
        triangle = np.linalg.qr(errors, mode="r")
    lengths = np.linalg.norm(triangle, axis=0)
    if lengths.min() == 0:
        return np.eye(len(lengths))[lengths.argmin()]
    system = np.vstack([triangle / lengths.min(), np.ones(len(lengths))])
    shares = nnls(system, np.append(np.zeros(len(triangle)), 1))[0]
    shares[shares < NO_SHARE * shares.sum()] = 0
    return shares / shares.sum()


class MixedWeights(Weights):
    """Σ a_k W_k. A query is supported where every part supports it."""

    def __init__(self, shares: np.ndarray, parts: Sequence[Weights]) -> None:
        super().__init__(parts[0].shape, np.logical_and.reduce([part.supported for part in parts]))
        self.shares, self.parts = shares, parts
        self.nonnegative = all(part.nonnegative for part in parts)

    def rows(self, queries: np.ndarray) -> np.ndarray:
        return _mixed(self.shares, [part.rows(queries) for part in self.parts])

    def squared(self, variances: np.ndarray) -> np.ndarray:
        return self.parts[0].squared(variances) if len(self.parts) == 1 else super().squared(variances)

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.parts), self.shape[0], p=self.shares)
        return np.array([part.draw(rng) for part in self.parts])[chosen, np.arange(self.shape[0])]

    def _matmat(self, values: np.ndarray) -> np.ndarray:
        return _mixed(self.shares, [part._matmat(values) for part in self.parts])

    def _rmatmat(self, values: np.ndarray) -> np.ndarray:
        return _mixed(self.shares, [part._rmatmat(values) for part in self.parts])


def _mixed(shares: np.ndarray, pieces: list[np.ndarray]) -> np.ndarray:
    return reduce(np.add, (share * piece for share, piece in zip(shares, pieces, strict=True)))
