"""The regression that makes a completed file's total doubly robust."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from gapsmooth.survey.sample import Sample

# A domain's only respondent has leverage 1 and no residual to scale up.
MOST_LEVERAGE = 0.7


@dataclass(frozen=True)
class Targeted:
    """`fitted` is m*, and `slope` its slope on m. For donors: `factor` is g, and `leverage` is the row's
    pull on its own m*.
    """

    fitted: np.ndarray
    factor: np.ndarray
    leverage: np.ndarray
    slope: float = 1.0


def domain_indicators(sample: Sample) -> sparse.csr_array:
    """A constant, and an indicator of each planned domain."""
    n_rows = len(sample.y)
    codings = (np.zeros(n_rows, dtype=np.intp), *sample.planned)
    entries = [(np.ones(n_rows), codes, np.arange(n_rows + 1)) for codes in codings]
    return sparse.hstack([sparse.csr_array(entry) for entry in entries], format="csr")


def target(sample: Sample, predicted: np.ndarray, odds: np.ndarray) -> Targeted:
    """Regress the answers on z = (1, planned domains, m) with weights a = d × the donors' `odds`, 1/p - 1.

    The fitted value m* then has Σ a (y - m*) = 0, overall and in each planned domain. It is linear in y, so
    Σ d m* over nonrespondents is Σ d (g - 1) y over respondents, where d g is d/p calibrated on z.
    The slope on m may not be negative: a learner that is worse than none is left out. With several columns
    (the levels of a category) m is an offset instead, so that they still sum to 1.
    """
    domains = domain_indicators(sample)
    if sample.has_many_levels:
        return _regression(sample, domains, predicted, odds)[0]
    level = np.full_like(predicted, np.median(sample.answers))
    index = predicted - predicted[sample.donors].mean()
    # A prediction that varies by no more than rounding error is a constant.
    if (scale := index[sample.donors].std()) > 1e-9 * np.ptp(sample.answers) > 0:
        columns = sparse.hstack([domains, sparse.csr_array(index / scale)], format="csr")
        fit, coefficients = _regression(sample, columns, level, odds)
        if coefficients[-1, 0] > 0:
            return Targeted(fit.fitted, fit.factor, fit.leverage, coefficients[-1, 0] / scale)
    fit, _ = _regression(sample, domains, level, odds)
    return Targeted(fit.fitted, fit.factor, fit.leverage, 0.0)


def _regression(
    sample: Sample, columns: sparse.csr_array, offset: np.ndarray, odds: np.ndarray
) -> tuple[Targeted, np.ndarray]:
    donors, weight = sample.donors, sample.weight / np.abs(sample.weight).mean()
    own, pull = columns[donors], weight[donors] * odds
    inverse = linalg.pinvh((own.T @ own.multiply(pull[:, None])).toarray(), rtol=1e-12)
    residuals = sample.outcomes_of(sample.answers) - offset[donors]
    coefficients = inverse @ (own.T @ (pull[:, None] * residuals))
    factor = 1 + odds * (own @ (inverse @ (columns.T @ (weight * sample.missing))))
    leverage = np.clip(pull * _row_quadratic(own, inverse), 0, MOST_LEVERAGE)
    return Targeted(offset + columns @ coefficients, factor, leverage), coefficients


def _row_quadratic(rows: sparse.csr_array, matrix: np.ndarray) -> np.ndarray:
    """z' A z for each sparse row z, from its few stored entries."""
    counts = np.diff(rows.indptr)
    places = np.minimum(rows.indptr[:-1, None] + np.arange(counts.max()), rows.nnz - 1)
    values, at = rows.data[places] * (np.arange(counts.max()) < counts[:, None]), rows.indices[places]
    return np.einsum("ij,ijk,ik->i", values, matrix[at[:, :, None], at[:, None, :]], values)
