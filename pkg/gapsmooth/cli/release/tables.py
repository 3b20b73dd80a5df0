"""The tables of a release, with their unreliable figures marked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.cli.release.plan import PAIRED, Reliability, Table
from gapsmooth.cli.release.survey import Survey
from gapsmooth.errors import DataError
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.source import Source
from gapsmooth.multiple.pooling import PooledEstimate

DOUBLY_ROBUST = "doubly robust"
FIGURES = ("estimate", "se", "lower", "upper", "pooled_estimate", "pooled_se", "cv", "deff", "p_value")


@dataclass(frozen=True)
class Result:
    """`figures` is indexed by its labels. `facts` say whom it counts and how, and give any test."""

    name: str
    title: str
    figures: pd.DataFrame
    facts: dict[str, str]

    @property
    def is_crossed(self) -> bool:
        """Whether the estimates can also be laid out in rows and columns."""
        return self.figures.index.nlevels > 1 and self.figures.index.names[0] != "item"

    @cached_property
    def decimals(self) -> np.ndarray:
        """For each row, enough for two digits of the smallest standard error of its item."""
        se = self.figures["se"].where(self.figures["se"] > 0)
        smallest = se.groupby(level=0).transform("min") if se.index.names[0] in ("item", "term") else se.min()
        digits = 1 - np.floor(np.log10(np.broadcast_to(smallest, len(se))))
        return np.clip(np.nan_to_num(digits, nan=3), 0, 12).astype(int)

    def flat(self) -> pd.DataFrame:
        """The labels as columns. One that shares a figure's name takes the prefix by_."""
        names = [f"by_{name}" if name in self.figures else name for name in self.figures.index.names]
        return self.figures.rename_axis(names).reset_index()


def make_table(table: Table, survey: Survey, fits: Any) -> Result:
    plan, where = survey.plan, survey.where(table)
    groups = [table.measured] if table.analysis in PAIRED else [[label] for label in table.measured]
    parts, titles = [], []
    for columns in groups:
        own = pooled = _estimate(fits.imputations if plan.impute.pooled else fits, table, columns, survey)
        if (method := method_of(own)) == DOUBLY_ROBUST:
            pooled = _estimate(fits.imputations, table, columns, survey)
        if table.exponentiate:
            own, pooled = own.exp(), pooled.exp()
        titles.append(own.title)
        parts.append(_figures(own, pooled, table, plan.reliability).assign(method=method))
    figures = parts[0] if len(parts) == 1 else _stacked(parts, table)
    facts = {
        "Figures": "; ".join(titles),
        "Rows counted": str(where or "all"),
        "Intervals": f"{100 * plan.level:g}%",
        "Method": "; ".join(figures["method"].unique()),
    }
    if table.analysis == "table":
        facts["Test of association"] = _test(own)
    return Result(table.name, table.title or _title(table), figures, facts)


def _title(table: Table) -> str:
    analysis = "Model" if table.glm else table.analysis.replace("_", " ").capitalize()
    return f"{analysis} of {', '.join(table.measured)}" + (f" by {', '.join(table.by)}" if table.by else "")


def _estimate(source: Source, table: Table, columns: list[str], survey: Survey) -> Estimate:
    options = survey.options_of(table, columns[0])
    at = [options.pop("at")] if table.at else []
    return getattr(source, table.analysis)(*columns, *at, **options)


def method_of(estimate: Estimate) -> str:
    if estimate.n_imputed is None or not estimate.n_imputed.any():
        return "nothing imputed"
    return "pooled" if isinstance(getattr(estimate, "cells", estimate), PooledEstimate) else DOUBLY_ROBUST


def _figures(estimate: Estimate, pooled: Estimate, table: Table, limits: Reliability) -> pd.DataFrame:
    figures = estimate.to_frame()[["estimate", "se", "lower", "upper", "df"]].copy()
    if table.analysis == "glm":
        figures["p_value"] = estimate.p_value
    # Coefficients and correlations may well be near zero, so their relative error says nothing.
    elif table.analysis != "correlation":
        figures["cv"], figures["deff"] = estimate.cv, np.nan if estimate.deff is None else estimate.deff
    figures["n"] = estimate.n
    figures["n_imputed"] = 0 if estimate.n_imputed is None else estimate.n_imputed
    reasons = _reasons(figures, limits)
    figures["unreliable"], figures["reason"] = reasons != "", reasons
    figures["note"] = estimate.notes.reindex(figures.index).fillna("")
    again = pooled.to_frame().reindex(figures.index)
    figures["pooled_estimate"], figures["pooled_se"] = again["estimate"], again["se"]
    if limits.suppress:
        figures.loc[figures["unreliable"], figures.columns.intersection(FIGURES)] = np.nan
    last = "term" if table.analysis == "glm" else "item"
    return figures.rename_axis([last if name is None else name for name in figures.index.names])


def _reasons(figures: pd.DataFrame, limits: Reliability) -> pd.Series:
    is_exact = figures["lower"] == figures["upper"]
    tests = {
        "no interval": figures["lower"].isna(),
        f"under {limits.fewest_rows} rows": ~is_exact & (figures["n"] < limits.fewest_rows),
        f"CV over {limits.largest_cv:.0%}": figures.get("cv", 0) > limits.largest_cv,
        "no case": ~is_exact & (figures["estimate"] == 0) & (figures["se"] == 0),
        f"under {limits.fewest_df:g} degrees of freedom": ~is_exact & (figures["df"] < limits.fewest_df),
        f"over {limits.most_imputed:.0%} imputed": figures["n_imputed"] > limits.most_imputed * figures["n"],
    }
    failed = pd.DataFrame(tests)
    return pd.Series(["; ".join(failed.columns[row]) for row in failed.to_numpy()], figures.index)


def _stacked(parts: list[pd.DataFrame], table: Table) -> pd.DataFrame:
    """Several items in one table. Each may have its own categories, or none."""
    flat = []
    for label, part in zip(table.measured, parts, strict=True):
        names = ["level" if name == label and name not in table.by else name for name in part.index.names]
        labels = part.index.set_names(names).to_frame(index=False).astype(object).assign(item=label)
        flat.append(labels)
    labels = pd.concat(flat, ignore_index=True).fillna("")
    labels = labels[["item", *labels.columns.drop("item")]]
    return pd.concat(parts, ignore_index=True).set_axis(pd.MultiIndex.from_frame(labels))


def _test(table: Any) -> str:
    try:
        found = table.test()
    except DataError as error:
        return str(error)
    rows = [("", found)] if isinstance(found, pd.Series) else [(f"{k}: ", v) for k, v in found.iterrows()]
    return "; ".join(
        f"{domain}Rao-Scott F({row.df1:.1f}, {row.df2:.1f}) = {row.statistic:.2f}, p = {row.p_value:.2g}"
        for domain, row in rows
    )
