"""A model's outcome and columns, from a formula or from a list of column names."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gapsmooth.data.frames import get_column, listing
from gapsmooth.errors import DataError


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
        from formulaic import Formula
        from formulaic.errors import FormulaicError

        self._states: list[dict[str, Any]] = [{}, {}]
        if terms is not None:
            products = [[term] if term in frame.columns else str(term).split(":") for term in terms]
            self.labels = list(dict.fromkeys([formula, *(label for term in products for label in term)]))
            self._sides = [Formula([_looked_up([formula])]), Formula(["1", *map(_looked_up, products)])]
            self._context: dict[str, Any] = {}
        else:
            if not isinstance(formula, str) or formula.count("~") == 0:
                raise DataError(
                    f"{formula!r} is not a formula. Write 'y ~ a + b', or give a list of columns after it."
                )
            try:
                parsed: Any = Formula(formula)
                names = sorted(map(str, parsed.required_variables))
            except (FormulaicError, SyntaxError) as error:
                raise DataError(f"The formula {formula!r} cannot be read: {error}") from None
            self._sides = [parsed.lhs, parsed.rhs]
            if any(isinstance(side, tuple) for side in self._sides):
                raise DataError(
                    f"The formula {formula!r} has several parts. For a mixed model, use Imputations.fit()."
                )
            # Only the names that it uses, so that a result does not keep its caller's other variables alive.
            self._context = {
                name: context[name] for name in names if name in context and name not in frame.columns
            }
            self.labels = [name for name in names if name not in self._context]
            if rows := [
                name for name, value in self._context.items() if np.shape(value)[:1] == (len(frame),)
            ]:
                raise DataError(f"Add {listing(rows)} to the table as a column, so that it follows the rows.")
        for label in self.labels:
            get_column(frame, label)

    def matrices(self, columns: Mapping[Hashable, Any]) -> Matrices:
        from formulaic import ModelSpec
        from formulaic.errors import FormulaicError

        table, made = pd.DataFrame({str(label): values for label, values in columns.items()}), []
        for number, side in enumerate(self._sides):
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


def _looked_up(labels: Sequence[Hashable]) -> Any:
    from formulaic.parser.types import Factor, Term

    return Term([Factor(str(label), eval_method="lookup") for label in labels])
