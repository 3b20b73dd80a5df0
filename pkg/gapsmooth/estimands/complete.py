"""A fully observed column as an `Item`."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column, read_column
from gapsmooth.data.frames import get_column, refuse_rows
from gapsmooth.data.missing_codes import refuse_undeclared_codes
from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Item, Totals


class CompleteItem:
    """A column that has a value in every row that an estimate uses, observed or `filled` in."""

    imputed: np.ndarray | None = None
    amount = False

    def __init__(
        self, frame: pd.DataFrame, label: Hashable, weights: np.ndarray, filled: np.ndarray | None = None
    ) -> None:
        self.label, self._filled = label, filled
        self._series, self._weights = get_column(frame, label), weights
        self.column, self.observed = read_column(self._series)
        if self.column.kind == "unordered" and isinstance(self._series.dtype, pd.CategoricalDtype):
            # A declared level that nobody in the sample has still has a proportion.
            found, self.column = self.column, Column(label, "unordered", tuple(self._series.dtype.categories))
            self.observed = self.column.recode(self.observed, found.levels)
        self.eligible = np.ones(len(frame), dtype=bool)

    def totals(self, domains: Domains) -> Totals:
        return self._totals(domains, self.observed[:, None])

    def level_totals(self, domains: Domains, levels: np.ndarray) -> Totals:
        return self._totals(domains, self.observed[:, None] == levels)

    def cumulative_totals(self, domains: Domains, thresholds: np.ndarray) -> Totals:
        return self._totals(domains, self.observed[:, None] <= thresholds[domains.codes])

    def function_totals(self, domains: Domains, function: Callable[[np.ndarray, int], np.ndarray]) -> Totals:
        values = np.zeros(len(self.observed))
        for number, rows in enumerate(domains.members()):
            values[rows] = function(self.observed[rows], number)
        return self._totals(domains, values[:, None])

    def distribution(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._refuse_gaps(rows)
        ordered = rows[np.argsort(self.observed[rows])]
        return self.observed[ordered], self._weights[ordered]

    def nonresponse_overlap(self, other: Item) -> float:
        return 0.0

    def check(self, rows: np.ndarray) -> None:
        """Refuse a gap, or what looks like a code for one, in these rows (positions or a mask)."""
        self._refuse_gaps(rows)
        if not self.column.is_categorical:
            # Imputed copies of a real answer would heap up like a code.
            answers = self.observed if self._filled is None else np.where(self._filled, np.nan, self.observed)
            refuse_undeclared_codes(self._series, answers[rows])

    def _refuse_gaps(self, rows: np.ndarray) -> None:
        if np.isnan(self.observed[rows]).any():
            remedy = (
                f"Impute it, as in gapsmooth.impute(design, [{self.label!r}, ...]), or leave those rows out "
                "with where=."
            )
            refuse_rows(self._series.iloc[rows], np.isnan(self.observed[rows]), "is missing", remedy)

    def _totals(self, domains: Domains, values: np.ndarray) -> Totals:
        self.check(domains.codes >= 0)
        scores = domains.spread(values.astype(float, copy=False))
        return Totals(self._weights @ scores, scores)
