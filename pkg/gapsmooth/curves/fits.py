"""What the fits to all the completed samples give: a curve's values, before they are pooled."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from gapsmooth.curves.averaging import Averages
from gapsmooth.curves.freedom import Units
from gapsmooth.curves.sample import Completions
from gapsmooth.curves.tuning import Tuning
from gapsmooth.data.features import Features
from gapsmooth.models.families import Family


class Values(NamedTuple):
    """A curve at k points, on the link scale of its fits.

    Attributes
    ----------
    estimates
        Completed samples by points.
    variance, allowance
        The mean sampling variance, and the expected square of a bias of unknown sign. Both are matrices, or
        both their diagonals.
    bias
        A bias that was estimated.
    supported
        Whether most of the fits find data to go on.
    centre
        A direct estimate, such as EM's, to report in place of the mean of `estimates`.
    df, units
        The degrees of freedom of `variance` at each point, and what gives those of a contrast.
    """

    estimates: np.ndarray
    variance: np.ndarray
    allowance: np.ndarray
    bias: np.ndarray
    supported: np.ndarray
    centre: np.ndarray | None = None
    df: np.ndarray | float = np.inf
    units: Units | None = None

    @property
    def middle(self) -> np.ndarray:
        if self.centre is not None:
            return self.centre
        return self.estimates[0] + (self.estimates - self.estimates[0]).mean(axis=0)


class Residuals(NamedTuple):
    """Each row's step on the link scale from the first fit toward its outcome, and that step's precision."""

    steps: np.ndarray
    precision: np.ndarray


# Runs EM, given its M step and the curve at the start. The step takes weights, and gives the new curve.
Iterate = Callable[[Callable[[np.ndarray], np.ndarray], np.ndarray], None]


class Fits(Protocol):
    """One learner, fitted to every completed sample."""

    @property
    def completions(self) -> Completions: ...

    @property
    def family(self) -> Family:
        """That of the fits. A smoother without a link estimates the mean itself, whatever the outcome."""

    @property
    def df(self) -> float:
        """The residual degrees of freedom."""

    @property
    def slope_step(self) -> float:
        """The share of a covariate's range over which to measure a slope."""

    @property
    def tuning(self) -> Tuning | None:
        """The regression model, if the fits are one."""

    def at(self, queries: Features, joint: bool) -> Values: ...

    def averaged(self, averages: Averages) -> Values: ...

    def adjusted(self, averages: Averages, typical: Features, more: np.ndarray | None = None) -> Values:
        """Values whose differences along the column are its effect, other things equal; then `more` rows.

        A model averages that effect over the sample, on the link scale. Other fits take it at `typical` rows.
        """

    def with_pair(self, pair: tuple[int, int]) -> "Fits":
        """Fits in which the effect of each of these two columns may differ freely with the other."""

    def residuals(self) -> Residuals: ...
