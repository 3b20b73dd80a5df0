"""A fully observed column as an `Item`."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from gapsmooth.data.columns import Column, read_column
from gapsmooth.data.frames import get_column, refuse_rows
from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Item, Totals


class CompleteItem:
    """A column that has a value in every row that an estimate uses."""

    imputed = None

    def __init__(self, frame: pd.DataFrame, label: Hashable, weights: np.ndarray) -> None:
        self.label = label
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

    def distribution(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # NaN sorts last, and the totals that every quantile needs refuse it.
        ordered = rows[np.argsort(self.observed[rows])]
        return self.observed[ordered], self._weights[ordered]

    def nonresponse_overlap(self, other: Item) -> float:
        return 0.0

    def _totals(self, domains: Domains, values: np.ndarray) -> Totals:
        refuse_rows(
            self._series,
            np.isnan(self.observed) & (domains.codes >= 0),
            "is missing",
            f"Impute it with gapsmooth.impute(design, {self.label!r}), or leave those rows out with where=.",
        )
        scores = domains.spread(values.astype(float, copy=False))
        return Totals(self._weights @ scores, scores)
