"""Survey-weighted generalised linear models."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from gapsmooth.data.arguments import one_of, positive_number
from gapsmooth.data.frames import listing, refuse_rows
from gapsmooth.design.domains import read_domains
from gapsmooth.errors import DataError
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.formulas import ModelFormula
from gapsmooth.estimands.results import Answer, Request
from gapsmooth.estimands.rowwise import Fitted, fit_domains
from gapsmooth.estimands.scope import Scope
from gapsmooth.estimands.scoring import Equations, NoSolution
from gapsmooth.estimands.summaries import require_numbers

if TYPE_CHECKING:
    from statsmodels.genmod.families import Family

NO_RESIDUAL_DF = (
    "No interval: the model has more coefficients than the design has degrees of freedom. Use fewer terms "
    "or, if they vary within PSUs, df=design.df."
)


class ModelArrays(NamedTuple):
    """A model's data, on the table's `rows` that it uses."""

    rows: np.ndarray
    outcome: str
    names: pd.Index
    x: np.ndarray
    y: np.ndarray
    offset: np.ndarray


def glm(scope: Scope, formula: ModelFormula, family: Any, exposure: Hashable, df: float | None) -> Answer:
    family, design = read_family(family), scope.design
    rows, name, names, x, y, offset = model_arrays(scope, formula, family, exposure)
    request = Request(scope, [], names)

    def fit(members: np.ndarray, number: int) -> Fitted:
        own = slice(None) if len(members) == len(rows) else np.searchsorted(rows, members)
        subject = (
            "The model"
            if request.labels is None
            else f"In domain {listing(request.labels[[number]])}, the model"
        )
        return _fit(x[own], y[own], offset[own], design.weights[members], family, names, subject)

    with np.errstate(all="ignore"):
        linear = fit_domains(request, fit)
    found = request.uncertainty(linear)
    # As R survey: in the worst case every term is constant within PSUs, and each uses one up.
    stated = None if df is None else df if df == np.inf else positive_number("df", df)
    found.df = (
        found.df + 1 - request.width if stated is None else np.where(np.isnan(found.df), np.nan, stated)
    )
    found.notes[found.df <= 0], found.df[found.df <= 0] = NO_RESIDUAL_DF, np.nan
    kind = f"{type(family).__name__}, {type(family.link).__name__.lower()} link"
    return request.with_limits(found, f"Coefficients for {name} ({kind})", name)


def model_arrays(scope: Scope, formula: ModelFormula, family: "Family", exposure: Hashable) -> ModelArrays:
    design = scope.design
    rows = np.flatnonzero(read_domains(design.frame, scope.rows, None, scope.where)[0].codes >= 0)
    items = {label: scope.complete(label) for label in formula.labels}
    outcomes, predictors = formula.matrices(
        {label: _values(scope, item, rows) for label, item in items.items()}
    )
    for _, column in [*outcomes.items(), *predictors.items()]:
        faulty = ~np.isfinite(column.to_numpy())
        refuse_rows(
            column.set_axis(design.frame.index[rows]),
            faulty,
            "is not a finite number",
            "Change the term, or leave those rows out with where=.",
        )
    name, y = _outcome(outcomes, family)
    offset = np.zeros(len(rows)) if exposure is None else _log_exposure(scope, exposure, rows, family)
    return ModelArrays(
        rows, name, pd.Index(predictors.columns, name="term"), predictors.to_numpy(), y, offset
    )


def read_family(choice: Any) -> "Family":
    from statsmodels.genmod import families

    if isinstance(choice, type) and issubclass(choice, families.Family):
        choice = choice()
    if isinstance(choice, families.Family):
        return choice
    named = {
        "gaussian": families.Gaussian(),
        "binomial": families.Binomial(),
        "poisson": families.Poisson(),
        "gamma": families.Gamma(families.links.Log()),
        "tweedie": families.Tweedie(var_power=1.5),
    }
    if choice == "negative_binomial":
        raise DataError(
            "Use family='poisson', whose design-based errors allow for overdispersion, or pass statsmodels' "
            "NegativeBinomial(alpha=...)."
        )
    # The variance is the design's, so R's quasi-likelihood families are the same.
    return named[one_of("family", str(choice).removeprefix("quasi"), named, any_case=True)]


def _values(scope: Scope, item: CompleteItem, rows: np.ndarray) -> Any:
    """A column as the formula sees it: numbers, or categories with the levels that occur."""
    item.check(rows)
    if item.column.is_categorical:
        levels = pd.Index(list(item.column.levels), tupleize_cols=False)
        codes = item.observed[rows].astype(np.intp)
        return pd.Categorical.from_codes(
            codes, levels, item.column.kind == "ordered"
        ).remove_unused_categories()
    series = scope.design.frame[item.label]
    if pd.api.types.infer_dtype(series) == "boolean":
        return item.observed[rows].astype(bool)
    # Whole numbers stay so, for the labels of C(column).
    return item.observed[rows].astype(np.int64) if series.dtype.kind in "iu" else item.observed[rows]


def _outcome(outcomes: pd.DataFrame, family: "Family") -> tuple[str, np.ndarray]:
    """Of two categories, the second counts as 1."""
    name, y, kind = outcomes.columns[-1], outcomes.iloc[:, -1].to_numpy(), type(family).__name__
    is_pair = outcomes.shape[1] == 2 and np.isin(y, (0, 1)).all() and (outcomes.sum(axis=1) == 1).all()
    if outcomes.shape[1] != 1 and not is_pair:
        raise DataError(
            f"The outcome must be a number or two categories, and is {listing(outcomes.columns)}. Model one "
            "level, as in \"I(health == 'Good') ~ age\"."
        )
    if not np.ptp(y):
        raise DataError(
            f"The outcome {name!r} has one value in the rows selected, so there is nothing to fit."
        )
    needs = {
        "Gaussian": ("", True),
        "Binomial": ("from 0 to 1, or two categories", y.min() >= 0 and y.max() <= 1),
        "Gamma": ("above 0", y.min() > 0),
        "InverseGaussian": ("above 0", y.min() > 0),
    }
    wanted, is_met = needs.get(kind, ("of 0 or more", y.min() >= 0))
    if not is_met:
        raise DataError(
            f"The {kind} family needs values {wanted}, and {name!r} runs from {y.min():g} to {y.max():g}. "
            "Recode it, or choose another family."
        )
    return name, y


def _log_exposure(scope: Scope, label: Hashable, rows: np.ndarray, family: "Family") -> np.ndarray:
    if type(family.link).__name__ not in ("Log", "CLogLog"):
        raise DataError("exposure= needs a family with a log link, such as 'poisson'.")
    item = scope.complete(label)
    require_numbers(item, "exposure=")
    item.check(rows)
    series = scope.design.frame[label].iloc[rows]
    refuse_rows(series, item.observed[rows] <= 0, "is not positive", "Leave those rows out with where=.")
    return np.log(item.observed[rows])


def _fit(
    x: np.ndarray,
    y: np.ndarray,
    offset: np.ndarray,
    weights: np.ndarray,
    family: "Family",
    names: pd.Index,
    subject: str,
) -> Fitted:
    size = weights.sum()
    to_original = _orthonormalising(x, weights / size, names, subject)
    equations = Equations(to_original.T @ x.T, y, offset, family)
    try:
        solution = equations.solve(weights / size)
        mean = equations.mean(solution)
        working, residuals = family.weights(mean), equations.residuals(mean)
        bread = to_original @ equations.inverse_information(weights * working)
    except NoSolution as failure:
        if failure.direction is None:
            raise DataError(
                f"{subject} cannot be fitted with this link: its means leave their range. Use another."
            ) from None
        drift = np.abs(to_original @ failure.direction) * np.abs(x).max(axis=0)
        raise DataError(
            f"{subject} has no finite estimate of {listing(names[drift > 0.1 * drift.max()])}. This happens "
            "when a level or a term predicts the outcome perfectly. Merge levels, or drop the term."
        ) from None
    precision = equations.precision(solution, mean, weights * working)

    def refit(other: np.ndarray) -> np.ndarray:
        return equations.solve_nearby(other, solution, precision) @ to_original.T

    return Fitted(to_original @ solution, (equations.basis * residuals).T @ bread.T, refit)


def _orthonormalising(x: np.ndarray, shares: np.ndarray, names: pd.Index, subject: str) -> np.ndarray:
    """T such that the columns of x T are orthonormal under these weights, so that units do not matter."""
    if not 0 < x.shape[1] < np.count_nonzero(shares):
        raise DataError(
            f"{subject} has {x.shape[1]} coefficients for {np.count_nonzero(shares)} rows. "
            "It needs a term, and more rows than coefficients."
        )
    triangle = np.asarray(np.linalg.qr(x * np.sqrt(shares)[:, None], mode="r"))
    if (repeated := np.abs(triangle.diagonal()) <= 1e-11 * linalg.norm(triangle, axis=0)).any():
        raise DataError(
            f"{subject} cannot tell {listing(names[repeated][:1])} from the terms before it: that is "
            "constant, empty or a combination of them. Drop a term, or merge levels."
        )
    return linalg.solve_triangular(triangle, np.eye(len(triangle)))
