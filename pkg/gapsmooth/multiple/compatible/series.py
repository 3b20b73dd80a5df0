"""Series in which every term is a product of up to three functions of one column each.

A series is therefore linear in the functions of any one column, which is what makes it cheap to try
many donors in a row. The functions are evaluated once for each donor, and looked up afterwards.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import ndtri

from gapsmooth.models.splines import natural_splines
from gapsmooth.multiple.table import Table, Variable

MOST_LEVELS = 60
FEW_LEVELS = 8
FIXED = 0

# A term: the functions it multiplies, and its order: 1 for a line, 2 for the smoothest curve, and so on.
Term = tuple[tuple[int, ...], float]


@dataclass(frozen=True)
class Terms:
    """`factors` is terms by 3 function numbers, padded with 0, the constant.

    The prior variance of a coefficient is `decay` times its group's variance, which is learnt except in
    group FIXED. The first term is the intercept.
    """

    factors: np.ndarray
    groups: np.ndarray
    decay: np.ndarray

    @classmethod
    def of(cls, fixed: Iterable[int], groups: Iterable[Sequence[Term]]) -> Self:
        numbered = [[((), 1), *(((function,), 1) for function in fixed)], *filter(None, groups)]
        rows = [
            ((*functions, 0, 0, 0)[:3], number, (min(lowest for _, lowest in group) / order) ** 4)
            for number, group in enumerate(numbered)
            for functions, order in group
        ]
        factors, numbers, decay = map(np.array, zip(*rows, strict=True))
        return cls(factors, numbers, decay)


@dataclass(frozen=True)
class Functions:
    """One column's functions, numbered from `first`. `values` is donors by (the constant, then these).

    `shapes` lists the splines or level indicators with their orders. `linear` is the standardised
    value where the splines are on another scale, and `score` the normal score.
    """

    first: int
    values: np.ndarray
    shapes: list[tuple[int, float]]
    linear: list[int]
    score: list[int]

    @classmethod
    def of(cls, variable: Variable, first: int, n_curves: int) -> Self:
        share = np.bincount(variable.codes[variable.observed]) / len(variable.observed)
        extra: list[np.ndarray] = []
        orders: list[float]
        warped = False
        if len(share) <= 2:
            shapes, orders = _standardised(np.arange(len(share)), share)[:, None][:, : len(share) - 1], [1]
        elif variable.column.kind == "unordered":
            common = np.argsort(-share, kind="stable")[:MOST_LEVELS]
            shapes = (np.arange(len(share))[:, None] == common) - share[common]
            orders = [1] * len(common)
        else:
            observed = variable.donors[variable.codes[variable.observed]]
            splines, roughness = natural_splines(0, observed, n_curves)
            shapes, warped = splines(variable.donors), splines.warp is not None
            orders = np.maximum(2 * roughness**0.25, 1).tolist()
            extra = [_standardised(variable.donors, share)] * warped + [ndtri(np.cumsum(share) - share / 2)]
        values = np.column_stack([np.ones(len(share)), shapes, *extra]).astype(np.float32)
        after = first + shapes.shape[1]
        numbered = list(zip(range(first, after), orders, strict=False))
        return cls(first, values, numbered, [after] * warped, [after + warped] * bool(extra))

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.values.shape[1] - 1)

    def split(self, most_order: float) -> tuple[list[int], list[Term]]:
        """The shapes up to an order, as those that are not shrunk (slopes, a few levels) and the rest."""
        slopes = [function for function, order in self.shapes if order == 1]
        fixed = slopes if len(slopes) <= FEW_LEVELS else []
        return fixed, [((f,), order) for f, order in self.shapes if order <= most_order and f not in fixed]


class Series:
    """The functions of all variables but the outcome."""

    def __init__(self, table: Table, outcome: int) -> None:
        self.n_curves = int(np.clip(5 + 0.7 * np.cbrt(table.n_rows), 6, 16))
        self.functions: dict[int, Functions] = {}
        self.size = 1
        for j, variable in enumerate(table.variables):
            if j != outcome:
                self.functions[j] = Functions.of(variable, self.size, self.n_curves)
                self.size = self.functions[j].span.stop

    def evaluate(self, codes: np.ndarray) -> np.ndarray:
        """Functions by rows."""
        basis = np.ones((self.size, codes.shape[1]), dtype=np.float32)
        for j, functions in self.functions.items():
            basis[functions.span] = functions.values[codes[j], 1:].T
        return basis

    def outcome_terms(self, columns: Sequence[int], joint: Iterable[tuple[int, ...]]) -> Terms:
        """A flexible curve in each column, and a surface in each of the `joint` sets of columns."""
        fixed, groups = [], []
        for functions in map(self.functions.__getitem__, columns):
            slopes, rest = functions.split(np.inf)
            fixed += slopes + functions.linear
            groups.append(rest)
        order = 7 if self.n_curves < 14 else 9
        for together in joint:
            # The product of the lines shrinks apart from the rest, which a strong one would leave too free.
            surface = self.products(together, order)
            groups += [
                [term for term in surface if (term[1] == len(together)) == lines] for lines in (True, False)
            ]
        return Terms.of(fixed, groups)

    def covariate_terms(self, columns: Sequence[int]) -> Terms:
        """Linear in normal scores, with a gentle curve in each column."""
        fixed, groups = [], []
        for functions in map(self.functions.__getitem__, columns):
            slopes, rest = functions.split(self.n_curves // 2 - 1)
            fixed += functions.score or slopes
            groups.append([((f,), 2) for f in slopes if functions.score] + rest)
        return Terms.of(fixed, groups)

    def scale_terms(self, columns: Sequence[int]) -> Terms:
        return Terms.of([], [self.products((j,), 4) for j in columns])

    def products(self, columns: Sequence[int], most_order: int) -> list[Term]:
        """Products of one shape of each column, the smoothest first, whose orders sum to at most this."""
        choices = product(*(self.functions[j].shapes[:FEW_LEVELS] for j in columns))
        terms = [(tuple(f for f, _ in choice), sum(order for _, order in choice)) for choice in choices]
        return sorted((term for term in terms if term[1] <= most_order), key=lambda term: term[1])[
            :MOST_LEVELS
        ]


def _standardised(values: np.ndarray, share: np.ndarray) -> np.ndarray:
    centred = values - share @ values
    return centred / (np.sqrt(share @ centred**2) or 1.0)
