"""A sample design, with the analyses of its complete columns."""

from collections.abc import Hashable
from typing import Any

from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.variable import Estimands


class Design(SampleDesign):
    """A table and the way its rows were sampled. Columns are named by label, and all are optional.

    Parameters
    ----------
    weights, probabilities
        Sampling weights, or inclusion probabilities. Without either, weights follow from `fpc`, or are 1.
    strata, clusters, fpc
        One column, or a list with one per stage. Clusters are nested in strata. `fpc` holds population
        sizes or sampling fractions; without it a stage counts as drawn with replacement.
    lonely_psu
        For a stratum with one PSU: "fail", "remove", "certainty", "adjust" or "average".
    poisson
        Rows were drawn independently, each with probability 1 / weight.
    joint_probabilities, joint_variance
        A matrix of π_ij with π_i on its diagonal; "horvitz-thompson" or "yates-grundy".
    replicate_weights, replicate_type, combined_weights, scale, rscales, rho, mse
        Labels, a frame or a matrix of replicate weights, and their constants: see `Replicates`.
    df
        Degrees of freedom, in place of PSUs less strata, or the rank of the replicates less 1.

    Attributes
    ----------
    frame, weights, df
        The weights are those after calibration; `base_weights` are those before.
    df_is_stated
        Whether `df` was given, and not counted.
    in_sample
        The rows with weight, in the full sample or a replicate.
    inclusion
        Each row's inclusion probability where the variance has a finite-population correction, else 0.
    strata_codes, psu_codes
        First-stage codes from 0, or None where not declared.
    labels, stages, probabilities, replicates, calibrations
        The columns declared, by argument, and the design as arrays.
    """

    def variable(self, y: Hashable) -> Estimands:
        """A complete column, with the same estimands as an imputed one."""
        return Estimands(self, CompleteItem(self.frame, y, self.weights))

    def total(self, y: Hashable, *, by: Any = None, where: Any = None, level: float = 0.95) -> Estimate:
        """Σ d y, or the count of each level of a categorical y."""
        return self.variable(y).total(by=by, where=where, level=level)

    def mean(self, y: Hashable, *, by: Any = None, where: Any = None, level: float = 0.95) -> Estimate:
        """Σ d y / Σ d, or the proportion of each level of a categorical y."""
        return self.variable(y).mean(by=by, where=where, level=level)

    def ratio(
        self,
        y: Hashable,
        denominator: Hashable | Estimands,
        *,
        by: Any = None,
        where: Any = None,
        level: float = 0.95,
    ) -> Estimate:
        """Σ d y / Σ d x, where x is a column or an imputed item."""
        return self.variable(y).ratio(denominator, by=by, where=where, level=level)

    def proportion(
        self, y: Hashable, category: Any = None, *, by: Any = None, where: Any = None, level: float = 0.95
    ) -> Estimate:
        """The share of every level of y, or of those in `category`, with logit intervals."""
        return self.variable(y).proportion(category, by=by, where=where, level=level)

    def cdf(self, y: Hashable, t: Any, *, by: Any = None, where: Any = None, level: float = 0.95) -> Estimate:
        """The share with y ≤ t, with logit intervals."""
        return self.variable(y).cdf(t, by=by, where=where, level=level)

    def quantile(
        self,
        y: Hashable,
        q: Any = 0.5,
        *,
        by: Any = None,
        where: Any = None,
        level: float = 0.95,
        interval: str = "woodruff",
    ) -> Estimate:
        """The smallest value v with F(v) ≥ q, with Woodruff's interval."""
        return self.variable(y).quantile(q, by=by, where=where, level=level, interval=interval)
