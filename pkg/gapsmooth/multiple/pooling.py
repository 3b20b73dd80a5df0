"""`pool`: one estimate from the analyses of several completed frames."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, cast

import numpy as np
import pandas as pd

from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError
from gapsmooth.estimands.contrasts import read_hypothesis
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.intervals import LIMIT_RULES, check_level, critical_value
from gapsmooth.estimands.origin import Origin
from gapsmooth.multiple.fitted_models import as_estimate, is_mixed, variance_rows
from gapsmooth.multiple.pooled_limits import Margins, recovered_limits, share_limits, variance_limits
from gapsmooth.multiple.rubin import Combined

NO_ESTIMATE = "No interval: at least one imputation gave no estimate or no variance."
OPEN_ENDED = "A limit is missing: at least one imputation gave none."
OF_VARIANCE = "A variance: its limits are on the log scale, and it has no test against 0."


class PooledEstimate(Estimate):
    """An `Estimate` by Rubin's rules, with the fraction of missing information `fmi`, and joint tests."""

    def __init__(
        self, combined: Combined, like: Estimate, level: float, margins: Margins, is_variance: np.ndarray
    ) -> None:
        """`like` lends its labels, title and kind of interval."""
        self.m, self.fmi, self._combined = combined.m, combined.fmi, combined
        # A quantile on a value that many rows share has limits, but no standard error.
        df = np.where(np.isnan(combined.se), combined.complete_df, combined.df)
        has_rule = like.interval in LIMIT_RULES
        super().__init__(
            combined.estimate,
            combined.total,
            df,
            index=like.index,
            level=level,
            title=f"{like.title}, pooled over {combined.m} imputations",
            interval=like.interval if has_rule else "t",
            extra={"fmi": self.fmi},
            notes=np.where(np.isnan(combined.se), NO_ESTIMATE, "").astype(object),
        )
        self.interval, self._is_variance = like.interval, is_variance
        usual = self.lower.copy(), self.upper.copy()
        if like.interval == "logit" or not has_rule:
            rule = share_limits if has_rule else recovered_limits
            self.lower, self.upper = rule(combined, margins, df, level)
            self._notes[~np.isnan(self.lower + self.upper)] = ""
            self._notes[(self._notes == "") & np.isnan(self.lower + self.upper)] = OPEN_ENDED
        elif is_variance.any():
            rows = is_variance & (self.se > 0)
            self.lower[rows], self.upper[rows] = variance_limits(
                self.estimate[rows], self.se[rows], df[rows], level
            )
            self._notes[rows] = OF_VARIANCE
        # The rows whose limits are not Rubin's t or logit limits.
        self.own_limits = ~np.isclose(usual, (self.lower, self.upper), 1e-9, 0, equal_nan=True).all(axis=0)
        self.own_limits |= like.interval not in ("t", "logit")
        if like.interval in ("t", "Fisher"):
            self.extra = {"p_value": self.p_value} | self.extra

    @property
    def p_value(self) -> np.ndarray:
        """Two-sided t tests that each row is zero. They do not hold for a variance, which has none."""
        return np.where(self._is_variance, np.nan, super().p_value)

    def wald_test(self, terms: Any, null: Any = 0.0) -> pd.Series:
        """The D1 test that several rows all equal `null`: `statistic` is F on `df1` and `df2`.

        `terms` lists row labels, or is a matrix with one linear combination in each row. The name of a
        categorical term, such as "C(race)", stands for all its levels.
        """
        contrasts, null = read_hypothesis(self.index, terms, null)
        used, whole = contrasts.any(axis=0), self._combined
        if not (np.diag(whole.within)[used] > 0).all():
            raise DataError(f"Some of {listing(self.index[used])} have no variance. Test the others.")
        square = np.ix_(used, used)
        complete_df = np.broadcast_to(whole.complete_df, len(self))[used]
        part = Combined(
            whole.estimate[used], whole.within[square], whole.between[square], self.m, complete_df
        )
        values = part.wald(contrasts[:, used], null)
        return pd.Series(values, ["statistic", "df1", "df2", "p_value"], name="D1")


def pool(results: Iterable[Any], *, df: float | None = None, level: float | None = None) -> PooledEstimate:
    """Combine the analyses of several completed frames by Rubin's rules.

    With estimates Q_t and covariances U_t, the estimate is mean Q_t and its covariance is
    mean U_t + (1 + 1/m) B, B being the covariance of the Q_t. Degrees of freedom are Barnard and Rubin's.

    Parameters
    ----------
    results
        Fitted statsmodels results, or `Estimate`s, one from each frame. Rows are matched by label. A mixed
        model gives its variance components too, and ratios from `exp()` are pooled as logarithms.
    df
        The degrees of freedom of complete data, which the pooled ones never exceed. By default they are read
        from the results: from the clusters if errors are clustered, and unlimited for a known scale.
    level
        Of the intervals; by default that of the results.

    Returns
    -------
    Estimate
        With p-values, the fraction of missing information `fmi`, and the joint test `wald_test`.

    Examples
    --------
    >>> gs.pool([smf.ols("y ~ x", frame).fit() for frame in imputations])
    """
    if not isinstance(results, Iterable):
        raise DataError(f"Expected a list of results, one for each imputation; got {type(results).__name__}.")
    results = list(results)
    if len(results) < 2:
        raise DataError(
            f"Got {len(results)} result(s); pooling needs one for each of at least 2 imputations."
        )
    if df is not None and not df > 0:
        raise DataError(f"df is {df!r}. Give the positive degrees of freedom of the complete-data analysis.")
    if all(getattr(result, "_logarithm", None) is not None for result in results):
        return cast(PooledEstimate, pool([result._logarithm for result in results], df=df, level=level).exp())
    parts = [result if isinstance(result, Estimate) else as_estimate(result) for result in results]
    first = parts[0]
    orders = [_order(first.index, part.index, number) for number, part in enumerate(parts, 1)]
    pairs = list(zip(parts, orders, strict=True))
    combined = Combined.of(
        np.array([part.estimate[order] for part, order in pairs]),
        reduce(np.add, (part.cov.to_numpy()[np.ix_(order, order)] for part, order in pairs)) / len(parts),
        np.min([part.df[order] for part, order in pairs], axis=0) if df is None else df,
    )
    is_variance = variance_rows(results[0]) if is_mixed(results[0]) else np.zeros(len(first), dtype=bool)
    level = first.level if level is None else check_level(level)
    pooled = PooledEstimate(combined, first, level, _margins(parts, orders), is_variance)
    pooled.origin = Origin("pool", parts, options={"df": df})
    return pooled


def _margins(parts: list[Estimate], orders: list[np.ndarray]) -> Margins:
    below: list[np.ndarray] = []
    above: list[np.ndarray] = []
    for part, order in zip(parts, orders, strict=True):
        t = critical_value(part.df, part.level)
        if part.interval == "logit" and part.n_imputed is not None and part.n is not None:
            # That no imputed row is a case is no further evidence.
            t = t * np.where(part.se == 0, 1 - part.n_imputed / (part.n + 1), 1)
        known = part.se == 0
        for side, distance in ((below, part.estimate - part.lower), (above, part.upper - part.estimate)):
            # A figure without variance, or with an interval of one value, has a margin of 0.
            side.append(
                np.where(np.isnan(distance) & known & (part.interval != "logit"), 0, distance / t)[order]
            )
    return Margins(np.array(below), np.array(above))


def _order(wanted: pd.Index, given: pd.Index, number: int) -> np.ndarray:
    if given.equals(wanted):
        return np.arange(len(wanted))
    odd = [label for label in [*wanted, *given] if label not in wanted or label not in given]
    if odd or not (given.is_unique and wanted.is_unique):
        raise DataError(
            f"Results 1 and {number} do not have the same rows: {listing(odd or given)}. Fit one model to "
            "every completed frame, with categories that keep all their levels."
        )
    return given.get_indexer(wanted)
