"""What each row of an estimate estimates, read afresh from the call that made it and from its labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.frames import as_labels, get_column
from gapsmooth.design.domains import read_mask
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.r.agreement import Agreement
from gapsmooth.r.columns import Parts
from gapsmooth.r.designs_out import REPEATED_CALIBRATION, describe_design, has_lonely_strata

# R makes one pass over the table for each row checked.
MOST_ROWS, MOST_CELLS, MOST_COVARIANCES = 200, 20_000_000, 20


class Targets:
    """`rows` are the positions checked: all, or an even spread of them."""

    def __init__(self, estimate: Estimate, agreement: Agreement, route: Any = None) -> None:
        origin = estimate.origin
        assert origin is not None
        route = origin.source._route(origin) if route is None else route
        self._call, self._route, self.scope = origin, route, route.scope(origin)
        self.estimand, self.options, self.design = origin.name, origin.options, route.design
        frame, self.item = self.design.frame, self.scope.item(origin.arguments[0])
        self.denominator = self.scope.item(origin.arguments[1]) if self.estimand == "ratio" else None
        self._inside = self.scope.rows & self.item.eligible & (self.denominator or self.item).eligible
        if self.options["where"] is not None:
            self._inside &= read_mask(frame, self.options["where"], self._inside)
        self.by = as_labels(self.options["by"])
        self.is_whole_sample = not self.by and np.array_equal(self._inside, self.design.in_sample)

        most = min(MOST_ROWS, max(MOST_CELLS // len(frame), 2))
        self.rows = np.unique(np.linspace(0, len(estimate) - 1, min(most, len(estimate))).round().astype(int))
        if len(self.rows) < len(estimate):
            agreement.note(f"{len(self.rows)} of the {len(estimate):,} rows were checked, evenly spread.")
        self.labels = estimate.index[self.rows]

    def repeated(self) -> Estimate:
        """The estimate, made again."""
        return next(self._route.answers(self._call)).estimate

    def __iter__(self) -> Iterator[tuple[np.ndarray, float | None]]:
        """Each row's domain, and its level's code, threshold or probability if it has one."""
        index, column = self.labels, self.item.column
        by_value = self.estimand in ("proportion", "cdf", "quantile") or column.is_categorical
        groups = [pd.factorize(get_column(self.design.frame, label)) for label in self.by]
        for k in range(len(index)):
            members = self._inside.copy()
            for level, (codes, labels) in enumerate(groups):
                members &= codes == labels.get_loc(index.get_level_values(level)[k])
            value: Any = index.get_level_values(-1)[k]
            if by_value:
                value = float(column.levels.index(value) if column.is_categorical else value)
            yield members, value if by_value else None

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
