"""The result of imputing: estimates, weights, a completed file and diagnostics."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import as_labels
from gapsmooth.design.domains import Domains
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.estimands.source import Source
from gapsmooth.estimands.variable import Estimands
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.report.summary import Summary
from gapsmooth.survey.completing import completed_frame
from gapsmooth.survey.describing import plot_fit, summarise
from gapsmooth.survey.diagnostics import Diagnostics, diagnose
from gapsmooth.survey.item import ImputedItem

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHIFTS = (-1, -0.5, -0.25, 0, 0.25, 0.5, 1)


class Siblings(Source):
    """What a fit needs of the items that were imputed with it."""

    design: Design

    @property
    @abstractmethod
    def imputations(self) -> Imputations: ...

    @abstractmethod
    def is_tied(self, label: Hashable) -> bool: ...

    @abstractmethod
    def completed(self, draws: bool | None = None) -> pd.DataFrame: ...


class ImputedFit(Estimands):
    """An imputed item. Its estimands are those of a complete variable, with the imputation counted."""

    design: Design
    item: ImputedItem
    # The warnings given while the table was read and the item imputed.
    cautions: Sequence[str] = ()

    def __init__(self, design: Design, item: ImputedItem, siblings: Siblings) -> None:
        super().__init__(design, item, siblings)
        self._siblings = siblings

    @property
    def imputations(self) -> Imputations:
        """The joint imputations of the call's items, which serve analyses that join columns with gaps."""
        return self._siblings.imputations

    @property
    def predictors(self) -> list[Hashable]:
        return self.item.sample.predictors

    @property
    def left_out(self) -> dict[Hashable, str]:
        """Columns not used as predictors, and why."""
        return dict(self.item.sample.left_out)

    @property
    def learner_(self) -> Any:
        """The fitted smoother. With over two categories, a list: one for each score of the levels."""
        return self.item.fitted_learner()

    @property
    def respondent_weights(self) -> pd.Series:
        """Weights on the respondents whose product with y is the estimated total."""
        item, sample = self.item, self.item.sample
        design_weight, y = sample.weight[sample.donors], sample.answers
        final = design_weight * item.factor
        if not item.is_linear and np.ptp(y):
            # So the weights are calibrated to the total.
            centred = y - np.average(y, weights=design_weight)
            total = item.totals(Domains(item.eligible - 1, 1)).estimate[0]
            final += design_weight * centred * (total - final @ y) / (design_weight @ centred**2)
        weights = np.zeros(len(sample.y))
        weights[sample.donors] = final
        index = self.design.frame.index[item.eligible]
        return pd.Series(weights, index=index, name="respondent_weight")[~sample.missing]

    @property
    def response_probabilities(self) -> pd.Series:
        """For the eligible rows of positive weight."""
        index = self.design.frame.index[self.item.eligible]
        return pd.Series(self.item.probability, index=index, name="probability")[self.item.sample.sampled]

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.item)

    def completed(self, draws: bool = False) -> pd.DataFrame:
        """The design's table with the item filled in, and a column `<item>_imputed` that marks where.

        Imputed means keep totals but understate spread; an item whose commonest answer is zero keeps its
        zeros. `draws=True` fills in respondents' values, balanced to agree with the fit's totals, shares
        and quartiles. Categories and two-valued items are always drawn.
        An item that a rule ties to other columns is drawn, and filled in together with them.
        """
        if self._siblings.is_tied(self.item.label):
            return self._siblings.completed(draws)
        return completed_frame(self.design.frame, [self.item], draws)

    def sensitivity(
        self,
        shifts: Any = None,
        *,
        estimand: str = "mean",
        by: Any = None,
        where: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The "mean" or "total" if nonrespondents differ by each shift from respondents like them.

        Shifts are in the item's units, and stop at its bounds. By default they run from -1 to 1 held-out
        residual standard deviations. For two categories, y is the indicator of the second.
        """
        item = self.item
        if item.sample.has_many_levels or len(item.column.levels) > 2:
            raise DataError(
                f"Column {item.label!r} has over two categories. Impute an indicator of one of them."
            )
        one_of("estimand", estimand, ("mean", "total"))
        if shifts is None:
            spread = np.std(item.sample.answers - item.predicted[item.sample.donors, 0])
            shifts = np.array(SHIFTS) * float(f"{spread:.2g}")
        shifts = (
            pd.to_numeric(pd.Series(as_labels(shifts), dtype=object), errors="coerce").astype(float).unique()
        )
        if not len(shifts) or not np.isfinite(shifts).all():
            raise DataError("shifts must be one or more finite numbers.")
        shifted = (getattr(Estimands(self.design, item.shifted(shift)), estimand) for shift in shifts)
        tables = [estimate(by=by, where=where, level=level).to_frame() for estimate in shifted]
        table = pd.concat(tables, keys=shifts, names=["shift"])
        return table.droplevel(1) if by is None else table

    def summary(self) -> Summary:
        """Response, predictors, held-out fit, our standard error beside the naive one, and cautions."""
        summary = summarise(self.design, self.item, self.diagnostics, self.mean())
        return replace(summary, cautions=[*self.cautions, *summary.cautions])

    def plot(self) -> "Figure":
        """Observed against imputed values, overlap, held-out fit and the concentration of weights."""
        return plot_fit(self.item, self.diagnostics)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
