"""An item that only the joint imputations can estimate."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from gapsmooth.estimands.variable import Variable
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.report.summary import Summary
from gapsmooth.survey.fit import Siblings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class JointFit(Variable):
    """An item that is derived from others, has a filter with gaps, or lies below a detection limit.

    It has the analyses of an `ImputedFit`, all of them pooled over the joint imputations.
    """

    cautions: Sequence[str] = ()

    def __init__(self, fits: Siblings, label: Hashable) -> None:
        super().__init__(fits, label)
        self.design, self._fits = fits.design, fits

    @property
    def imputations(self) -> Imputations:
        return self._fits.imputations

    def completed(self, draws: bool = True) -> pd.DataFrame:
        """The table with this item, and all others of the call, drawn and flagged."""
        return self._fits.completed(draws)

    def summary(self) -> Summary:
        """The count of imputed values, and the mean."""
        imputations = self.imputations
        cells = imputations.cells.get(self._label)
        facts = {
            "Imputed": f"{0 if cells is None else len(cells.rows):,} of {len(self._frame):,} rows",
            "Method": f"{imputations.m} joint imputations, under the rules of the table",
        }
        return Summary(f"Imputation of {self._label}", facts, [self.mean()], self.cautions)

    def plot(self) -> "Figure":
        """The distribution of the imputed values against that of the observed ones."""
        return self.imputations.plot([self._label])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
