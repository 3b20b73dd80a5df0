"""A fitted curve: predictions, effects, tests and plots."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gapsmooth.curves import describing, effects, grids
from gapsmooth.curves.estimator import Estimator
from gapsmooth.curves.significance import effect_test
from gapsmooth.curves.survival import SURVIVAL_SCALE, log_cumulative_hazards
from gapsmooth.curves.sweeps import Sweep
from gapsmooth.data.columns import Column
from gapsmooth.data.features import Features
from gapsmooth.data.frames import as_frame, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError, caution
from gapsmooth.estimands.origin import Origin
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Curve:
    """An estimate of r(x) = E[y | x], or of a rate or a relative hazard, made by `regress`.

    Tables have the columns `estimate`, `se`, `lower`, `upper`, `df`, `fmi` (the fraction of missing
    information) and `supported`, which is false where the curve is extrapolated. Limits of chances, rates
    and ratios are set on the link or log scale, so they are not symmetric about the estimate.

    The methods share these arguments.

    - `scale`: "response" is the outcome's own, and "link" is log odds or logarithms. A comparison may also
      be a "ratio" (of odds, rates or hazards, as the family has it) or a "risk_ratio" (of means). A
      comparison is by default a difference of means, and for survival a hazard ratio.
    - `simultaneous`: whether the limits hold at all the rows of the table at once.
    - `at`: values for other covariates. Those not named stay at their medians or commonest levels.
    - `average`: whether to average over the sample's own values of the other covariates instead.
    - `by`: a covariate whose levels, or quartiles, make subgroups; or `{covariate: values}`. The model is
      then fitted again with that interaction left free. `versus` names a subgroup to compare the others with.

    Attributes
    ----------
    y, x
        The outcome, and the labels of the covariates.
    family
        The name of the outcome's family; "cox" for survival.
    interactions
        The pairs and triples of covariates that the model fitted; None for a learner with no such terms.
    n_rows, m
        The rows fitted, and the number of completed samples.
    imputations
        The `Imputations` behind the curve, or None.
    notes, cautions
        What was left out or assumed; and the part of that which casts doubt on the curve.
    """

    origin: Origin | None = None

    def __init__(
        self,
        estimator: Estimator,
        observed: Features,
        facts: Mapping[str, str],
        notes: Sequence[str],
        cautions: Sequence[str],
        imputations: Imputations | None = None,
        no_interval: str | None = None,
    ) -> None:
        """`observed` holds the covariates, with their gaps, of the rows fitted."""
        self._estimator, self._observed, self._no_interval = estimator, observed, no_interval
        fits = estimator.fits
        self.y, self.x, self.family = (
            fits.completions.sample.response.y,
            observed.names,
            estimator.family.name,
        )
        self.n_rows, self.m = len(observed), fits.completions.m
        self.interactions: list[tuple[Hashable, ...]] | None = None
        if fits.tuning is not None:
            joint = fits.tuning.model.basis.interactions
            self.interactions = [tuple(self.x[position] for position in own) for own in joint]
        self._facts, self.imputations = facts, imputations
        self.cautions = [*cautions, *filter(None, [no_interval])]
        self.notes = [*notes, *self.cautions]

    def predict(
        self, new: Any, level: float = 0.95, simultaneous: bool = False, *, scale: str = "response"
    ) -> pd.DataFrame:
        """The curve at the rows of a frame.

        With an exposure it is the rate for one unit. For survival it is the hazard relative to that of the
        average row, whose log hazard is the mean over the sample.

        Returns
        -------
        pandas.DataFrame
            A row for each row of `new`.

        Examples
        --------
        >>> curve.predict(pd.DataFrame({"age": [40, 60], "sex": "f"}))  # doctest: +SKIP
        """
        frame, estimator = as_frame(new), self._ready()
        values = estimator.at(self._queries(frame), simultaneous)
        return estimator.table(values, estimator.scale(scale, False), None, level, simultaneous).set_axis(
            frame.index
        )

    def contrast(
        self,
        new: Any,
        baseline: Any,
        level: float = 0.95,
        simultaneous: bool = False,
        *,
        scale: str | None = None,
    ) -> pd.DataFrame:
        """The curve at each row of `new`, against that at the matching row of `baseline` or at its only row.

        Returns
        -------
        pandas.DataFrame
            A difference or a ratio for each row of `new`.

        Examples
        --------
        >>> curve.contrast(people.assign(dose=2), people.assign(dose=1), scale="ratio")  # doctest: +SKIP
        """
        frame, other, estimator = as_frame(new), as_frame(baseline), self._ready()
        if len(other) not in (1, len(frame)):
            raise DataError(f"baseline has {len(other):,} rows. Give one, or the {len(frame):,} of new.")
        remedy = "Ask for fewer, or for effect(..., average=True)."
        check_limit("grid points", len(frame) + len(other), "This contrast", remedy)
        first, second = self._queries(frame), self._queries(other)
        values = estimator.at(replace(first, values=np.vstack([first.values, second.values])), True)
        matching = np.eye(len(other))[np.arange(len(frame)) % len(other)]
        differences = np.hstack([np.eye(len(frame)), -matching])
        table = estimator.table(values, estimator.scale(scale, True), differences, level, simultaneous)
        return table.set_axis(frame.index)

    def covariance(self, new: Any, *, scale: str = "response") -> pd.DataFrame:
        """The pooled covariance of the curve between the rows of a frame, for combinations of your own."""
        frame, estimator = as_frame(new), self._ready()
        estimator.scale(scale, False)
        values = estimator.at(self._queries(frame), True)
        total = estimator.pooled(values, estimator.scale(scale, True)).combined.total
        return pd.DataFrame(estimator.if_offered(total), frame.index, frame.index)

    def effect(
        self,
        column: Hashable,
        level: float = 0.95,
        simultaneous: bool = False,
        *,
        grid: Any = 50,
        at: Mapping[Hashable, Any] | None = None,
        average: bool = False,
        baseline: Any = None,
        by: Any = None,
        versus: Any = None,
        scale: str | None = None,
    ) -> pd.DataFrame:
        """The curve along one covariate.

        Parameters
        ----------
        grid
            A number of points, or the values themselves.
        baseline
            A value of the covariate. The table then compares each point of the grid with it.

        Returns
        -------
        pandas.DataFrame
            Indexed by the covariate, after the subgroup if there is `by`.

        Examples
        --------
        >>> curve.effect("dose", by="sex", average=True)  # doctest: +SKIP
        >>> curve.effect("dose", grid=[2, 4], baseline=0, scale="ratio")  # doctest: +SKIP
        """
        sweep = Sweep.of(self._observed, column, at, by, versus)
        points = grids.grid_along(self._observed, sweep.position, grid)
        base = (
            None if baseline is None else grids.encoded(self._observed.columns[sweep.position], [baseline])[0]
        )
        return effects.effect(self._ready(), sweep, points, base, average, scale, level, simultaneous)

    def slope(
        self,
        column: Hashable,
        level: float = 0.95,
        simultaneous: bool = False,
        *,
        grid: Any = None,
        at: Mapping[Hashable, Any] | None = None,
        average: bool = False,
        by: Any = None,
        versus: Any = None,
        scale: str | None = None,
    ) -> pd.DataFrame:
        """The change in the curve for one unit of a numeric covariate: its derivative.

        `scale` is "response", or "link", which is the default for survival.

        Returns
        -------
        pandas.DataFrame
            The slope at each point of the `grid` (50 by default). With `average` and no grid, one row for
            each subgroup: the mean of the slopes at the rows' own values, or average marginal effect.

        Examples
        --------
        >>> curve.slope("dose", average=True)  # doctest: +SKIP
        """
        sweep, points = Sweep.of(self._observed, column, at, by, versus), None
        if grid is not None or not average:
            points = grids.grid_along(self._observed, sweep.position, 50 if grid is None else grid)
        return effects.slope(self._ready(), sweep, points, average, scale, level, simultaneous)

    def effects(
        self, level: float = 0.95, *, average: bool = False, by: Any = None, scale: str | None = None
    ) -> pd.DataFrame:
        """One table of every covariate's effect, as a regression would give.

        A number's upper quartile is compared with its lower, and each level with the first. The table holds
        the family's ratios if it has any, and otherwise differences. They are adjusted for the other
        covariates: where an interaction makes one vary, it is averaged over the sample on the link scale.
        With `average`, the outcome's means are averaged first, which gives marginal ratios. On another
        `scale`, the other covariates are at typical values.

        Returns
        -------
        pandas.DataFrame
            Indexed by the covariate and the comparison, after the subgroup if there is `by`.
        """
        return effects.comparisons(self._ready(), self._sweeps(by), average, scale, level)

    def survival(self, new: Any, times: Any, level: float = 0.95) -> pd.DataFrame:
        """For a `Survival` outcome, the chance that each row of a frame has had no event by each time.

        Returns
        -------
        pandas.DataFrame
            Indexed by the row and the time.

        Examples
        --------
        >>> curve.survival(pd.DataFrame({"age": [50, 70]}), times=[365, 730])  # doctest: +SKIP
        """
        frame, estimator = as_frame(new), self._ready()
        queries, moments = self._queries(frame), grids.encoded(Column("times"), np.atleast_1d(times))
        check_limit("dense cells", self.m * len(frame) * len(moments), "This table", "Ask for fewer times.")
        values = log_cumulative_hazards(estimator.fits, queries, moments)
        values = values._replace(supported=np.repeat(estimator.support(queries.values), len(moments)))
        index = pd.MultiIndex.from_product([frame.index.to_flat_index(), pd.Index(moments, name="time")])
        return estimator.table(values, SURVIVAL_SCALE, None, level, False).set_axis(index)

    def test(self, column: Hashable, *, by: Any = None) -> pd.Series:
        """Whether the curve depends on a covariate at all; or with `by`, whether it does so differently.

        The covariate runs over a grid. Its mean effect on the link scale is tested, and if it is part of an
        interaction so is its effect at a few rows of the data.

        Returns
        -------
        pandas.Series
            `statistic` is the largest |t| of the departures from flat, or from parallel, and `p_value` allows
            for the search. `span` is the range of the curve, or of the gap between subgroups, and `fmi` the
            mean fraction of missing information.

        Examples
        --------
        >>> curve.test("dose", by="sex").p_value  # doctest: +SKIP
        """
        return effect_test(self._ready(), Sweep.of(self._observed, column, None, by, None))

    def tests(self, *, by: Any = None) -> pd.DataFrame:
        """`test` for every covariate, after `n_missing`, its count of gaps in the rows fitted."""
        return describing.tests(self._ready(), self._sweeps(by))

    def summary(self, level: float = 0.95, *, average: bool = False, by: Any = None) -> Summary:
        """How the curve was made, the test of each covariate, and the table of `effects`."""
        facts = {"Rows": f"{self.n_rows:,} fitted", **self._facts}
        if plain := [note for note in self.notes if note not in self.cautions]:
            facts["Notes"] = " ".join(plain)
        subgroups = None if by is None else self._sweeps(by)
        return describing.summary(
            self._estimator, self._sweeps(None), subgroups, average, level, facts, self.cautions
        )

    def plot(
        self,
        columns: Any = None,
        level: float = 0.95,
        simultaneous: bool = True,
        *,
        average: bool = False,
        by: Any = None,
        scale: str = "response",
    ) -> "Figure":
        """For each covariate: its effect and band, the data about it, and where values were missing.

        A pair in `columns` is drawn as a surface, or as a curve for each level if one of the two has few.

        Examples
        --------
        >>> curve.plot(["age", ("age", "dose")]).savefig("curve.png")  # doctest: +SKIP
        """
        from gapsmooth.curves.panels import plot_curve

        return plot_curve(self._estimator, self._observed, columns, level, simultaneous, average, by, scale)

    def __repr__(self) -> str:
        facts = "; ".join(fact for name, fact in self._facts.items() if name != "Interactions")
        return f"Curve({self.y!r} on {listing(self.x)}; {self.n_rows:,} rows; {facts})"

    def _queries(self, frame: pd.DataFrame) -> Features:
        return Features.like(self._observed.columns, frame)

    def _sweeps(self, by: Any) -> list[Sweep]:
        return Sweep.of_all(self._observed, by)

    def _ready(self) -> Estimator:
        """The estimator, after a reminder if it gives no intervals."""
        if self._no_interval is not None:
            caution(self._no_interval)
        return self._estimator
