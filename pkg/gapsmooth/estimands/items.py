"""What an estimand needs of a variable, whether it is complete or imputed."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from gapsmooth.data.columns import Column
from gapsmooth.design.domains import Domains


@dataclass(frozen=True)
class Totals:
    """k estimated totals, and what their variance is made from. Matrices are rows by k.

    With design weights d and inclusion probabilities f (0 without a finite-population correction),

        covariance = design covariance of Σ d scores + Σ f d² u u',   u = nonresponse,

    of which Σ d² u u' is due to nonresponse. `naive` is what the scores would be if imputed values
    were observed. Both are None for a complete variable. `between` holds the totals' deviations over
    m draws of the predictors' gaps (m by k), scaled so that between' between adds to the covariance.
    """

    estimate: np.ndarray
    scores: sparse.csr_array
    nonresponse: sparse.csr_array | None = None
    naive: sparse.csr_array | None = None
    between: np.ndarray | None = None


class Item(Protocol):
    """A variable y over all rows of a design. Totals run over domains first, then q values in each."""

    @property
    def label(self) -> Hashable: ...

    @property
    def column(self) -> Column: ...

    @property
    def observed(self) -> np.ndarray:
        """y as floats (a category as its code), NaN where it is imputed or not asked."""

    @property
    def eligible(self) -> np.ndarray:
        """The rows for which y is defined. `Domains` given to this item hold no other row."""

    @property
    def imputed(self) -> np.ndarray | None:
        """The rows whose value is imputed; None for a variable that did not go through imputation."""

    @property
    def amount(self) -> bool:
        """Whether y is a skewed amount, whose totals and means get their limits on the log scale."""

    def totals(self, domains: Domains) -> Totals:
        """Totals of y (q = 1)."""

    def level_totals(self, domains: Domains, levels: np.ndarray) -> Totals:
        """Totals of 1(y = level), for q levels coded as in `observed`."""

    def cumulative_totals(self, domains: Domains, thresholds: np.ndarray) -> Totals:
        """Totals of 1(y <= t), for `thresholds` of shape (domains, q)."""

    def function_totals(self, domains: Domains, function: Callable[[np.ndarray, int], np.ndarray]) -> Totals:
        """Totals of function(y, the domain's number) (q = 1)."""

    def distribution(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the domain at these positions, sorted values of y and their non-negative estimated counts."""

    def nonresponse_overlap(self, other: "Item") -> float:
        """The factor on Σ d² u u' between two items: 1 if they go missing together, 0 if independently."""
