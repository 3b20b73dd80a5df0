"""A sample design, with the analyses of its complete columns."""

from collections.abc import Hashable

import pandas as pd

from gapsmooth.design.sample_design import SampleDesign
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.routes import OneTable, Route
from gapsmooth.estimands.source import Source
from gapsmooth.estimands.variable import Estimands, given_items


class Design(SampleDesign, Source):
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

    @property
    def _frame(self) -> pd.DataFrame:
        return self.frame

    def _route(self, call: Origin, joint: bool = False) -> Route:
        return OneTable(self, given_items(call, self))

    def variable(self, y: Hashable) -> Estimands:
        """A complete column, with the same analyses as an imputed one: `design.variable("y").mean()`."""
        return Estimands(self, CompleteItem(self.frame, y, self.weights))
