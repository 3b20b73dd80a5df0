"""From the fits to tables of figures with intervals."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gapsmooth.curves.bands import multipliers
from gapsmooth.curves.fits import Fits, Values
from gapsmooth.curves.pooled import Pooled, pooled
from gapsmooth.curves.scales import Scale, contrast_scale, level_scale
from gapsmooth.curves.support import Support
from gapsmooth.curves.sweeps import Sweep
from gapsmooth.data.features import Features
from gapsmooth.data.limits import check_limit
from gapsmooth.estimands.intervals import check_level
from gapsmooth.models.families import Family


@dataclass(frozen=True)
class Estimator:
    """`family` is that of the outcome. Unless intervals are `offered`, only the estimates are given."""

    fits: Fits
    family: Family
    complete_df: float
    support: Support
    offered: bool
    _by_pair: dict[tuple[int, int], "Estimator"] = field(default_factory=dict, init=False)

    def for_subgroups(self, sweep: Sweep) -> "Estimator":
        """The estimator whose fits let the sweep's covariate act differently in each of its subgroups."""
        if (pair := sweep.pair) is None:
            return self
        if pair not in self._by_pair:
            self._by_pair[pair] = replace(self, fits=self.fits.with_pair(pair))
        return self._by_pair[pair]

    def at(self, queries: Features, joint: bool) -> Values:
        if joint:
            check_limit("grid points", len(queries), "This band or comparison", "Ask for fewer points.")
        values = self.fits.at(queries, joint)
        return values._replace(supported=values.supported & self.support(queries.values))

    def along(self, sweep: Sweep, grid: np.ndarray, average: bool, joint: bool) -> Values:
        """The curve at each value of the grid in each subgroup: at a typical row, or averaged over all."""
        queries = sweep.queries(grid)
        if not average:
            return self.at(queries, joint)
        check_limit("grid points", len(queries), "This average", "Ask for fewer points.")
        return self.fits.averaged(sweep.averages(grid))._replace(supported=self.supports(sweep, grid, True))

    def supports(self, sweep: Sweep, grid: np.ndarray, average: bool) -> np.ndarray:
        queries = sweep.queries(grid).values
        return self.support.on_columns(queries, sweep.columns) if average else self.support(queries)

    def scale(self, name: str | None, compares: bool) -> Scale:
        name = name or ("ratio" if compares and self.family.name == "cox" else "response")
        return (contrast_scale if compares else level_scale)(name, self.fits.family, self.family)

    def pooled(self, values: Values, scale: Scale, contrasts: np.ndarray | None = None) -> Pooled:
        return pooled(values, self.complete_df, scale, contrasts)

    def table(
        self, values: Values, scale: Scale, contrasts: np.ndarray | None, level: float, simultaneous: bool
    ) -> pd.DataFrame:
        """Limits are set on the scale where errors are about normal, and carried back with the estimate."""
        check_level(level)
        (combined, df), supported = self.pooled(values, scale, contrasts), values.supported
        if contrasts is not None:
            supported = np.abs(contrasts) @ ~supported == 0
        half = combined.se * multipliers(df, level, combined.total if simultaneous else None)
        estimate, slope = scale.back(combined.estimate)
        limits = np.sort([scale.back(combined.estimate + sign * half)[0] for sign in (-1, 1)], axis=0)
        with np.errstate(over="ignore"):
            figures = self.if_offered([combined.se * np.abs(slope), *limits, df, combined.fmi])
        columns = dict(zip(["se", "lower", "upper", "df", "fmi"], figures, strict=True))
        return pd.DataFrame({"estimate": estimate, **columns, "supported": supported})

    def if_offered(self, figures: np.ndarray | list) -> np.ndarray:
        return np.asarray(figures) if self.offered else np.full(np.shape(figures), np.nan)
