"""A model's outcome and columns, from a formula or from a list of column names."""

import ast
import builtins
import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from gapsmooth.data.frames import get_column, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError

if TYPE_CHECKING:
    from formulaic import SimpleFormula


class Matrices(NamedTuple):
    """`outcome` has a column for each level of a categorical one."""

    outcome: pd.DataFrame
    predictors: pd.DataFrame


class ModelFormula:
    """A formula, which is code; or an outcome and a list of terms, which are only ever looked up.

    What a transform learns from the first table, such as the knots of a spline, holds for later ones, so
    that the coefficients of several completed tables mean the same.
    """

    def __init__(
        self,
        formula: Hashable,
        terms: Sequence[Hashable] | None,
        frame: pd.DataFrame,
        context: Mapping[str, Any],
    ) -> None:
        self._states: list[dict[str, Any]] = [{}, {}]
        if terms is None:
            self._sides = _parsed(formula)
            self.labels, self._context = _resolved(self._sides, frame, context)
        else:
            products = [[term] if term in frame.columns else str(term).split(":") for term in terms]
            self.labels = list(dict.fromkeys([formula, *(label for term in products for label in term)]))
            self._sides, self._context = [_looked_up([[formula]]), _looked_up(products, "1")], {}
        for label in self.labels:
            get_column(frame, label)

    def matrices(self, columns: Mapping[Hashable, Any]) -> Matrices:
        from formulaic import ModelSpec
        from formulaic.errors import FormulaicError

        table, made = pd.DataFrame({str(label): values for label, values in columns.items()}), []
        for number, side in enumerate(self._sides):
            _check_size(side, table)
            spec = ModelSpec(
                side, transform_state=dict(self._states[number]), na_action="ignore", output="numpy"
            )
            try:
                with np.errstate(all="ignore"):
                    matrix = spec.get_model_matrix(table, context=self._context)
            except FormulaicError as error:
                raise DataError(f"The formula cannot be evaluated: {error}") from error
            self._states[number] = matrix.model_spec.transform_state
            values = np.asarray(matrix.__wrapped__, dtype=float)
            made.append(pd.DataFrame(values, columns=list(matrix.model_spec.column_names), copy=False))
        return Matrices(*made)


def _check_size(side: "SimpleFormula", table: pd.DataFrame) -> None:
    """Count the indicators of categories before they are made."""

    def width(code: str) -> int:
        wrapped = re.match(r"C\(`?(.+?)`?[,)]", code)
        name = code if wrapped is None else wrapped[1]
        is_category = name in table and (wrapped is not None or table[name].dtype == "category")
        return max(table[name].nunique() - 1, 1) if is_category else 1

    count = sum(math.prod(width(factor.expr) for factor in term.factors) for term in side)
    check_limit("coefficients", count, "The model", "Use fewer terms or levels.")
    # The columns, their orthonormal form and the scores are held together.
    check_limit("dense cells", 4 * count * len(table), "The model", "Use fewer terms or levels.")


def _looked_up(products: Sequence[Sequence[Hashable]], *first: str) -> "SimpleFormula":
    from formulaic import Formula
    from formulaic.parser.types import Factor, Term

    terms = [Term([Factor(str(label), eval_method="lookup") for label in labels]) for labels in products]
    return Formula([*first, *terms])


def _parsed(formula: Hashable) -> list["SimpleFormula"]:
    """The two sides."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if not isinstance(formula, str) or "~" not in formula.strip()[1:]:
        raise DataError(
            f"{formula!r} is not a formula. Write 'y ~ a + b', or give a list of columns after it."
        )
    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        raise DataError(f"The formula {formula!r} cannot be read: {error}") from None
    if any(isinstance(side, tuple) for side in (parsed.lhs, parsed.rhs)):
        raise DataError(
            f"The formula {formula!r} has several parts. For a mixed model, use Imputations.fit()."
        )
    return [parsed.lhs, parsed.rhs]


def _resolved(
    sides: Sequence["SimpleFormula"], frame: pd.DataFrame, context: Mapping[str, Any]
) -> tuple[list[Hashable], dict[str, Any]]:
    """The columns that a formula names, and those of its caller's variables that it does."""
    from formulaic.transforms import TRANSFORMS

    labels: list[Hashable] = []
    used = {}
    for factor in (factor for side in sides for term in side for factor in term.factors):
        for name, is_called in _names(factor.expr, factor.eval_method.value):
            if name in frame.columns and not is_called:
                labels.append(name)
            elif name in context and not (is_called and name in TRANSFORMS):
                used[name] = context[name]
            elif not (is_called or name in TRANSFORMS or hasattr(builtins, name)):
                labels.append(name)
    arrays = {
        name: value
        for name, value in used.items()
        if isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list)
    }
    if rows := [name for name, value in arrays.items() if len(value) == len(frame)]:
        raise DataError(f"Add {listing(rows)} to the table as a column, so that it follows the rows.")
    return list(dict.fromkeys(labels)), used


def _names(code: str, kind: str) -> list[tuple[str, bool]]:
    """Each name in a factor, and whether it is called. formulaic's own list misses those in bs(x) or Q()."""
    if kind != "python":
        return [(code, False)] if kind == "lookup" else []
    nodes = list(ast.walk(ast.parse(re.sub("`(.*?)`", lambda quoted: f"Q({quoted[1]!r})", code))))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    quoted = [part for call in calls if getattr(call.func, "id", "") == "Q" for part in call.args]
    names = [
        (node.id, any(node is call.func for call in calls)) for node in nodes if isinstance(node, ast.Name)
    ]
    return names + [(str(part.value), False) for part in quoted if isinstance(part, ast.Constant)]
