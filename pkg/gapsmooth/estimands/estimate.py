"""`Estimate`, and what can be derived from one or several: contrasts, tests and arithmetic."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse, special

from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError
from gapsmooth.estimands.arithmetic import (
    OPERATIONS,
    matched_rows,
    read_constants,
    recovered_margins,
    welch_df,
)
from gapsmooth.estimands.contrasts import read_contrasts, read_hypothesis, read_selection
from gapsmooth.estimands.figures import Figures, root
from gapsmooth.estimands.influence import Variances
from gapsmooth.estimands.intervals import critical_value
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.wald import wald_test

Slopes: TypeAlias = Sequence[tuple["Estimate", sparse.csr_array]]
Operand: TypeAlias = "Estimate | float | np.ndarray | pd.Series"

FROM_LIMITS = "It rests on a proportion of 0 or 1, so its limits and test come from the rows' own limits."
UNRELATED = (
    "These estimates do not come from one design, imputed fit or set of imputations, so their covariance is "
    "unknown. Take both from one source (a pickled result forgets its own). For independent samples, use "
    "Estimate([a, b], [[se_a**2, 0], [0, se_b**2]]) and its contrast()."
)


class Estimate(Figures):
    """One or more estimates, with standard errors, intervals and their covariance.

    Estimates from one source can be added, subtracted, multiplied and divided, with their covariance.

    Parameters
    ----------
    estimate, cov, df
        k values, their k by k covariance, and one or k degrees of freedom. A Series lends its labels, and
        a covariance in a DataFrame is matched to them.
    interval
        Limits are estimate ± t se on this scale: "t" (as it is), "logit", "log" or "Fisher".
    extra
        More columns for the table.

    Attributes
    ----------
    estimate, se, lower, upper, df
        Arrays in the order of `index`.
    n
        The number of sample rows in each row's domain; None for a figure made from several.
    naive_se, n_imputed, nonresponse_variance
        After imputation; otherwise None.
    origin
        The call that made it, which `gapsmooth.r.check` repeats in R.
    rows_printed
        The most rows that printing shows, or None for all.

    Examples
    --------
    >>> means = design.mean("api00", by="stype")
    >>> means.contrast("E", "H")
    >>> 100 * means / design.mean("api00")
    """

    origin: Origin | None = None
    # The logarithms of ratios, on whose scale they are tested.
    _logarithm: "Estimate | None" = None
    # Where limits are not symmetric, the standard error that they imply on the side of zero.
    _tested_se: np.ndarray | None = None
    # So that a NumPy number times an estimate comes to our own operators.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    @property
    def p_value(self) -> np.ndarray:
        """Two-sided t tests that each row is zero; after `exp`, that it is one."""
        if self._logarithm is not None:
            return self._logarithm.p_value
        se = self.se if self._tested_se is None else self._tested_se
        ratio = self.estimate / np.where((se > 0) & ~np.isnan(self.lower), se, np.nan)
        return 2 * special.stdtr(np.minimum(self.df, 1e18), -np.abs(ratio))

    def contrast(self, *rows: Any, reference: Any = None, level: float | None = None) -> "Estimate":
        """Linear combinations of the rows, with t intervals.

        `contrast(a, b)` is a - b, and `contrast(reference=a)` is every other row less a. Where rows have
        several labels, the leading ones will do. Coefficients come as `{a: 1, b: -1}`, as
        `{name: {a: 1, b: -1}, ...}`, or as an array with one per row.

        Degrees of freedom are Welch and Satterthwaite's, and at most the largest among the rows used.
        """
        matrix, index = read_contrasts(self.index, rows, reference)
        result = derived(
            [(self, matrix)],
            self._variances.mapped(matrix.T.tocsr()),
            matrix @ self.estimate,
            index,
            f"{self.title}: contrasts",
            self.level if level is None else level,
        )
        result.origin = Origin("contrast", self, rows, {"reference": reference}, self._chained(matrix))
        return result

    def wald_test(self, terms: Any, null: Any = 0.0) -> pd.Series:
        """Test that several rows all equal `null`. After `exp`, the test is of their logarithms.

        Parameters
        ----------
        terms
            Row labels, or a matrix with one linear combination in each row. The name of a model's term, such
            as "race" or "race:age", stands for all its coefficients.

        Returns
        -------
        Series
            The F `statistic`, `df1`, `df2` and `p_value`, as R survey's `regTermTest`.
        """
        if self._logarithm is not None:
            return self._logarithm.wald_test(terms, null)
        matrix, null = read_hypothesis(self.index, terms, null)
        used = matrix.any(axis=0)
        if not ((self.se > 0) & (self.df > 0))[used].all():
            raise DataError(
                f"Some of {listing(self.index[used])} have no interval; see the notes. Test the others."
            )
        cov = self._variances.total.mapped(matrix.T).matrix()
        return wald_test(matrix[:, used] @ self.estimate[used] - null, cov, self.df[used].min())

    def select(self, label: Any) -> "Estimate":
        """The row with this label. Where rows have several labels, the leading ones will do.

        >>> means.select("E") / means.select("H")
        """
        rows, index = read_selection(self.index, label)
        result = self._carried(
            "select", rows, lambda x: x, np.ones(len(rows)), self.title, self.interval, index
        )
        result.extra = {name: np.broadcast_to(values, len(self))[rows] for name, values in self.extra.items()}
        if self._logarithm is not None:
            result._logarithm = self._logarithm.select(label)
        return result

    def exp(self) -> "Estimate":
        """The exponentials of the estimates and limits: odds ratios from a logistic model, for one."""
        with np.errstate(over="ignore"):
            slopes, title = np.exp(self.estimate), f"{self.title}, exponentiated"
            result = self._carried("exp", np.arange(len(self)), np.exp, slopes, title, "log", self.index)
        result._logarithm, result.extra = self, dict(self.extra)
        return result

    def __add__(self, other: Operand) -> "Estimate":
        return _operate("+", self, other)

    def __radd__(self, other: Operand) -> "Estimate":
        return _operate("+", other, self)

    def __sub__(self, other: Operand) -> "Estimate":
        return _operate("-", self, other)

    def __rsub__(self, other: Operand) -> "Estimate":
        return _operate("-", other, self)

    def __mul__(self, other: Operand) -> "Estimate":
        return _operate("*", self, other)

    def __rmul__(self, other: Operand) -> "Estimate":
        return _operate("*", other, self)

    def __truediv__(self, other: Operand) -> "Estimate":
        return _operate("/", self, other)

    def __rtruediv__(self, other: Operand) -> "Estimate":
        return _operate("/", other, self)

    def __neg__(self) -> "Estimate":
        return _operate("*", -1, self)

    def _chained(self, slopes: sparse.csr_array) -> tuple[tuple["Estimate", sparse.csr_array], ...]:
        """Derivatives in this estimate's rows, as derivatives in those of the estimates that it rests on."""
        if self.origin is None or not self.origin.slopes:
            return ((self, slopes),)
        return tuple((base, slopes @ inner) for base, inner in self.origin.slopes)

    def _carried(
        self,
        name: str,
        rows: np.ndarray,
        function: Callable[[np.ndarray], np.ndarray],
        slopes: np.ndarray,
        title: str,
        interval: str,
        index: pd.Index,
    ) -> "Estimate":
        """A monotone function of some rows, which carries their limits and their notes along."""
        matrix = _picking(rows, slopes, len(self))
        ends = function(self.lower[rows]), function(self.upper[rows])
        result = Estimate(
            function(self.estimate[rows]),
            self._variances.mapped(matrix.T.tocsr()),
            self.df[rows],
            index=index,
            level=self.level,
            title=title,
            interval=interval,
            se=np.abs(slopes) * self.se[rows],
            limits=(np.where(slopes < 0, *ends[::-1]), np.where(slopes < 0, *ends)),
            notes=self._notes[rows],
            n_imputed=None if self.n_imputed is None else self.n_imputed[rows],
        )
        if self._tested_se is not None:
            result._tested_se = np.abs(slopes) * self._tested_se[rows]
        if self.n is not None:
            result.n = self.n[rows]
        if self.srs_variance is not None:
            result.srs_variance = np.where(slopes != 0, slopes**2, np.nan) * self.srs_variance[rows]
        result.origin = Origin(name, self, (self,), {"rows": [rows]}, self._chained(matrix))
        return result


def derived(
    slopes: Slopes, variances: Variances, values: np.ndarray, index: pd.Index, title: str, level: float
) -> Estimate:
    """Figures with these derivatives in the rows of other estimates, with t intervals."""
    matrix = sparse.hstack([part for _, part in slopes], format="csr")
    own_se, own_df = (np.concatenate([getattr(e, name) for e, _ in slopes]) for name in ("se", "df"))
    se, (df, apart) = root(variances.total.diagonal()), welch_df(matrix, own_se, own_df)
    se[se**2 <= 1e-24 * apart] = 0
    unknown = np.isnan(df + apart)
    se[unknown | np.isnan(values)] = np.nan
    notes = np.full(len(index), "", dtype=object)
    notes[np.isnan(values)] = "No estimate: the denominator is zero."
    notes[unknown] = "No interval: a row that it is made from has none."
    result = Estimate(values, variances, df, index=index, level=level, title=title, se=se, notes=notes)
    # In units of t, so that they serve any level.
    below, above = (
        np.concatenate(
            [abs(getattr(e, limit) - e.estimate) / critical_value(e.df, e.level) for e, _ in slopes]
        )
        for limit in ("lower", "upper")
    )
    rows = (abs(matrix) @ ((own_se == 0) & (below + above > 0)) > 0) & ~np.isnan(se)
    if rows.any():
        down, up = recovered_margins(matrix[np.flatnonzero(rows)], below, above)
        t = critical_value(df[rows], level)
        result.lower[rows], result.upper[rows] = values[rows] - t * down, values[rows] + t * up
        result._notes[rows], result._tested_se = FROM_LIMITS, se.copy()
        result._tested_se[rows] = np.where(values[rows] > 0, down, up)
    return result


def _operate(sign: str, left: Operand, right: Operand) -> Estimate:
    """left sign right, by the delta method."""
    estimates = [side for side in (left, right) if isinstance(side, Estimate)]
    first = estimates[0]
    index, *rows = matched_rows(first.index, estimates[-1].index, sign)
    operands = [side if isinstance(side, Estimate) else read_constants(side, index) for side in (left, right)]
    a, b = (
        side.estimate[own] if isinstance(side, Estimate) else side
        for side, own in zip(operands, rows, strict=True)
    )
    title, operation = f" {sign} ".join(map(_spelled, operands)), OPERATIONS[sign]
    derivatives = operation.slopes(a, b)

    bases: dict[int, tuple[Estimate, sparse.csr_array]] = {}
    for side, own, derivative in zip(operands, rows, derivatives, strict=True):
        if isinstance(side, Estimate):
            for base, slopes in side._chained(_picking(own, derivative, len(side))):
                bases[id(base)] = base, slopes + bases[id(base)][1] if id(base) in bases else slopes

    if not isinstance(right, Estimate):
        result = _rescaled(first, lambda x: operation.value(x, b), derivatives[0], title)
    elif not isinstance(left, Estimate) and sign != "/":
        result = _rescaled(first, lambda x: operation.value(a, x), derivatives[1], title)
    else:
        result = _joined(tuple(bases.values()), operation.value(a, b), index, title, first.level)
    result.origin = Origin(sign, None, tuple(operands), {"rows": rows}, tuple(bases.values()))
    return result


def _spelled(operand: Estimate | np.ndarray) -> str:
    if isinstance(operand, Estimate):
        return f"({operand.title})"
    return "constants" if np.ptp(operand) else f"{operand[0]:g}"


def _rescaled(
    estimate: Estimate, line: Callable[[np.ndarray], np.ndarray], slopes: np.ndarray, title: str
) -> Estimate:
    """A percentage keeps the limits of its proportion, though they are no longer logit limits of it."""
    name = estimate.interval.removeprefix("rescaled ")
    interval = name if name == "t" else f"rescaled {name}"
    return estimate._carried(
        "rescale", np.arange(len(estimate)), line, slopes, title, interval, estimate.index
    )


def _joined(slopes: Slopes, values: np.ndarray, index: pd.Index, title: str, level: float) -> Estimate:
    """One estimate knows the covariance of its rows. That between several is known to their source."""
    base, matrix = slopes[0]
    if len(slopes) == 1:
        return derived(slopes, base._variances.mapped(matrix.T.tocsr()), values, index, title, level)
    sources = [getattr(base.origin, "source", None) for base, _ in slopes]
    if not all(hasattr(source, "_combine") for source in sources):
        raise DataError(UNRELATED)
    assert base.origin is not None
    return base.origin.source._combine(slopes, values, index, title, level)


def _picking(rows: np.ndarray, factors: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that takes these rows of `size`, each times its factor."""
    return sparse.csr_array((np.nan_to_num(factors), rows, np.arange(len(rows) + 1)), (len(rows), size))
