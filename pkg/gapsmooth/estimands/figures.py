"""Estimates with their standard errors and intervals, as arrays and as a table."""

import html
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import listing
from gapsmooth.design.covariance import Covariance
from gapsmooth.errors import DataError
from gapsmooth.estimands.influence import Variances
from gapsmooth.estimands.intervals import LIMIT_RULES, Limits, check_level

NO_VARIANCE = (
    "No interval: the estimated variance is zero. The values do not vary, or the design fixes this figure."
)
UNKNOWN_VARIANCE = "No interval: the variance is negative or cannot be estimated."
NO_DF = "No interval: there are no degrees of freedom."


class Figures:
    """What an `Estimate` holds and prints. That class lists the arguments, and derives one from another."""

    rows_printed: int | None = 60
    n: np.ndarray | None = None
    srs_variance: np.ndarray | None = None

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
            labelled = [part.index for part in (estimate, cov) if isinstance(part, pd.Series | pd.DataFrame)]
            index = labelled[0] if labelled else pd.RangeIndex(size)
        self.index = index if isinstance(index, pd.Index) else pd.Index(index)
        if self.estimate.ndim != 1 or len(self.index) != size or np.size(df) not in (1, size):
            raise DataError(f"Expected a vector of estimates, with {size} labels and 1 or {size} df.")
        self.level, self.title, self.interval = check_level(level), title, interval
        self.df = np.full(size, _in_order(df, self.index, "df"), dtype=float)
        self.extra, self.n_imputed = dict(extra or {}), n_imputed
        if not isinstance(cov, Variances):
            matrix = np.array(_in_order(cov, self.index, "cov"), dtype=float, ndmin=2)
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
        rule = LIMIT_RULES[one_of("interval", self.interval, LIMIT_RULES)]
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
    def cv(self) -> np.ndarray:
        """The coefficient of variation: the standard error over the size of the estimate."""
        return self.se / np.where(self.estimate != 0, np.abs(self.estimate), np.nan)

    @property
    def deff(self) -> np.ndarray | None:
        """The design effect: the variance over that from a simple random sample of the domain's rows.

        That sample has nothing missing. It is drawn without replacement, unless some weight is below 1
        or all are 1, so that they cannot count the population. None for a figure made from several.
        """
        return None if self.srs_variance is None else self.se**2 / self.srs_variance

    def to_frame(self) -> pd.DataFrame:
        """One row per domain, level or quantile."""
        names = ("estimate", "se", "lower", "upper", "df", "naive_se", "n_imputed")
        columns = {name: values for name in names if (values := getattr(self, name)) is not None}
        extra = {name: np.broadcast_to(values, len(self)) for name, values in self.extra.items()}
        return pd.DataFrame(columns | extra, index=self.index)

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


def _in_order(given: Any, index: pd.Index, argument: str) -> Any:
    """A labelled vector or matrix in the order of `index`. Default labels on either side mean positions."""
    if not isinstance(given, pd.Series | pd.DataFrame) or isinstance(index, pd.RangeIndex):
        return given
    for axis, labels in enumerate(given.axes):
        if labels.equals(index) or isinstance(labels, pd.RangeIndex):
            continue
        if len(labels) != len(index) or not (
            labels.is_unique and index.is_unique and index.isin(labels).all()
        ):
            raise DataError(
                f"{argument} is labelled {listing(labels)}, and the estimates {listing(index)}. Give both "
                "the same labels, or pass an array in the order of the estimates."
            )
        given = given.take(labels.get_indexer(index), axis=axis)
    return given


def root(variance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variance >= 0, variance, np.nan))
