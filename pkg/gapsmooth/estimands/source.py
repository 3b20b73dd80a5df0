"""The analyses that a design, imputed fits and imputations all offer."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of
from gapsmooth.data.frames import as_labels
from gapsmooth.errors import DataError
from gapsmooth.estimands.combining import combine
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.formulas import ModelFormula
from gapsmooth.estimands.origin import Origin
from gapsmooth.estimands.routes import Route
from gapsmooth.estimands.scope import Labels, Standard, Where
from gapsmooth.estimands.table import Table


class Source(ABC):
    """Weighted rows to analyse. Any column named may have been imputed, and standard errors count that.

    Every analysis takes the arguments that `mean` describes. A domain keeps the whole design.
    """

    @property
    @abstractmethod
    def _frame(self) -> pd.DataFrame:
        """The table, with its gaps."""

    @abstractmethod
    def _route(self, call: Origin, joint: bool = False) -> Route:
        """What answers this call. With `joint`, the joint imputations if there are any."""

    _combine = staticmethod(combine)

    def _label_of(self, argument: Any) -> Any:
        """The label that an argument stands for, where it is one of this source's own fits."""
        return argument

    def _ask(self, name: str, *columns: Any, **options: Any) -> Estimate:
        # Arithmetic and R's check repeat the call later, when the caller may have reused a mask or a list.
        kept = {
            key: copy.copy(v) if isinstance(v, np.ndarray | pd.Series | list) else v
            for key, v in options.items()
        }
        call = Origin(name, self, tuple(map(self._label_of, columns)), kept)
        route = self._route(call)
        estimate = route.combined([answer.estimate for answer in route.answers(call)], call)
        estimate.origin = call
        return estimate

    def total(self, y: Hashable, *, by: Labels = None, where: Where = None, level: float = 0.95) -> Estimate:
        """Σ d y, for weights d; or the count of each level of a categorical y.

        >>> design.total("enroll", by="stype")
        """
        return self._ask("total", y, by=by, where=where, level=level)

    def mean(
        self,
        y: Hashable,
        *,
        by: Labels = None,
        where: Where = None,
        level: float = 0.95,
        standardize: Standard = None,
    ) -> Estimate:
        """Σ d y / Σ d; or the proportion of each level of a categorical y.

        Parameters
        ----------
        y
            A column's label.
        by
            One or more columns whose values define domains.
        where
            The subpopulation: a boolean column, a mask, or a function of the table that returns a mask. A
            condition on an imputed column must be a function, so that it sees the imputed values.
        level
            The confidence level.
        standardize
            `{column: {level: share or count}}`. Each figure is averaged over these groups in these shares.

        Returns
        -------
        Estimate
            A row for each domain.

        Examples
        --------
        >>> fits.mean("bmi", by="education", where=lambda frame: frame.age >= 20)
        >>> design.mean("bmi", by="race", standardize={"ages": {"20-39": 0.4, "40-59": 0.37, "60+": 0.23}})
        """
        return self._ask("mean", y, by=by, where=where, level=level, standardize=standardize)

    def ratio(
        self,
        y: Hashable,
        denominator: Hashable,
        *,
        by: Labels = None,
        where: Where = None,
        level: float = 0.95,
        standardize: Standard = None,
    ) -> Estimate:
        """Σ d y / Σ d x over the rows that were asked both. x is a column, or an imputed fit.

        >>> design.ratio("api00", "api99")
        """
        return self._ask("ratio", y, denominator, by=by, where=where, level=level, standardize=standardize)

    def proportion(
        self,
        y: Hashable,
        category: Any = None,
        *,
        by: Labels = None,
        where: Where = None,
        level: float = 0.95,
        standardize: Standard = None,
    ) -> Estimate:
        """The share of every level of y, or of those in `category`, with logit intervals.

        >>> design.proportion("awards", "Yes", by="stype")
        """
        options = {"by": by, "where": where, "level": level, "standardize": standardize}
        return self._ask("proportion", y, category=category, **options)

    def cdf(
        self,
        y: Hashable,
        t: Any,
        *,
        by: Labels = None,
        where: Where = None,
        level: float = 0.95,
        standardize: Standard = None,
    ) -> Estimate:
        """The share with y ≤ t, at one or more t, with logit intervals. Ordered categories will do.

        >>> design.cdf("api00", [600, 700])
        """
        return self._ask("cdf", y, t=t, by=by, where=where, level=level, standardize=standardize)

    def quantile(
        self,
        y: Hashable,
        q: float | Sequence[float] = 0.5,
        *,
        by: Labels = None,
        where: Where = None,
        level: float = 0.95,
        interval: str = "woodruff",
    ) -> Estimate:
        """The smallest value v with F(v) ≥ q: the rule "math", R survey's default.

        Woodruff's interval holds the quantiles at q ± t se(F). `interval="survey"` centres it on F(v)
        instead, as R survey does, which misses more often where values are tied. The standard error is the
        length of that interval over 2t.

        >>> design.quantile("enroll", [0.25, 0.5, 0.75])
        """
        return self._ask("quantile", y, q=q, by=by, where=where, level=level, interval=interval)

    def table(
        self,
        rows: Hashable,
        columns: Hashable,
        *,
        normalize: str = "all",
        by: Labels = None,
        where: Where = None,
        level: float = 0.95,
    ) -> Table:
        """The shares in a cross-tabulation of two columns, with logit intervals.

        Parameters
        ----------
        normalize
            As in pandas: shares add up to one over "all" cells, in each row ("index"), or in each of
            the "columns".

        Returns
        -------
        Table
            An `Estimate` with `.test()` of association and `.to_wide()`.

        Examples
        --------
        >>> design.table("health", "education", normalize="columns").test()
        """
        one_of("normalize", normalize, ("all", "index", "columns"))
        if len({*map(repr, [rows, columns, *as_labels(by)])}) < 2 + len(as_labels(by)):
            raise DataError("A table needs two different columns, neither of them in by=.")
        shares = cells = self._ask("table", rows, columns, by=by, where=where, level=level)
        if normalize != "all":
            given, counted = (rows, columns) if normalize == "index" else (columns, rows)
            shares = self._ask(
                "proportion", counted, category=None, by=[*as_labels(by), given], where=where, level=level
            )
            shares.title = shares.title.replace(str(counted), f"{counted} within {given}", 1)
        return Table(shares, cells)

    def correlation(
        self, a: Hashable, b: Hashable, *, by: Labels = None, where: Where = None, level: float = 0.95
    ) -> Estimate:
        """Pearson's correlation, with limits on Fisher's scale. Two categories count as 0 and 1.

        >>> design.correlation("api00", "meals")
        """
        return self._ask("correlation", a, b, by=by, where=where, level=level)

    def gini(self, y: Hashable, *, by: Labels = None, where: Where = None, level: float = 0.95) -> Estimate:
        """Gini's coefficient, Σ Σ d d' |y - y'| / (2 Σ d Σ d y): 0 if all are equal, 1 if one has everything.

        >>> design.gini("income", by="region")
        """
        return self._ask("gini", y, by=by, where=where, level=level)

    def poverty_rate(
        self,
        y: Hashable,
        share: float = 0.6,
        *,
        by: Labels = None,
        where: Where = None,
        among: Where = None,
        level: float = 0.95,
    ) -> Estimate:
        """The proportion with y below `share` times its median. The standard error counts the median's.

        Parameters
        ----------
        among
            The rows whose median sets the line, given like `where`. By default all rows do, so that every
            domain and subpopulation is measured against the same line.

        Returns
        -------
        Estimate
            With the `line` as a column of its table.

        Examples
        --------
        >>> design.poverty_rate("income", 0.6, by="region", where=frame.age < 18)
        """
        return self._ask("poverty_rate", y, share=share, among=among, by=by, where=where, level=level)

    def glm(
        self,
        formula: Hashable,
        terms: Sequence[Hashable] | None = None,
        *,
        family: Any = "gaussian",
        exposure: Hashable = None,
        by: Labels = None,
        where: Where = None,
        level: float = 0.95,
        df: float | None = None,
    ) -> Estimate:
        """A weighted generalised linear model with design-based standard errors, as R survey's `svyglm`.

        Parameters
        ----------
        formula
            As in statsmodels: "y ~ age + C(race) + np.log(income)". It is code, and is evaluated. An outcome
            with two categories counts the second as 1.
        terms
            With a list of columns here, and "a:b" for an interaction, `formula` is the outcome's label and
            nothing is evaluated. Use this form for names that come from a file.
        family
            "gaussian", "binomial", "poisson", "gamma" or "tweedie" (the last two with a log link, and a
            variance of μ² or μ^1.5); or any statsmodels family, with its link.
        exposure
            A column of time at risk, whose logarithm is an offset.
        df
            Degrees of freedom. By default those of the design, plus 1, less the number of coefficients.

        Returns
        -------
        Estimate
            The coefficients. `.exp()` gives odds or rate ratios, and `.wald_test("race")` tests a term.

        Examples
        --------
        >>> fits.glm("diabetes ~ bmi + race", family="binomial").exp()
        >>> design.glm("api00", ["meals", "stype", "meals:stype"]).wald_test("meals:stype")
        """
        if isinstance(terms, str):
            raise DataError(f"terms is {terms!r}. Give a list of columns; a family goes in family=.")
        caller = inspect.currentframe().f_back  # type: ignore[union-attr]
        names = ChainMap(dict(caller.f_locals), caller.f_globals) if caller else {}
        model = ModelFormula(formula, terms, self._frame, names)
        estimate = self._ask(
            "glm", model, family=family, exposure=exposure, df=df, by=by, where=where, level=level
        )
        estimate.extra["p_value"] = estimate.p_value
        return estimate
