"""The outcome of an audit."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of
from gapsmooth.studies.auditing import cells
from gapsmooth.studies.results import MESSAGES_SHOWN, Study
from gapsmooth.studies.tables import Printed, readable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAIRS_SHOWN = 20


class Audit(Printed):
    """Coverage by route, trait and pair of traits. It prints as tables.

    Attributes
    ----------
    answers
        A row per method, draw and question, with the draw's traits. `replicate` is the draw's number.
    random_state
        The seed, with which `audit_draw` rebuilds any draw.
    """

    legend = (
        "Full coverage is that of the same samples with nothing missing, and the error and width ratios are "
        "over theirs. Bias is in standard errors: positive is towards ignoring the gaps, or flattening a "
        "relation. Monte Carlo standard errors are in brackets. An answer that is refused, withheld or "
        "crashes counts as not covering."
    )

    def __init__(self, study: Study) -> None:
        self.answers, self.random_state = cells.scored_answers(study.records), study.random_state

    @cached_property
    def _cells(self) -> pd.DataFrame:
        return cells.tabulate(self.answers)

    def to_frame(self) -> pd.DataFrame:
        """A row per method, route, trait and level. A route's row over all its draws has an empty trait.

        Returns
        -------
        DataFrame
            `coverage` and `full_coverage` in percent, `bias` in standard errors, `error_ratio` and
            `width_ratio` over full data, each with its `_mcse`; counts of draws that had an answer `refused`,
            `withheld`, `crashed` or `impossible` (a chance's limit outside 0 to 1); and the `verdict`, which
            is "low" or "wide" where coverage lies outside 93-98% beyond Monte Carlo error.
        """
        return self._cells.xs(("", ""), level=["other_trait", "other_level"])

    def pairs(self) -> pd.DataFrame:
        """The same for each pair of levels, whose verdict is "low" below 90%."""
        return self._cells[self._cells.index.get_level_values("other_trait") != ""]

    @property
    def weak(self) -> pd.DataFrame:
        """The levels and pairs that have a verdict, from the lowest coverage."""
        return self._cells[self._cells["verdict"] != ""].sort_values("coverage", kind="stable")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Each distinct refusal or crash, on how many draws it happened, and the first of them."""
        grouped = self.answers.groupby(["method", "route", "failure"], sort=False)["replicate"]
        return grouped.agg(draws="nunique", first_draw="min").reset_index()

    @property
    def passed(self) -> pd.Series:
        """For each method, whether it has no weak cell, no crash and no impossible limit."""
        faulty = (self._cells["verdict"] != "") | self._cells[["crashed", "impossible"]].any(axis=1)
        return ~faulty.groupby("method", sort=False).any().rename("passed")

    def plot(self, route: str | None = None, method: str | None = None) -> "Figure":
        """A heat map of coverage: each level by route or, in one `route`, each pair of levels.

        Pairs are drawn for one `method`, by default the first.
        """
        from gapsmooth.report import audit_plots

        table, methods = self._cells, list(self.passed.index)
        if method is not None or route is not None:
            method = one_of("method", method or methods[0], methods)
            table = table.xs(method, level="method", drop_level=False)
        if route is None:
            return audit_plots.levels_by_route(table, self.title)
        one_of("route", route, list(table.index.unique("route")))
        return audit_plots.pairs_of_levels(table.loc[method].loc[route], f"{self.title}; {method}, {route}")

    @property
    def title(self) -> str:
        """What was drawn, how often, and from which seed."""
        draws = len(self.answers[cells.DRAW].drop_duplicates())
        names = ", ".join(self.answers["scenario"].unique())
        return f"{names[:1].upper()}{names[1:]}: {draws:,} draws, seed {self.random_state}"

    def sections(self) -> list[tuple[str, pd.DataFrame]]:
        """The printed tables, as headings and cells of text."""
        levels, weak = self.to_frame(), self.weak
        hidden = [name for name in cells.FAULTS if not levels[name].any()] + ["full_coverage_mcse"]
        found = [(self.title, readable(levels.xs(("", ""), level=["trait", "level"]), hidden))]
        hidden += ["method"] * (len(self.passed) == 1)
        for (method, route), block in levels.groupby(["method", "route"], sort=False):
            if len(block) > 1:
                found.append((f"{method}: {route}", readable(block[1:], [*hidden, "method", "route"])))
        pairs = weak[weak.index.get_level_values("other_trait") != ""]
        if len(pairs):
            # Every pair with a weak level is weak too, so those shown add most to what the levels say.
            apart = [
                levels["coverage"].reindex(pairs.index.droplevel(unused)).to_numpy()
                for unused in (["other_trait", "other_level"], ["trait", "level"])
            ]
            surprise = (pairs["coverage"] - np.minimum(*apart)) * np.sqrt(pairs["draws"])
            worst = surprise.argsort(kind="stable")[:PAIRS_SHOWN]
            title = f"Pairs below 90%: of {len(pairs):,}, the {len(worst)} furthest below their two levels"
            found.append((title, readable(pairs.iloc[worst], [*hidden, "verdict"])))
        if len(self.failures):
            commonest = self.failures.nlargest(MESSAGES_SHOWN, "draws")
            title = f"Refusals and crashes: {len(commonest)} of {len(self.failures):,} messages"
            found.append((title, readable(commonest, ["index"])))
        counts = weak.groupby("method").size().reindex(self.passed.index, fill_value=0)
        verdicts = {"weak_cells": counts, "verdict": self.passed.map({True: "passes", False: "fails"})}
        return [*found, ("Verdict", readable(pd.DataFrame(verdicts)))]
