"""Heat maps of an audit's coverage."""

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from gapsmooth.errors import DataError
from gapsmooth.report.style import STYLE

STEPS = [0, 50, 70, 80, 90, 93, 98, 100.001]
COLOURS = ["#7f0d16", "#c8372d", "#ee7f4f", "#f9bd83", "#fde8c4", "#f4f6f4", "#a8cce4"]
# With fewer, a cell's colour would be mostly noise.
FEWEST_DRAWS = 10


def levels_by_route(cells: pd.DataFrame, title: str) -> Figure:
    """A row for each level and a column for each method and route, with the coverage written in."""
    table = cells.xs(("", ""), level=["other_trait", "other_level"]).reset_index()
    several = table["method"].nunique() > 1
    table["column"] = table["method"] + ": " + table["route"] if several else table["route"]
    levels, columns = _levels(table), table["column"].unique()
    y, x = levels.get_indexer(_pairs(table, "")), pd.Index(columns).get_indexer(table["column"])
    with rc_context(STYLE):
        figure = Figure(figsize=(4.2 + 1.1 * len(columns), 2.4 + 0.17 * len(levels)), layout="constrained")
        axes = figure.subplots()
        painted = _paint(axes, table, y, x, (len(levels), len(columns)))
        for row, column, coverage, verdict in zip(y, x, table["coverage"], table["verdict"], strict=True):
            colour = "white" if painted[row, column] < 70 else "black"
            text, weight = f"{coverage:.0f}{'*' * bool(verdict)}", "bold" if verdict else "normal"
            axes.text(column, row, text, ha="center", va="center", size=7, color=colour, weight=weight)
        axes.set_xticks(
            range(len(columns)), [name.replace(" with", "\nwith").replace(": ", ":\n") for name in columns]
        )
        axes.xaxis.tick_top()
        _finish(axes, levels, title, "* outside 93-98% beyond Monte Carlo error")
    return figure


def pairs_of_levels(cells: pd.DataFrame, title: str) -> Figure:
    """Levels along both sides, each with its own coverage on the diagonal."""
    table = cells.reset_index().query("trait != ''")
    if table.empty:
        raise DataError("No trait varies in this audit, so it has no pairs of levels. Plot it with no route.")
    levels = _levels(table)
    x, y = (levels.get_indexer(_pairs(table, prefix)) for prefix in ("", "other_"))
    y = np.where(y < 0, x, y)
    with rc_context(STYLE):
        figure = Figure(figsize=(3.5 + 0.13 * len(levels), 3.8 + 0.13 * len(levels)), layout="constrained")
        axes = figure.subplots()
        _paint(axes, pd.concat([table, table]), np.r_[y, x], np.r_[x, y], (len(levels), len(levels)))
        weak = (table["verdict"] != "").to_numpy()
        axes.plot(np.r_[x[weak], y[weak]], np.r_[y[weak], x[weak]], ".", color="black", ms=2.5)
        axes.set_xticks(range(len(levels)), _labels(levels), rotation=90)
        for edge in _edges(levels):
            axes.axvline(edge, color="black", lw=0.5)
        _finish(axes, levels, title, "Dots mark cells that fail beyond Monte Carlo error")
    return figure


def _pairs(table: pd.DataFrame, prefix: str) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[[f"{prefix}trait", f"{prefix}level"]])


def _levels(table: pd.DataFrame) -> pd.MultiIndex:
    return _pairs(table, "").unique()


def _labels(levels: pd.MultiIndex) -> list[str]:
    return [f"{trait}: {level}" if trait else "all draws" for trait, level in levels]


def _edges(levels: pd.MultiIndex) -> np.ndarray:
    traits = levels.get_level_values(0)
    return np.flatnonzero(traits[1:] != traits[:-1]) + 0.5


def _paint(
    axes: Axes, table: pd.DataFrame, y: np.ndarray, x: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    coverage = np.full(shape, np.nan)
    coverage[y, x] = table["coverage"].where((table["draws"] >= FEWEST_DRAWS) | (table["verdict"] != ""))
    colours = ListedColormap(COLOURS).with_extremes(bad="0.8")
    axes.imshow(coverage, colours, BoundaryNorm(STEPS, len(COLOURS)), aspect="auto", interpolation="nearest")
    return coverage


def _finish(axes: Axes, levels: pd.MultiIndex, title: str, marks: str) -> None:
    axes.set_yticks(range(len(levels)), _labels(levels))
    axes.tick_params(length=0, labelsize=7)
    for edge in _edges(levels):
        axes.axhline(edge, color="black", lw=0.5)
    bar = axes.figure.colorbar(axes.images[0], ax=axes, location="bottom", pad=0.01, aspect=40, format="%.0f")
    bar.set_label(f"Coverage %. Grey: under {FEWEST_DRAWS} draws.\n{marks}", size=8)
    axes.figure.suptitle(title, size=10, wrap=True)
