"""How a sample was drawn."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of, positive_number
from gapsmooth.data.frames import as_frame, carrying, name_rows
from gapsmooth.data.totals import refuse_totals
from gapsmooth.design.calibration import (
    METHODS,
    Calibration,
    calibrated_replicates,
    calibrated_terms,
    calibrated_weights,
    read_bounds,
)
from gapsmooth.design.covariance import Covariance, Term, read_scores
from gapsmooth.design.domains import Domains
from gapsmooth.design.margins import Margins, read_margins
from gapsmooth.design.matrices import Matrix, scale_rows
from gapsmooth.design.probabilities import JOINT_FORMS, Probabilities, read_joint
from gapsmooth.design.reading import (
    read_base_weights,
    read_poisson,
    read_stages,
    refuse_together,
    stage_labels,
)
from gapsmooth.design.replicates import Replicates, read_replicate_weights, supplied_replicates
from gapsmooth.design.resampling import make_replicates, most_df
from gapsmooth.design.stages import LONELY_RULES, stage_inclusion, stage_terms
from gapsmooth.design.support import Support, Units
from gapsmooth.errors import DataError, collect_cautions


class SampleDesign:
    """Weights, and the variance of a total. `Design` adds the analyses, and lists the arguments."""

    def __init__(
        self,
        frame: Any,
        weights: Hashable = None,
        strata: Any = None,
        clusters: Any = None,
        fpc: Any = None,
        *,
        lonely_psu: str = "fail",
        probabilities: Hashable = None,
        poisson: bool = False,
        joint_probabilities: Any = None,
        joint_variance: str = "horvitz-thompson",
        replicate_weights: Any = None,
        replicate_type: str | None = None,
        combined_weights: bool = True,
        scale: float | None = None,
        rscales: Any = None,
        rho: float | None = None,
        mse: bool | None = None,
        df: float | None = None,
    ) -> None:
        self.frame = _snapshot(as_frame(frame))
        refuse_totals(self.frame)
        self.lonely_psu = one_of("lonely_psu", lonely_psu, LONELY_RULES, any_case=True)
        strata, clusters, fpc = (stage_labels(labels) for labels in (strata, clusters, fpc))
        self.labels: dict[str, list[Hashable]] = {
            "weights": [] if weights is None else [weights],
            "probabilities": [] if probabilities is None else [probabilities],
            "strata": strata,
            "clusters": clusters,
            "fpc": fpc,
            "replicate_weights": [],
        }
        refuse_together(
            fpc=bool(fpc),
            poisson=poisson,
            joint_probabilities=joint_probabilities is not None,
            replicate_weights=replicate_weights is not None,
        )
        refuse_together(weights=weights is not None, probabilities=probabilities is not None)
        refuse_together(poisson=poisson, clusters=bool(clusters))
        by_stages = not poisson and joint_probabilities is None and replicate_weights is None
        self.stages = read_stages(
            self.frame, strata, clusters, fpc, self.lonely_psu if by_stages else "remove"
        )
        self.strata_codes = self.stages[0].strata if strata and strata[0] is not None else None
        self.psu_codes = self.stages[0].units if clusters and clusters[0] is not None else None

        self.probabilities: Probabilities | None = None
        if joint_probabilities is not None:
            form = one_of("joint_variance", joint_variance, JOINT_FORMS, any_case=True)
            self.probabilities = read_joint(joint_probabilities, len(self.frame), form)
        self.weights = self.base_weights = read_base_weights(
            self.frame, self.labels, self.stages, self.probabilities
        )
        self.in_sample = self.weights > 0
        if poisson:
            self.probabilities = read_poisson(self.frame, self.labels, self.weights)
        self.calibrations: tuple[Calibration, ...] = ()
        self.replicates: Replicates | None = None
        if replicate_weights is not None:
            matrix, self.labels["replicate_weights"] = read_replicate_weights(self.frame, replicate_weights)
            self.replicates = supplied_replicates(
                matrix,
                self.weights,
                replicate_type,
                combined=combined_weights,
                scale=scale,
                rscales=rscales,
                rho=rho,
                mse=mse,
            )
            self.in_sample = self.in_sample | self.replicates.weights.any(axis=1)
        elif any(value is not None for value in (replicate_type, scale, rscales, rho, mse)):
            raise DataError(
                "replicate_type, scale, rscales, rho and mse need replicate_weights=. "
                "To make replicates, use as_replicates()."
            )
        self.df_is_stated = df is not None
        self._count_units(df if df is None or df == np.inf else positive_number("df", df))

    def _count_units(self, stated_df: float | None) -> None:
        """Set `inclusion`, `df`, and the units from which a domain's degrees of freedom are counted."""
        first = self.stages[0]
        self._units = Units.of(first.units, first.unit_stratum, self.in_sample)
        self.df: float = self._units.df
        self._most_df = np.inf
        if self.probabilities is not None:
            self.inclusion = self.probabilities.first
            drawn = np.where(self.inclusion < 1, first.units, -1)
            self._units = Units.of(drawn, first.unit_stratum, self.in_sample)
        elif self.replicates is not None:
            self.inclusion = self.replicates.uncounted(self.weights)
            self.df = self._most_df = stated_df or max(self.replicates.rank() - 1, 1)
            if self.psu_codes is None:
                codes = self.replicates.alike_rows(self.weights)
                self._units = Units.of(codes, np.zeros(codes.max() + 1, dtype=np.intp), self.in_sample)
        else:
            self.inclusion = stage_inclusion(self.stages)
            if not first.share.all():
                self._units = Units.of_stages(self.stages, self.in_sample)
        if stated_df is not None:
            self.df = self._most_df = stated_df

    @cached_property
    def psus_shown(self) -> np.ndarray | None:
        """Each row's PSU: as declared, or as far as replicate weights show it."""
        if self.psu_codes is None and self.replicates is not None:
            return self.replicates.alike_rows(self.weights)
        return self.psu_codes

    @property
    def group_codes(self) -> np.ndarray | None:
        """Each row's PSU or, without clusters, its stratum."""
        return self.strata_codes if self.psu_codes is None else self.psu_codes

    @property
    def design_columns(self) -> list[Hashable]:
        """The columns that declare the design, replicate weights included. Calibration variables are not."""
        return list(
            dict.fromkeys(label for labels in self.labels.values() for label in labels if label is not None)
        )

    @property
    def weights_expand(self) -> bool:
        """Whether the weights can be inverse probabilities, and so add up to the population's size."""
        weights = self.base_weights[self.base_weights > 0]
        return bool(self.calibrations) or bool(weights.min() > 1 - 1e-9 and weights.max() > 1)

    def support(self, domains: Domains, observed: np.ndarray | None = None, strict: bool = False) -> Support:
        """The degrees of freedom of each domain."""
        found = self._units.support(domains, self.weights, observed, strict)
        if self.df_is_stated and domains.count == 1 and np.array_equal(domains.codes >= 0, self.in_sample):
            return replace(found, df=np.array([self.df]))
        return replace(found, df=np.minimum(found.df, self._most_df))

    def df_of_tails(self, scores: Matrix) -> np.ndarray:
        """Degrees of freedom for the variance of each Σ d scores, few where a few units decide it."""
        return self._units.df_of_tails(scale_rows(scores, self.weights))

    def covariance(self, scores: Any) -> np.ndarray:
        """The k by k design covariance of Σ d scores, for dense or sparse scores of n rows by k."""
        return self.factored_covariance(scores).matrix()

    def factored_covariance(self, scores: Any) -> Covariance:
        """The same, as factors: `.diagonal()` is cheap however large k is."""
        scores = read_scores(scores, len(self.frame))
        if self.replicates is not None:
            terms = [self.replicates.term(self.replicates.shifts(scores, self.weights))]
        elif self.calibrations:
            terms = calibrated_terms(self.calibrations, scores, self._terms)
        else:
            terms = self._terms(scale_rows(scores, self.weights))
        return Covariance(scores.shape[1], tuple(terms))

    def _terms(self, weighted: Matrix) -> list[Term]:
        return (
            stage_terms(self.stages, weighted)
            if self.probabilities is None
            else self.probabilities.terms(weighted)
        )

    def with_frame(self, frame: Any) -> Self:
        """The same design on a table with the same rows in the same order, such as a completed copy."""
        frame = as_frame(frame)
        if not frame.index.equals(self.frame.index):
            raise DataError("The table must have the design's rows: the same index, in the same order.")
        design = copy.copy(self)
        design.frame = _snapshot(frame)
        return design

    def as_replicates(
        self,
        method: str = "jackknife",
        *,
        replicates: int | None = None,
        rho: float | None = None,
        mse: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> Self:
        """The design with replicate weights: "jackknife", "bootstrap", "BRR" or "Fay".

        `replicates` is the size of a bootstrap (500), and `rho` is Fay's coefficient (0.5). Any calibration
        is repeated in each replicate. The work is bound by memory, and uses one core whatever `n_jobs` is.
        """
        if self.replicates is not None:
            raise DataError("The design already has replicate weights.")
        design = copy.copy(self)
        design.weights, design.calibrations = self.base_weights, ()
        with collect_cautions(self.frame) as cautions:
            made, design.inclusion = make_replicates(
                self.stages,
                self.probabilities,
                self.base_weights,
                method,
                count=replicates,
                rho=rho,
                mse=bool(mse),
                random_state=random_state,
            )
        design.frame = carrying(self.frame, cautions)
        design.replicates = made
        design._most_df = min(self._most_df, most_df(made))
        design.df = min(self.df, design._most_df)
        for step in self.calibrations:
            design = design.calibrate_to(step.margins, step.method, step.bounds)
        return design

    def calibrate(
        self,
        totals: Any = None,
        *,
        method: str = "raking",
        population: float | None = None,
        bounds: Any = None,
    ) -> Self:
        """The design with weights that reproduce known totals, and variances that reflect it.

        `totals` maps a column to its levels' counts, a tuple of columns to their cells' counts, or a numeric
        column to its total. A Series of counts, or a list of them, names its columns by its index.
        `population` is the population size, where no counts give it. `method` is "raking", "linear" or
        "poststratify"; for one set of counts all three agree. `bounds` limits the factor on each weight.
        """
        margins = read_margins(self.frame, self.in_sample, totals, population)
        return self.calibrate_to(
            margins, one_of("method", method, METHODS, any_case=True), read_bounds(bounds)
        )

    def calibrate_to(
        self, margins: Margins, method: str, bounds: tuple[float, float] = (-np.inf, np.inf)
    ) -> Self:
        """`calibrate`, given the calibration variables as a matrix."""
        design = copy.copy(self)
        design.weights = calibrated_weights(self.weights, margins, method, bounds)
        if (negative := design.weights < 0).any():
            raise DataError(
                f"Calibration makes the weight negative in {name_rows(self.frame.iloc[:, 0], negative)}. "
                "Use method='raking', or bounds= with a lower bound of 0 or more."
            )
        design.calibrations = (
            *self.calibrations,
            Calibration(margins, method, bounds, self.weights, design.weights),
        )
        if self.replicates is not None:
            design.replicates = calibrated_replicates(self.replicates, margins, method, bounds)
        return design

    def __repr__(self) -> str:
        first, parts = self.stages[0], [f"{len(self.frame):,} rows"]
        if self.strata_codes is not None:
            parts.append(f"{len(first.sampled):,} strata")
        if self.psu_codes is not None:
            parts.append(f"{len(first.unit_stratum):,} PSUs")
        if len(self.stages) > 1:
            parts.append(f"{len(self.stages)} stages")
        if self.labels["fpc"]:
            parts.append("fpc")
        if self.probabilities is not None:
            parts.append("Poisson" if self.probabilities.joint is None else "joint probabilities")
        if self.replicates is not None:
            parts.append(f"{len(self.replicates.rscales):,} {self.replicates.type} replicates")
        if self.calibrations:
            parts.append("calibrated")
        return f"Design({', '.join(parts)}, df={self.df:g})"


def _snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """A table that later edits to the caller's do not reach. From pandas 3, a write makes the copy."""
    return frame.copy(deep=int(pd.__version__.split(".")[0]) < 3)
