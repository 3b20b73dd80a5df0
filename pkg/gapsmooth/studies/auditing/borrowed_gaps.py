"""Further gaps in a table, made as its real ones fall: each row borrows those of a row like it."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import gapsmooth as gs
from gapsmooth.data.roles import assign_roles
from gapsmooth.estimands.design import Design

# A column this nearly complete is more use for telling which rows are alike than for losing a few values.
FEW_GAPS = 0.05
# Rows whose chances of a gap differ by less are alike. Otherwise a row would always borrow from one other.
ALIKE = 0.02


class BorrowedGaps:
    """Rows are alike if a forest gives them the same chances of a gap in `columns`.

    The forest sees only columns that lose no value, so the new gaps are missing at random. A whole pattern
    is borrowed, which keeps columns missing together, and a whole cluster borrows from one other.
    """

    def __init__(self, design: Design, columns: list[Hashable], random_state: int) -> None:
        self._frame, self._clusters = design.frame, design.psu_codes
        shares = self._frame.isna().mean()
        others = [label for label in self._frame if label not in (*columns, *design.design_columns)]
        self._losing = columns + [label for label in others if shares[label] > FEW_GAPS]
        self._gaps = self._frame[self._losing].isna().to_numpy()
        steady = assign_roles(self._frame, [label for label in others if label not in self._losing]).used
        known = self._frame[steady].assign(**{"(weight)": design.weights})
        if design.strata_codes is not None:
            known["(stratum)"] = design.strata_codes
        # Small leaves would give noisy chances, and so gaps that fall more evenly than the real ones.
        forest = gs.Forest(min_samples_leaf=math.isqrt(len(known)), random_state=random_state)
        self._chances = np.column_stack(
            [forest.fit(known, 1.0 * self._gaps[:, j]).held_out_predictions() for j in range(len(columns))]
        )

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """The table, with its own gaps and the borrowed ones."""
        lenders, borrowers = (self._chances + rng.normal(0, ALIKE, self._chances.shape) for _ in range(2))
        if self._clusters is not None:
            order = rng.permutation(self._clusters.max() + 1)
            partner = np.roll(order, 1)[np.argsort(order)]
            # Further apart than any two rows' chances can be.
            apart = 2.0 * self._chances.shape[1]
            lenders = np.column_stack([lenders, apart * self._clusters])
            borrowers = np.column_stack([borrowers, apart * partner[self._clusters]])
        nearest, second = KDTree(lenders).query(borrowers, 2)[1].T
        borrowed = self._gaps[np.where(nearest == np.arange(len(nearest)), second, nearest)]
        frame = self._frame.copy()
        for label, rows in zip(self._losing, borrowed.T, strict=True):
            frame[label] = frame[label].mask(rows)
        return frame
