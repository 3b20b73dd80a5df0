"""Replicate weights, and the variance they give."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of, positive_number
from gapsmooth.data.frames import as_labels, get_column
from gapsmooth.data.limits import check_limit
from gapsmooth.design.covariance import Term, squares
from gapsmooth.design.jackknife import Jackknife
from gapsmooth.design.matrices import Matrix
from gapsmooth.design.reading import read_numbers
from gapsmooth.design.stray_replicates import refuse_strays
from gapsmooth.errors import DataError

REPLICATE_TYPES = ("JK1", "JK2", "JKn", "BRR", "Fay", "bootstrap", "successive-difference", "ACS", "other")


@dataclass(frozen=True)
class Replicates:
    """R sets of weights, each including the sampling weight. `source` is their matrix, or their rule.

        variance = scale Σ_r rscales_r (θ_r - centre)²

    The centre is the full-sample estimate if `mse`, and otherwise the mean of the θ_r.
    """

    source: np.ndarray | Jackknife
    type: str
    scale: float
    rscales: np.ndarray
    mse: bool
    rho: float | None = None

    @cached_property
    def weights(self) -> np.ndarray:
        """Rows by R. For a large jackknife, prefer `each`."""
        if isinstance(self.source, np.ndarray):
            return self.source
        return stacked(self.each(), len(self.source.weights), len(self.rscales))

    def each(self) -> Iterator[np.ndarray]:
        """The weights of one replicate after another."""
        return iter(self.source.T) if isinstance(self.source, np.ndarray) else self.source.each()

    def shifts(self, scores: Matrix, weights: np.ndarray) -> np.ndarray:
        """Each replicate's total less the full sample's: R by k."""
        if isinstance(self.source, Jackknife):
            return self.source.shifts(scores) + (self.source.weights - weights) @ scores
        return (scores.T @ self.weights).T - weights @ scores

    def term(self, shifts: np.ndarray, defined: np.ndarray | None = None) -> Term:
        """The covariance of estimates that move by `shifts`, leaving out those that are not `defined`."""
        used = (self.rscales > 0)[:, None] & (
            np.ones(shifts.shape, dtype=bool) if defined is None else defined
        )
        if not self.mse:
            shifts = shifts - (shifts * used).sum(axis=0) / np.maximum(used.sum(axis=0), 1)
        return squares(shifts * used, self.scale * self.rscales)

    def uncounted(self, weights: np.ndarray) -> np.ndarray:
        """The share of each row's own noise that the variance leaves out: its inclusion probability, if the
        replicates carry a finite-population correction, and otherwise about 0.
        """
        counted = np.zeros(len(weights))
        for replicate, factor in zip(self.each(), self.scale * self.rscales, strict=True):
            counted += factor * (replicate - weights) ** 2
        share = 1 - counted / np.where(weights > 0, weights, 1) ** 2
        return np.where((weights > 0) & (share > 1e-6), share, 0.0)

    def rank(self) -> int:
        """The number of linearly independent replicates, to five digits."""
        weights = self.weights
        gram = weights.T @ weights if len(weights) > weights.shape[1] else weights @ weights.T
        eigenvalues = np.linalg.eigvalsh(gram)
        return int((eigenvalues > 1e-10 * eigenvalues[-1] / len(gram)).sum())

    def alike_rows(self, weights: np.ndarray) -> np.ndarray:
        """Codes shared by rows that every replicate rescales alike: the PSUs, as far as they show."""
        mixture = np.random.default_rng(0).standard_normal(self.weights.shape[1])
        signature = self.weights @ mixture / np.where(weights > 0, weights, 1)
        order = np.argsort(signature)
        codes = np.zeros(len(weights), dtype=np.intp)
        codes[order[1:]] = np.cumsum(np.diff(signature[order]) > 1e-6)
        return codes


def check_size(n_rows: int, count: int) -> int:
    remedy = "Use fewer replicates, with method='bootstrap', or use the design as it is."
    check_limit("dense cells", n_rows * count, "The matrix of replicate weights", remedy)
    return count


def stacked(replicates: Iterable[np.ndarray], n_rows: int, count: int) -> np.ndarray:
    """Rows by replicates, in the order that a sparse product can read without a copy."""
    matrix = np.empty((n_rows, check_size(n_rows, count)))
    for number, weights in enumerate(replicates):
        matrix[:, number] = weights
    return matrix


def fay_coefficient(rho: Any) -> float:
    if not isinstance(rho, Real) or not 0 <= float(rho) < 1:
        raise DataError(f"Fay's method needs rho= from 0 to below 1 (often 0.5), not {rho!r}.")
    return float(rho)


def read_replicate_weights(frame: pd.DataFrame, given: Any) -> tuple[pd.DataFrame, list[Hashable]]:
    """Labels, a frame or a matrix as checked numbers, and the columns of `frame` that they stand for."""
    if isinstance(given, np.ndarray) and given.ndim == 2:
        source, labels, own = pd.DataFrame(given), list[Hashable](range(given.shape[1])), []
    elif isinstance(given, pd.DataFrame):
        source, labels = given, list(given.columns)
        own = [label for label in labels if label in frame.columns]
        if not given.index.equals(frame.index):
            raise DataError("replicate_weights has another index than the table. Align them, or pass labels.")
    else:
        source, labels = frame, as_labels(given)
        own = labels
    if len(source) != len(frame):
        raise DataError(f"replicate_weights has {len(source):,} rows and the table has {len(frame):,}.")
    if len(labels) < 2:
        raise DataError(
            "replicate_weights needs two columns or more. Pass their labels, or frame.filter(regex=...)."
        )
    check_limit("dense cells", len(frame) * len(labels), "replicate_weights", "Use fewer replicates.")
    remedy = "Give every row each replicate weight; 0 leaves it out of that replicate."
    matrix = np.column_stack([read_numbers(get_column(source, label), remedy) for label in labels])
    return pd.DataFrame(matrix, columns=pd.Index(labels, tupleize_cols=False), copy=False), own


def supplied_replicates(
    table: pd.DataFrame,
    weights: np.ndarray,
    kind: Any,
    *,
    combined: bool,
    scale: Any,
    rscales: Any,
    rho: Any,
    mse: Any,
) -> Replicates:
    """Replicates with the constants that their type implies, unless these are given."""
    kind = one_of("replicate_type", kind, REPLICATE_TYPES, any_case=True)
    if kind == "Fay":
        rho = fay_coefficient(rho)
    elif rho is not None:
        raise DataError(f"rho= belongs to replicate_type='Fay', not {kind!r}.")
    matrix = table.to_numpy() if combined else table.to_numpy() * weights[:, None]
    # Where the count sets the scale, a column that adds no variance still shrinks it.
    is_counted = scale is None and kind in ("JK1", "BRR", "Fay", "successive-difference", "ACS")
    refuse_strays(matrix, weights, list(table.columns), all_move=is_counted)
    relative = float(matrix.sum(axis=0).mean() / weights.sum())
    if not 0.5 <= relative <= 2:
        raise DataError(
            f"The replicate weights add up to {relative:.3g} times the weights. Pass the matching weights=, "
            "with combined_weights=False only if the replicates are factors to multiply them by."
        )
    count = matrix.shape[1]
    if kind == "JK1" and scale is None and np.allclose((1 - _rscales(rscales, count)) * count, 1, 0.1):
        raise DataError(
            "rscales holds (R - 1) / R, by which JK1 multiplies already. Leave rscales out, or give scale=."
        )
    if kind in ("JKn", "other") and scale is None and rscales is None:
        raise DataError(
            f"replicate_type={kind!r} needs scale= or rscales=, from the survey's documentation. "
            "For JKn, rscales is (n - 1) / n for a replicate from a stratum of n PSUs."
        )
    if scale is None:
        scale = {
            "JK1": (count - 1) / count,
            "BRR": 1 / count,
            "Fay": 1 / (count * (1 - (rho or 0)) ** 2),
            "bootstrap": 1 / (count - 1),
            "successive-difference": 4 / count,
            "ACS": 4 / count,
        }.get(kind, 1.0)
    mse = kind in ("ACS", "successive-difference") if mse is None else bool(mse)
    return Replicates(matrix, kind, positive_number("scale", scale), _rscales(rscales, count), mse, rho)


def _rscales(given: Any, count: int) -> np.ndarray:
    message = f"rscales must be one number or {count}, one per replicate: none negative, and not all zero."
    try:
        rscales = np.broadcast_to(np.asarray(1.0 if given is None else given, dtype=float), count).copy()
    except (TypeError, ValueError):
        raise DataError(message) from None
    if not (np.isfinite(rscales).all() and rscales.min() >= 0 and rscales.any()):
        raise DataError(message)
    return rscales
