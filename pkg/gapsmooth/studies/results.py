"""The outcome of a simulation."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.studies.measures import COVERAGES, KEYS, summarise
from gapsmooth.studies.tables import Printed, heading, readable
from gapsmooth.studies.trial import BASELINE, Record

NUMBERS = [
    "truth",
    "estimate",
    "se",
    "lower",
    "upper",
    "naive_lower",
    "naive_upper",
    "squared_error",
    "width",
]
AUDITED = ["traits", "t", "impossible"]
MESSAGES_SHOWN = 10
UNTITLED = "Simulation study"


class Study(Printed):
    """Methods compared on the same replicates. It prints as a table.

    Attributes
    ----------
    records
        A row per scenario, estimand, method and replicate, failures included.
    published
        Published figures for the rows of `to_frame()`, or None.
    sizes
        Each scenario's sample size, in a study of error against n.
    overview
        A summary over the scenarios, where the study has one.
    """

    legend = (
        "RB: relative bias. RE: mean squared error over that of the same samples with nothing missing. "
        "Monte Carlo standard errors are in brackets. A failure or a missing interval counts as not covering."
    )

    def __init__(self, records: Sequence[Record], random_state: int) -> None:
        frame = pd.DataFrame([record | row for record in records for row in record["rows"]])
        columns = [*KEYS, "replicate", *NUMBERS, *COVERAGES.values(), "seconds", "failure", "warning"]
        frame = frame.reindex(columns=columns + [name for name in AUDITED if name in frame])
        self.records = frame.astype({"failure": object, "warning": object})
        self.random_state = random_state
        self.title = UNTITLED
        self.published: pd.DataFrame | None = None
        self.overview: pd.DataFrame | None = None
        self.sizes: Mapping[str, int] | None = None

    @cached_property
    def _measures(self) -> pd.DataFrame:
        return summarise(self.records)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Each distinct failure, how often it happened, and the first replicate where it did."""
        grouped = self.records.groupby(["scenario", "method", "failure"], sort=False).replicate
        return grouped.agg(replicates="nunique", first_replicate="min").reset_index()

    def to_frame(self) -> pd.DataFrame:
        """A row per scenario, estimand and method; each measure's Monte Carlo standard error ends in `_mcse`.

        With e = estimate - truth, and means taken over replicates:

            relative_bias        100 mean(e) / |mean(truth)|
            relative_efficiency  100 mean(e²) / mean(e² with nothing missing), on the same replicates
            variance_bias        100 (mean(se²) / var(e) - 1)
            ise                  for a curve, mean(e²) over the grid
            coverage             percent; `band_coverage` is of a whole curve, and `naive_coverage` takes
                                 imputed values as observed
            seconds              the median time to fit and estimate

        A replicate that failed or has no interval counts as not covering. Other measures use the rest.
        """
        table = self._measures.copy()
        if self.published is not None:
            for name, figures in self.published.reindex(table.index).dropna(axis=1, how="all").items():
                beside = table.columns.get_indexer([f"{name}_mcse"])[0] + 1
                table.insert(beside or table.shape[1], f"published_{name}", figures)
        return table

    def across_scenarios(self) -> pd.DataFrame:
        """Each method's median and worst figures. The worst carry the Monte Carlo error of their own row."""
        rows = {}
        for method, block in self._measures.drop(index=BASELINE, level="method").groupby(
            "method", sort=False
        ):
            row: dict[str, Any] = {"scenarios": len(block.index.unique("scenario"))}
            for name, short, sign in (("relative_efficiency", "RE", 1), ("coverage", "coverage", -1)):
                if name in block and block[name].notna().any():
                    worst = block.loc[(sign * block[name]).idxmax()]
                    # The scenarios are independent, so the median's error follows from their own.
                    noise = np.random.default_rng(0).standard_normal((2000, len(block)))
                    medians = pd.DataFrame(noise * block[f"{name}_mcse"].to_numpy() + block[name].to_numpy())
                    row[f"median_{short}"] = block[name].median()
                    row[f"median_{short}_mcse"] = medians.median(axis=1).std()
                    row[f"worst_{short}"], row[f"worst_{short}_mcse"] = worst[name], worst[f"{name}_mcse"]
                    row[f"worst_{short}_in"] = worst.name[0]
            rows[method] = row | {"failures": block.failures.sum()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def plot(self, measures: Any = None) -> Any:
        """A matplotlib figure: a panel per measure with 95% Monte Carlo intervals, or error against n."""
        from gapsmooth.report import study_plots

        if self.sizes is not None and measures is None:
            return study_plots.error_against_n(self._measures, self.sizes, BASELINE, self.title)
        return study_plots.measure_panels(self.to_frame(), measures, heading, BASELINE, self.title)

    def sections(self) -> list[tuple[str, pd.DataFrame]]:
        """The printed tables, as headings and cells of text."""
        table = self.to_frame()
        replicates = table.replicates.max()
        hidden = ["replicates", "bias", "rmse"] if self.sizes is None else ["replicates"]
        hidden += ["scenario"] * (len(table.index.unique("scenario")) == 1 and self.title == UNTITLED)
        found = [
            (f"{self.title}: {replicates:,} replicates, seed {self.random_state}", readable(table, hidden))
        ]
        if self.overview is not None:
            found.append(("Over all scenarios (percent)", readable(self.overview)))
        if count := len(self.failures):
            shown = f", the {MESSAGES_SHOWN} most frequent of {count:,}" if count > MESSAGES_SHOWN else ""
            found.append(
                (
                    f"Failures{shown}",
                    readable(self.failures.nlargest(MESSAGES_SHOWN, "replicates"), ["index"]),
                )
            )
        return found
