"""What each row of an estimate estimates, read afresh from the call that made it and from its labels."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.frames import as_labels, get_column
from gapsmooth.design.domains import read_mask
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.items import Item
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.routes import OneTable
from gapsmooth.r.agreement import Agreement
from gapsmooth.r.columns import Parts
from gapsmooth.r.designs_out import REPEATED_CALIBRATION, describe_design, has_lonely_strata

# R makes one pass over the table for each row checked.
MOST_ROWS, MOST_CELLS, MOST_COVARIANCES = 200, 20_000_000, 20
# A standard error below this share of its estimate is compared on that scale, where rounding ends.
LEAST_SE = 1e-4


class Targets:
    """`rows` are the positions checked: all, or an even spread of them.

    By default the call is the estimate's own, and the table is the one that answered it.
    """

    def __init__(
        self,
        estimate: Estimate,
        agreement: Agreement,
        call: Origin | None = None,
        table: OneTable | None = None,
    ) -> None:
        call = call or estimate.origin
        assert call is not None
        self.call, self._table = call, table or call.source._route(call)
        self.scope = self._table.scope(call)
        self.estimand, self.options, self.design = call.name, call.options, self.scope.design
        frame = self.design.frame
        self.inside = self.scope.rows
        for item in self.items:
            self.inside = self.inside & item.eligible
        if self.options["where"] is not None:
            self.inside = self.inside & read_mask(frame, self.options["where"], self.inside)
        self.by = as_labels(self.options["by"])
        self.is_whole_sample = not self.by and np.array_equal(self.inside, self.design.in_sample)

        most = min(MOST_ROWS, max(MOST_CELLS // len(frame), 2))
        self.rows = np.unique(np.linspace(0, len(estimate) - 1, min(most, len(estimate))).round().astype(int))
        if len(self.rows) < len(estimate):
            agreement.note(f"{len(self.rows)} of the {len(estimate):,} rows were checked, evenly spread.")
        self.index, self.labels = estimate.index, estimate.index[self.rows]

    @cached_property
    def items(self) -> list[Item]:
        return [] if self.estimand == "glm" else [self.scope.item(label) for label in self.call.arguments]

    @property
    def item(self) -> Item:
        return self.items[0]

    @property
    def denominator(self) -> Item | None:
        return self.items[1] if self.estimand == "ratio" else None

    @cached_property
    def intended(self) -> Estimate:
        """The estimate made again, which nobody has altered: it shows what is withheld on purpose."""
        return next(self._table.answers(self.call)).estimate

    @property
    def scale(self) -> np.ndarray:
        """What a difference in each row checked is measured against."""
        return np.fmax(self.intended.se, LEAST_SE * np.abs(self.intended.estimate))[self.rows]

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, pd.Index]]:
        return [pd.factorize(get_column(self.design.frame, label)) for label in self.by]

    def members(self, row: int) -> np.ndarray:
        """The domain of the estimate's row at this position."""
        members = self.inside.copy()
        for level, (codes, labels) in enumerate(self._groups):
            members &= codes == labels.get_loc(self.index.get_level_values(level)[row])
        return members

    def value(self, row: int, item: Item | None = None, level: int = -1) -> float | None:
        """Its level's code, its threshold or its probability, if it has one."""
        column = (item or self.item).column
        if self.estimand not in ("proportion", "cdf", "quantile", "table") and not column.is_categorical:
            return None
        label: Any = self.index.get_level_values(level)[row]
        return float(column.levels.index(label) if column.is_categorical else label)

    def outcome(self, row: int) -> np.ndarray:
        """The variable whose total, mean or quantile it is."""
        if self.estimand == "table":
            a, b = (
                item.observed == self.value(row, item, level) for level, item in enumerate(self.items, -2)
            )
            return 1.0 * (a & b)
        y, value = self.item.observed, self.value(row)
        if value is None or self.estimand == "quantile":
            return y
        return 1.0 * (y <= value if self.estimand == "cdf" else y == value)

    def __iter__(self) -> Iterator[tuple[np.ndarray, float | None]]:
        return ((self.members(row), self.value(row)) for row in self.rows)

    def design_parts(self, agreement: Agreement) -> Parts:
        """The design for R, with the options under which survey defines the variance as we do."""
        design, parts = self.design, describe_design(self.design)
        lonely = has_lonely_strata(design) and design.lonely_psu in ("adjust", "average")
        if design.replicates is not None:
            agreement.note("R was given the replicate weights and their constants, and did not make its own.")
        elif len(design.calibrations) > 1:
            agreement.note(f"{REPEATED_CALIBRATION} R was asked for gapsmooth's order.")
        elif lonely and not self.is_whole_sample:
            agreement.note(
                "R kept the rows outside each domain, with zeros. Its subset() gives another variance."
            )
        return parts | {
            "keep_rows": lonely or (design.probabilities is not None and design.replicates is None)
        }
