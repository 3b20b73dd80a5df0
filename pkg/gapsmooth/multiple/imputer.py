"""`Imputer`: the default imputer, learnt on one table and applied to new rows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from gapsmooth.data.arguments import whole_number
from gapsmooth.data.frames import as_frame, as_labels, is_frame, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError, caution
from gapsmooth.multiple.completing import Draws, completed_values, frame_cells, settled
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.multiple.imputing import DONOR_SWEEPS
from gapsmooth.multiple.layout import Layout
from gapsmooth.multiple.preparing import Prepared
from gapsmooth.multiple.rules import Bound, Rules
from gapsmooth.multiple.sampler.tuning import Tuner
from gapsmooth.multiple.table import Table, Variable
from gapsmooth.runtime.threads import serial_blas


class Imputer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that fills gaps from what it learnt of a training table.

    Any column may have gaps in the new rows, whether or not it had any in training. New rows never change
    the models. A level that training lacked is kept as it is, and tells the models nothing.

    Parameters
    ----------
    draws
        With 1, a gap gets one random draw, so the filled table has the spread of real data. With more, it
        gets their mean, or a category's commonest level, which predicts better.
    columns, bounds, sums, derived, within, eligible, random_state
        As in `multiple_impute`.

    Examples
    --------
    >>> air = gs.datasets.load("airquality")
    >>> imputer = gs.Imputer().fit(air[:100])
    >>> imputer.transform(air[100:]).isna().any().any()
    np.False_
    """

    def __init__(
        self,
        *,
        draws: int = 1,
        columns: Any = None,
        bounds: Mapping[Hashable, Sequence[Bound]] | None = None,
        sums: Mapping[Hashable, Sequence[Hashable]] | None = None,
        derived: Mapping[Hashable, Callable[[pd.DataFrame], Any]] | None = None,
        within: Mapping[Hashable, Hashable] | None = None,
        eligible: Mapping[Hashable, Hashable] | None = None,
        random_state: int | np.random.Generator | None = 0,
    ) -> None:
        self.draws, self.columns, self.random_state = draws, columns, random_state
        self.bounds, self.sums, self.derived, self.within, self.eligible = (
            bounds,
            sums,
            derived,
            within,
            eligible,
        )

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from a frame or an array. `y` is not used, since new rows will not have it."""
        check_limit("imputations", whole_number("draws", self.draws, 1), "The imputer", "Use fewer draws.")
        frame, rng = _frame_of(X), np.random.default_rng(self.random_state)
        self.rules_ = Rules(self.bounds, self.sums, self.derived, self.within, self.eligible)
        prepared = Prepared.of(frame, self.rules_)
        self.layout_ = Layout(prepared, None, None if self.columns is None else as_labels(self.columns))
        self.labels_in_, self.labels_out_ = list(frame.columns), list(prepared.shown.columns)
        self.n_features_in_, self.seed_, self.training_ = (
            frame.shape[1],
            int(rng.integers(2**63)),
            prepared.shown,
        )
        if all(isinstance(label, str) for label in frame.columns):
            self.feature_names_in_ = np.array(frame.columns, dtype=object)
        with serial_blas():
            # New rows belong to groups of their own, whose intercepts nobody knows.
            self.tuner_ = Tuner(replace(self.layout_.table, clusters=None), None, rng, seek=False)
        return self

    def transform(self, X: Any) -> pd.DataFrame | np.ndarray:
        """The rows with their gaps filled: a frame for a frame, and an array for an array."""
        prepared, table, draws = self._drawn(X, self.draws)
        averaged = {j: _central(table.variables[j], own) for j, own in draws.items()}
        filled = self._completed(prepared, table, averaged, 1)[0]
        return filled if is_frame(X) else filled.to_numpy()

    def imputations(self, X: Any, m: int = 20) -> Imputations:
        """m completed versions of the rows, whose spread shows how much the gaps matter."""
        check_limit("imputations", whole_number("m", m, 2), "The call", "Use a smaller m.")
        return self._completed(*self._drawn(X, m), m)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The columns of the input, and then any new derived ones."""
        check_is_fitted(self)
        names = [f"x{label}" if isinstance(label, int) else str(label) for label in self.labels_out_]
        if input_features is not None:
            names[: self.n_features_in_] = np.asarray(input_features).tolist()
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # A row's draw depends on its place among the random numbers.
        tags.non_deterministic = True
        return tags

    def _drawn(self, X: Any, count: int) -> tuple[Prepared, Table, Draws]:
        check_is_fitted(self)
        frame = _frame_of(X)
        if not is_frame(X):
            if frame.shape[1] != self.n_features_in_:
                raise DataError(
                    f"X has {frame.shape[1]} features, but Imputer is expecting {self.n_features_in_} "
                    "features as input."
                )
            frame.columns = pd.Index(self.labels_in_, tupleize_cols=False)
        prepared = Prepared.of(frame, self.rules_)
        table, rng = self.layout_.table_of(prepared), np.random.default_rng(self.seed_)
        if unfilled := [k for k in self.layout_.left_out if k in frame.columns and frame[k].isna().any()]:
            caution(f"Gaps remain in {listing(unfilled)}, which the model leaves out. Name them in columns=.")
        for j in table.incomplete:
            self.layout_.table.variables[j].check_enough()
        with serial_blas():
            states = self.tuner_.redraw(table, count if table.incomplete else 0, DONOR_SWEEPS, rng)
            holes = [[state[table.variables[j].holes, j] for j in table.incomplete] for state in states]
        return (
            prepared,
            table,
            {j: np.array([own[k] for own in holes]) for k, j in enumerate(table.incomplete)},
        )

    def _completed(self, prepared: Prepared, table: Table, draws: Draws, m: int) -> Imputations:
        filled = completed_values(
            table, draws, {j: settled(table.variables[j], own)[0] for j, own in draws.items()}, m
        )
        cells = frame_cells(prepared, table, filled, self.layout_.copies, m, self.training_)
        return Imputations(prepared.shown, cells, m, "compatible", eligible=self.rules_.eligible)


def _frame_of(X: Any) -> pd.DataFrame:
    return as_frame(X) if is_frame(X) else pd.DataFrame(check_array(X, ensure_all_finite="allow-nan"))


def _central(variable: Variable, draws: np.ndarray) -> np.ndarray:
    """One row: each hole's mean, or its commonest value if the column has levels."""
    if len(draws) == 1:
        return draws
    if variable.column.is_categorical or len(variable.support) <= 2:
        counts = [(draws == value).sum(axis=0) for value in variable.support.values]
        return variable.support.values[np.argmax(counts, axis=0)][None]
    return np.ma.masked_invalid(draws).mean(axis=0).filled(np.median(variable.support.values))[None]
