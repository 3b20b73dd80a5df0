"""Predictors as a plain numeric matrix, for models that take neither gaps nor categories."""

from dataclasses import dataclass

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.data.levels import commonest_levels


def rank_scores(values: np.ndarray, ordered: np.ndarray | None = None) -> np.ndarray:
    """Mid-ranks among the sorted values `ordered` (by default these), with variance 1 if none are tied."""
    ordered = np.sort(values) if ordered is None else ordered
    distinct, position = np.unique(values, return_inverse=True)
    below, through = (np.searchsorted(ordered, distinct, side) for side in ("left", "right"))
    return ((below + through) / (2 * len(ordered)) - 0.5)[position] * np.sqrt(12)


@dataclass(frozen=True)
class Coding:
    """How a table's columns become numbers, kept so that other rows are coded alike.

    A category becomes indicators of its commonest levels. A gap becomes the median, and an indicator.
    `known` holds those levels, or a column's sorted values.
    """

    known: tuple[np.ndarray, ...]
    gappy: np.ndarray

    @classmethod
    def of(cls, features: Features) -> "Coding":
        known = [
            commonest_levels(values) if column.kind == "unordered" else np.sort(values[~np.isnan(values)])
            for column, values in zip(features.columns, features.values.T, strict=True)
        ]
        return cls(tuple(known), np.isnan(features.values).any(axis=0))

    def blocks(self, features: Features, *, ranks: bool) -> list[np.ndarray]:
        """Each column's values, without the indicator of its gaps. With `ranks`, numbers are ranked."""
        blocks = []
        for column, values, known in zip(features.columns, features.values.T, self.known, strict=True):
            if column.kind == "unordered":
                blocks.append((values[:, None] == known).astype(float))
                continue
            filled = np.where(np.isnan(values), np.median(known) if len(known) else 0.0, values)
            blocks.append((rank_scores(filled, known) if ranks and len(known) else filled)[:, None])
        return blocks

    def matrix(self, features: Features, *, ranks: bool) -> np.ndarray:
        return np.hstack([*self.blocks(features, ranks=ranks), np.isnan(features.values[:, self.gappy])])
