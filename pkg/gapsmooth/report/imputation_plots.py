"""Checks on imputations: their distribution, and the convergence of their chains."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gapsmooth.report.curve_plots import IMPUTED, OBSERVED, panel_grid, plain_text, set_levels

MOST_CHAINS_DRAWN = 20
FEW_VALUES = 12


def plot_distributions(panels: Sequence[tuple[str, np.ndarray, np.ndarray, Sequence[Any]]]) -> Figure:
    """Each panel is a name, the observed values, imputations by imputed values, and any levels they code."""
    figure, axes = panel_grid(len(panels))
    for axis, (name, observed, imputed, levels) in zip(axes, panels, strict=True):
        draws = [own[~np.isnan(own)] for own in imputed[:MOST_CHAINS_DRAWN] if not np.isnan(own).all()]
        if levels or len(np.unique(observed)) <= FEW_VALUES:
            _shares(axis, observed, draws, levels)
        else:
            _cumulative(axis, observed, draws)
        axis.set_xlabel(f"{name} ({imputed.shape[1]:,} imputed)", parse_math=False)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_traces(traces: pd.DataFrame, r_hat: Mapping[Hashable, float]) -> Figure:
    """`traces` has the columns `column, mean, sd` and `chain` or `imputation`, in order of time."""
    groups = list(traces.groupby("column", sort=False))
    figure, axes = panel_grid(2 * len(groups))
    for place, (name, own) in enumerate(groups):
        chain = "chain" if "chain" in own else "imputation"
        steps = own.assign(sweep=own.groupby(chain).cumcount() + 1)
        for axis, statistic in zip(axes[2 * place :], ("mean", "sd"), strict=False):
            chains = steps.pivot(index="sweep", columns=chain, values=statistic)
            axis.plot(chains.iloc[:, :MOST_CHAINS_DRAWN], color=IMPUTED, alpha=0.35, linewidth=0.8)
            axis.plot(chains.mean(axis=1), color="black", marker=".")
            mixing = f" (R-hat {r_hat[name]:.2f})" if statistic == "mean" and r_hat.get(name, 0) > 0 else ""
            axis.set(xlabel="sweep", title=plain_text(f"{name}: {statistic} of imputed values{mixing}"))
            axis.title.set_fontsize("medium")
            axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _shares(axis: Axes, observed: np.ndarray, draws: list[np.ndarray], levels: Sequence[Any]) -> None:
    values = np.unique(np.concatenate([observed, *draws]))
    places = np.arange(len(values))

    def shares(sample: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(values, sample), minlength=len(values)) / max(len(sample), 1)

    axis.bar(places, shares(observed), color=OBSERVED, alpha=0.6, label="observed")
    for number, (shift, own) in enumerate(zip(np.linspace(-0.25, 0.25, len(draws)), draws, strict=True)):
        axis.plot(places + shift, shares(own), ".", color=IMPUTED, label="imputed" if number == 0 else None)
    set_levels(axis, places, [levels[int(value)] for value in values] if levels else values)
    axis.set_ylabel("share")


def _cumulative(axis: Axes, observed: np.ndarray, draws: list[np.ndarray]) -> None:
    shares = np.linspace(0, 1, 201)
    for number, own in enumerate(draws):
        quantiles = np.quantile(own, shares, method="inverted_cdf")
        axis.plot(
            quantiles, shares, color=IMPUTED, alpha=0.4, linewidth=0.8, label=None if number else "imputed"
        )
    axis.plot(np.quantile(observed, shares), shares, color=OBSERVED, linewidth=2, label="observed")
    if observed.min() >= 0 and np.quantile(observed, 0.99) > 10 * np.median(observed):
        axis.set_xscale(
            "symlog", linthresh=10 ** np.floor(np.log10(np.quantile(observed[observed > 0], 0.1)))
        )
        axis.set_xlim(observed.min(), observed.max())
    axis.set_ylabel("share at or below")
