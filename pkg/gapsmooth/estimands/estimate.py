"""Estimates with their uncertainty."""

import html
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import listing
from gapsmooth.design.covariance import Covariance
from gapsmooth.errors import DataError
from gapsmooth.estimands.contrasts import read_contrasts
from gapsmooth.estimands.intervals import Limits, check_level, logit_limits, t_limits
from gapsmooth.estimands.linearise import Variances
from gapsmooth.estimands.origin import Origin, remembered

NO_VARIANCE = (
    "No interval: the estimated variance is zero. The values do not vary, or the design fixes this figure."
)
UNKNOWN_VARIANCE = "No interval: the variance is negative or cannot be estimated."
NO_DF = "No interval: there are no degrees of freedom."


class Estimate:
    """One or more estimates, with standard errors, intervals and their covariance.

    `Estimate(estimate, cov, df)` takes k values (a Series lends its labels), a k by k matrix, and one
    or k degrees of freedom. Limits are estimate ± t se, on the logit scale if `interval="logit"`.
    `extra` adds columns to the table.

    `estimate`, `se`, `lower`, `upper` and `df` are arrays in the order of `index`. After imputation so are
    `naive_se`, `n_imputed` and `nonresponse_variance`, which are otherwise None. `notes` says why
    a figure is missing. `origin` is the call that made it, which `gapsmooth.r.check` repeats in R.
    `rows_printed` is the most rows that printing shows, or None for all.
    """

    origin: Origin | None = None
    rows_printed: int | None = 60

    def __init__(
        self,
        estimate: Any,
        cov: Any,
        df: Any = np.inf,
        *,
        index: Any = None,
        level: float = 0.95,
        title: str = "Estimate",
        interval: str = "t",
        extra: Mapping[str, Any] | None = None,
        se: np.ndarray | None = None,
        limits: Limits | None = None,
        notes: np.ndarray | None = None,
        n_imputed: np.ndarray | None = None,
    ) -> None:
        self.estimate = np.array(estimate, dtype=float, ndmin=1)
        size = len(self.estimate)
        if index is None:
            index = estimate.index if isinstance(estimate, pd.Series) else pd.RangeIndex(size)
        self.index = index if isinstance(index, pd.Index) else pd.Index(index)
        if self.estimate.ndim != 1 or len(self.index) != size or np.size(df) not in (1, size):
            raise DataError(f"Expected a vector of estimates, with {size} labels and 1 or {size} df.")
        self.level, self.title, self.interval = check_level(level), title, interval
        self.df = np.full(size, df, dtype=float)
        self.extra, self.n_imputed = dict(extra or {}), n_imputed
        if not isinstance(cov, Variances):
            matrix = np.array(cov, dtype=float, ndmin=2)
            if matrix.shape != (size, size):
                raise DataError(f"cov has shape {matrix.shape}; {size} estimates need ({size}, {size}).")
            se = root(matrix.diagonal())
            # An unknown row must not spoil contrasts between the others.
            known = ~np.isnan(se)
            cov = Variances(Covariance.from_matrix(np.where(known & known[:, None], matrix, 0.0)))
        self._variances = cov
        self.se = root(cov.total.diagonal()) if se is None else se
        self._notes = np.full(size, "", dtype=object) if notes is None else notes
        self.lower, self.upper = self._limits() if limits is None else limits
        unknown = np.where(np.isnan(self.se), np.nan, 0.0)
        self.naive_se = None if cov.naive is None else root(cov.naive.diagonal()) + unknown
        self.nonresponse_variance = None if cov.nonresponse is None else cov.nonresponse.diagonal() + unknown

    def _limits(self) -> Limits:
        one_of("interval", self.interval, ("t", "logit"))
        rule = logit_limits if self.interval == "logit" else t_limits
        lower, upper = rule(self.estimate, np.where(self.se > 0, self.se, np.nan), self.df, self.level)
        causes = [self._notes != "", np.isnan(self.se), self.se == 0, ~(self.df > 0), np.isnan(lower)]
        outside = "No interval: the estimate is missing, or outside the range of its scale."
        self._notes = np.select(causes, [self._notes, UNKNOWN_VARIANCE, NO_VARIANCE, NO_DF, outside], "")
        return lower, upper

    def __len__(self) -> int:
        return len(self.estimate)

    def __float__(self) -> float:
        if len(self) != 1:
            raise TypeError(f"This estimate has {len(self)} rows. Use .estimate or .to_frame().")
        return float(self.estimate[0])

    @property
    def notes(self) -> pd.Series:
        """For the rows that have one, why a figure is missing or how it was made."""
        return pd.Series(self._notes, index=self.index, name="note")[self._notes != ""]

    @cached_property
    def cov(self) -> pd.DataFrame:
        """The covariance between rows, computed on first use."""
        matrix = self._variances.total.matrix()
        for rows, value in ((self.se == 0, 0.0), (np.isnan(self.se), np.nan)):
            matrix[rows] = matrix[:, rows] = value
        return pd.DataFrame(matrix, index=self.index, columns=self.index, copy=False)

    @property
    def p_value(self) -> np.ndarray:
        """Two-sided t tests that each row is zero, as for a contrast."""
        ratio = self.estimate / np.where((self.se > 0) & ~np.isnan(self.lower), self.se, np.nan)
        return 2 * special.stdtr(np.minimum(self.df, 1e18), -np.abs(ratio))

    def to_frame(self) -> pd.DataFrame:
        """One row per domain, level or quantile."""
        names = ("estimate", "se", "lower", "upper", "df", "naive_se", "n_imputed")
        columns = {name: values for name in names if (values := getattr(self, name)) is not None}
        extra = {name: np.broadcast_to(values, len(self)) for name, values in self.extra.items()}
        return pd.DataFrame(columns | extra, index=self.index)

    @remembered
    def contrast(self, *rows: Any, reference: Any = None, level: float | None = None) -> "Estimate":
        """Linear combinations of the rows, with t intervals.

        `contrast(a, b)` is a - b, and `contrast(reference=a)` is every other row less a. Where rows have
        several labels, the leading ones will do. Coefficients come as `{a: 1, b: -1}`, as
        `{name: {a: 1, b: -1}, ...}`, or as an array with one per row.

        Degrees of freedom are Welch and Satterthwaite's, and at most the largest among the rows used.
        """
        matrix, index = read_contrasts(self.index, rows, reference)
        variances = self._variances.mapped(matrix.T.tocsr())
        se = root(variances.total.diagonal())
        used, starts = matrix.indices, matrix.indptr[:-1]
        parts = (matrix.data * self.se[used]) ** 2
        total, df = np.add.reduceat(parts, starts), np.where(self.df > 0, self.df, np.nan)[used]
        spread = np.add.reduceat(parts**2 / df, starts)
        welch = np.divide(total**2, spread, out=np.full(len(index), np.inf), where=spread != 0)
        se[se**2 <= 1e-24 * total] = 0
        unknown = np.isnan(total + spread)
        se[unknown] = np.nan
        notes = np.full(len(index), "", dtype=object)
        edge = (self.se == 0) & (self.upper > self.lower)
        notes[(abs(matrix) @ edge > 0) & (se > 0)] = (
            "The interval is too narrow: it takes a proportion of 0 or 1 as exact."
        )
        notes[unknown] = "No interval: a row in this contrast has none."
        return Estimate(
            matrix @ self.estimate,
            variances,
            np.minimum(welch, np.maximum.reduceat(df, starts)),
            index=index,
            level=self.level if level is None else level,
            title=f"{self.title}: contrasts",
            se=se,
            notes=notes,
        )

    def _heading(self) -> str:
        return f"{self.title} ({100 * self.level:.6g}% {self.interval} intervals)"

    def _footnotes(self) -> list[str]:
        noted = dict.fromkeys(self._notes[self._notes != ""])
        return [f"{listing(self.index[self._notes == note])}: {note}" for note in noted]

    def _formats(self) -> dict[str, Any]:
        """Enough decimals for three digits of the smallest standard error."""
        sizes = self.se[self.se > 0] if (self.se > 0).any() else np.abs(self.estimate) / 1000
        smallest = min(sizes[(sizes > 0) & np.isfinite(sizes)], default=100.0)
        decimals = max(2 - int(np.floor(np.log10(smallest))), 0)
        figure = ("{:.6g}" if decimals > 8 or smallest > 1e13 else f"{{:,.{decimals}f}}").format
        formats: dict[str, Any] = dict.fromkeys(["estimate", "se", "lower", "upper", "naive_se"], figure)
        formats["df"] = lambda df: f"{df:,.1f}".removesuffix(".0")
        return {"formatters": formats, "float_format": "{:.3g}".format, "max_rows": self.rows_printed}

    def __repr__(self) -> str:
        return "\n".join([self._heading(), self.to_frame().to_string(**self._formats()), *self._footnotes()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self._footnotes())
        table = self.to_frame().to_html(escape=True, **self._formats())
        return f"<div><p><strong>{html.escape(self._heading())}</strong></p>{table}{notes}</div>"


def root(variance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variance >= 0, variance, np.nan))
