"""The report of a release: an overview, the tables, and a section for each item."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gapsmooth.cli.release.survey import Survey
from gapsmooth.cli.release.tables import DOUBLY_ROBUST, Result, method_of
from gapsmooth.report.summary import Summary, Table

METHOD = (
    "The items are imputed together, several times over, under the rules of the plan. A figure about one "
    "item, among groups that are fully known, is doubly robust: it is right if either the model of the item "
    "or that of response is. A figure that joins columns with gaps is pooled over the imputations by "
    "Rubin's rules. Standard errors follow the sample design and count the imputation. They assume that, "
    "given the predictors, response does not depend on the missing value. The completed file is one of the "
    "imputations: standard errors worked out from it alone are too small."
)


@dataclass(frozen=True)
class Figures:
    """A table as it is read: each estimate with its interval, and a mark if it is unreliable."""

    result: Result

    def _repr_html_(self) -> str:
        figures, shown = self.result.figures, {}
        for name in ("estimate", "se", "lower", "upper"):
            pairs = zip(figures[name], self.result.decimals, strict=True)
            shown[name] = ["" if np.isnan(value) else f"{value:,.{decimals}f}" for value, decimals in pairs]
        table = pd.DataFrame(shown, figures.index)
        if "p_value" in figures:
            table["p"] = figures["p_value"].map(lambda p: "<0.0001" if p < 1e-4 else f"{p:.2g}", "ignore")
        table["rows"], table["imputed"] = (figures[name].map("{:,}".format) for name in ("n", "n_imputed"))
        if figures["unreliable"].any():
            table["estimate"] = np.where(figures["unreliable"], "* ", "") + table["estimate"].astype(object)
            table["* unreliable"] = figures["reason"]
        notes = dict.fromkeys(filter(None, figures["note"]))
        small = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in notes)
        return f"<div>{table.to_html(na_rep='')}{small}</div>"


def overview(survey: Survey, fits: Any, results: Sequence[Result], rules: Mapping[str, int]) -> Summary:
    marked = [result.figures["unreliable"] for result in results]
    facts = {
        "Design": repr(survey.design),
        "Population": " and ".join(survey.plan.population) or "all rows",
        "Imputed": f"{sum(rows.sum() for rows in fits.imputed.values()):,} cells of {len(fits)} columns, "
        f"{fits.imputations.m} times",
        "Rules": f"{len(rules)} checked in every imputation, none broken" if rules else "none declared",
        "Tables": f"{len(results)}, with {sum(map(len, marked)):,} figures, of which "
        f"{sum(map(sum, marked)):,} are unreliable",
    }
    return Summary("Overview", facts)


def margins(fits: Any) -> pd.DataFrame:
    """Each item's mean, or the share of each level, and how many standard errors off the pooled one lies."""
    parts = {}
    for label, fit in fits.items():
        mean = fit.mean()
        own, method = mean.to_frame()[["estimate", "se"]], method_of(mean)
        if method == DOUBLY_ROBUST:
            own["pooled_estimate"] = fits.imputations.mean(label).to_frame()["estimate"]
            own["apart"] = (own["pooled_estimate"] - own["estimate"]) / own["se"].where(own["se"] > 0)
        levels = ["" if len(own) == 1 else str(level) for level in own.index]
        parts[label] = own.set_axis(levels).assign(n=mean.n, n_imputed=mean.n_imputed, method=method)
    columns = ["estimate", "se", "n", "n_imputed", "method", "pooled_estimate", "apart"]
    return pd.concat(parts, names=["item", "level"]).reindex(columns=columns)


def sections(
    summary: Summary, items: pd.DataFrame, fits: Any, results: Sequence[Result], rules: Mapping[str, int]
) -> Iterator[tuple[Summary, Figure | None]]:
    """One at a time, so that each figure can be freed once it is drawn."""
    apart = items["apart"].abs().groupby("item", sort=False).max().map("{:.2f}".format, "ignore").fillna("")
    counts = items.groupby("item", sort=False)[["n", "n_imputed", "method"]].first()
    counts.columns = ["rows", "imputed", "method"]
    counts["pooled margins off by, in SEs"] = apart
    chains = fits.imputations.summary().reindex(counts.index)
    counts["R-hat"] = chains["r_hat"].astype(object).map("{:.2f}".format, "ignore").fillna("")
    counts["extrapolated"] = chains["n_extrapolated"].astype("string").fillna("")
    tables = [Table("Items", counts.rename_axis(None))]
    if rules:
        tables.append(Table("Rules", pd.DataFrame({"rows checked": rules})))
    yield replace(summary, tables=tables), None
    for result in results:
        yield Summary(f"Table {result.name}: {result.title}", result.facts, [Figures(result)]), None
    for label, fit in fits.items():
        yield fit.summary(), fit.plot() if fits.imputed[label].any() else None
