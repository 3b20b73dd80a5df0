"""`pool`: one estimate from the analyses of several completed frames."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.frames import as_labels, listing
from gapsmooth.errors import DataError
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.origin import Origin
from gapsmooth.multiple.rubin import Combined

NO_ESTIMATE = "No interval: at least one imputation gave no estimate or no variance."


class PooledEstimate(Estimate):
    """An `Estimate` by Rubin's rules, with the fraction of missing information `fmi`, and joint tests."""

    def __init__(self, combined: Combined, index: pd.Index, level: float, title: str, interval: str) -> None:
        self.m, self.fmi, self._combined = combined.m, combined.fmi, combined
        super().__init__(
            combined.estimate,
            combined.total,
            combined.df,
            index=index,
            level=level,
            title=f"{title}, pooled over {combined.m} imputations",
            interval=interval,
            extra={"fmi": self.fmi},
            notes=np.where(np.isnan(np.diag(combined.total)), NO_ESTIMATE, "").astype(object),
        )

    def wald_test(self, terms: Any, null: Any = 0.0) -> pd.Series:
        """The D1 test that several rows all equal `null`: `statistic` is F on `df1` and `df2`.

        `terms` lists row labels, or is a matrix with one linear combination in each row. The name of a
        categorical term, such as "C(race)", stands for all its levels.
        """
        if (
            isinstance(terms, np.ndarray | list)
            and np.ndim(np.array(terms, dtype=object)) == 2
            and _numbers(terms)
        ):
            contrasts = np.array(terms, dtype=float)
        else:
            contrasts = np.eye(len(self))[[row for term in as_labels(terms) for row in self._rows_of(term)]]
        if contrasts.shape[1] != len(self) or not contrasts.any() or np.size(null) not in (1, len(contrasts)):
            raise DataError(
                f"Give some row labels or a nonzero matrix of {len(self)} columns, and one null value or one "
                "for each."
            )
        used, whole = contrasts.any(axis=0), self._combined
        if not (np.diag(whole.within)[used] > 0).all():
            raise DataError(f"Some of {listing(self.index[used])} have no variance. Test the others.")
        square = np.ix_(used, used)
        complete_df = np.broadcast_to(whole.complete_df, len(self))[used]
        part = Combined(
            whole.estimate[used], whole.within[square], whole.between[square], self.m, complete_df
        )
        values = part.wald(contrasts[:, used], np.asarray(null, dtype=float))
        return pd.Series(values, ["statistic", "df1", "df2", "p_value"], name="D1")

    def _rows_of(self, term: Any) -> list[int]:
        rows = [
            row
            for row, label in enumerate(self.index)
            if label == term
            or (str(label).startswith(f"{term}[") and "]:" not in str(label)[len(str(term)) :])
        ]
        if not rows:
            raise DataError(f"There is no row {term!r}. The rows are {listing(self.index, 12)}.")
        return rows


def pool(results: Iterable[Any], *, df: float | None = None, level: float | None = None) -> PooledEstimate:
    """Combine statsmodels results, or `Estimate`s, one from each completed frame.

    With estimates Q_t and covariances U_t, the estimate is mean Q_t and its covariance is
    mean U_t + (1 + 1/m) B, B being the covariance of the Q_t. Degrees of freedom are Barnard and Rubin's,
    and never exceed `df`, those of complete data, which by default are read from the results.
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
    parts = [result if isinstance(result, Estimate) else _from_statsmodels(result) for result in results]
    first = parts[0]
    estimates, within, least_df = [], np.zeros((len(first), len(first))), first.df
    for number, part in enumerate(parts, 1):
        order = _order(first.index, part.index, number)
        estimates.append(part.estimate[order])
        within += part.cov.to_numpy()[np.ix_(order, order)] / len(parts)
        least_df = np.minimum(least_df, part.df[order])
    combined = Combined.of(np.array(estimates), within, least_df if df is None else df)
    pooled = PooledEstimate(
        combined, first.index, first.level if level is None else level, first.title, first.interval
    )
    pooled.origin = Origin("pool", parts, options={"df": df})
    return pooled


def _from_statsmodels(result: Any) -> Estimate:
    if not (hasattr(result, "params") and hasattr(result, "cov_params")):
        raise DataError(
            f"Cannot pool a {type(result).__name__}. Give fitted statsmodels results, or Estimates; "
            "Estimate(values, cov, df) wraps any other analysis."
        )
    try:
        cov = pd.DataFrame(result.cov_params())
    except ValueError as error:
        raise DataError(f"A fit has no covariance matrix ({error}). Check that it converged.") from error
    values, model = np.ravel(result.params, order="F"), getattr(result, "model", None)
    # Cox models and get_robustcov_results drop the names, by which rows are matched.
    if isinstance(cov.index, pd.RangeIndex) and len(names := getattr(model, "exog_names", None) or ()) == len(
        cov
    ):
        cov = cov.set_axis(names).set_axis(names, axis=1)
    # A mixed model's other parameters are named as variances, but are ratios to the residual variance.
    kept = slice(len(getattr(result, "fe_params", values)))
    # Results with clustered errors keep the smaller number, which they use themselves, under another name.
    df = getattr(result, "df_resid_inference", None) or getattr(result, "df_resid", np.inf)
    if (groups := getattr(model, "num_group", 0)) and result.cov_type != "naive":
        df = groups - 1  # GEE's errors are clustered too, though its df_resid counts rows.
    return Estimate(values[kept], cov.iloc[kept, kept], df, index=cov.index[kept], title="Coefficients")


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


def _numbers(rows: Any) -> bool:
    """Whether these are rows of coefficients. Tuples are the labels of a result with several index levels."""
    return not any(isinstance(row, tuple) for row in rows)
