"""A curve's effects: a panel for each covariate, and a surface for each pair."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

CURVE, OBSERVED, IMPUTED = "#0b5394", "#6b7280", "#d55e00"
SUBGROUPS = CURVE, "#c0392b", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", *colormaps["Dark2"](range(2, 8))
MOST_LABELS = 20


@dataclass(frozen=True)
class Axis:
    """A covariate at the numbers in `grid`. If it is discrete, `levels` names them."""

    name: str
    grid: np.ndarray
    levels: Sequence[Any] | None
    log_width: float | None
    share_missing: float

    @property
    def label(self) -> str:
        return self.name + (f" ({max(self.share_missing, 0.01):.0%} missing)" if self.share_missing else "")

    def places(self, values: np.ndarray) -> np.ndarray:
        return values if self.levels is None else np.interp(values, self.grid, np.arange(len(self.grid)))


@dataclass(frozen=True)
class Points:
    """The data about a curve: single rows, or the means of bins of rows."""

    values: np.ndarray
    heights: np.ndarray
    imputed: np.ndarray
    binned: bool


@dataclass(frozen=True)
class EffectPanel:
    """`tables` holds the effect in each subgroup of the column `by`. `rug` has the imputed values."""

    axis: Axis
    tables: Mapping[str, pd.DataFrame]
    by: str
    points: Points | None
    rug: np.ndarray


@dataclass(frozen=True)
class SurfacePanel:
    """`heights` and `supported` have a row for each value of `up`. `rows` are the data's pairs of values."""

    across: Axis
    up: Axis
    heights: np.ndarray
    supported: np.ndarray
    rows: np.ndarray


def plot_effects(
    panels: Sequence[EffectPanel | SurfacePanel], outcome: str, band: str | None, limits: tuple[float, float],
    is_ratio: bool,
) -> Figure:  # fmt: skip
    """`band` names the intervals, if there are any. The outcome stays within `limits`."""
    figure, axes = panel_grid(len(panels))
    for axis, panel in zip(axes, panels, strict=True):
        if isinstance(panel, SurfacePanel):
            _draw_surface(figure, axis, panel, outcome)
        else:
            _draw_effect(axis, panel)
            _set_height(axis, panel, limits, is_ratio)
    if curves := [panel for panel in panels if isinstance(panel, EffectPanel)]:
        figure.supylabel(fill(outcome, 36), fontsize="medium", parse_math=False)
        columns = 2 * min(len(panels), 3)
        figure.legend(handles=_key(curves, band), loc="outside upper center", ncols=columns, frameon=False)
    return figure


def panel_grid(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with this many small panels, row by row."""
    columns = count if count <= 4 else 4 if count <= 16 else 6
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(3.3 * columns, 5), 2.6 * rows + 0.7), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain_text(text: Any) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def set_levels(axis: Axes, places: np.ndarray, levels: Any) -> None:
    step = math.ceil(len(places) / MOST_LABELS)
    labels = [f"{level:g}" if isinstance(level, float) else plain_text(level) for level in levels][::step]
    crowded = len(labels) * max(map(len, labels)) > 30
    axis.set_xticks(places[::step], labels, rotation=35 * crowded, ha="right" if crowded else "center")


def _key(panels: Sequence[EffectPanel], band: str | None) -> list[Line2D | Patch]:
    handles: list[Line2D | Patch] = [Line2D([], [], color=CURVE, label="curve")]
    handles += [Patch(color=CURVE, alpha=0.25, linewidth=0, label=band)] * (band is not None)
    if points := next((panel.points for panel in panels if panel.points), None):
        label = "data, binned" if points.binned else "partial residual"
        handles.append(Line2D([], [], color=OBSERVED, marker=".", linestyle="", label=label))
    if any(len(panel.rug) for panel in panels):
        marker = "." if points and not points.binned else "|"
        handles.append(Line2D([], [], color=IMPUTED, marker=marker, linestyle="", label="imputed value"))
    if not all(table["supported"].all() for panel in panels for table in panel.tables.values()):
        handles.append(Line2D([], [], color="black", linestyle=":", label="unsupported"))
    return handles


def _draw_effect(axis: Axes, panel: EffectPanel) -> None:
    along, count, lines = panel.axis, len(panel.tables), []
    for place, table in enumerate(panel.tables.values()):
        colour = SUBGROUPS[place % len(SUBGROUPS)]
        lines.append(Line2D([], [], color=colour))
        if along.levels is None:
            _draw_curve(axis, along.grid, table, colour, 0.25 if count == 1 else 0.15)
        else:
            centres = np.arange(len(table)) + 0.7 * ((place + 0.5) / count - 0.5)
            _draw_levels(axis, centres, 0.7 / count, table, colour)
    if along.levels is None:
        _set_scale(axis, "x", along)
    else:
        set_levels(axis, np.arange(len(along.grid)), along.levels)
    if panel.points is not None:
        _draw_points(axis, along, panel.points)
    rug = _jittered(along, panel.rug[(panel.rug >= along.grid[0]) & (panel.rug <= along.grid[-1])])
    axis.vlines(rug, 0, 0.035, transform=axis.get_xaxis_transform(), color=IMPUTED, alpha=0.4, linewidth=0.6)
    axis.set_xlabel(along.label, parse_math=False)
    if panel.by:
        labels, title = list(map(plain_text, panel.tables)), plain_text(panel.by)
        axis.legend(lines, labels, title=title, frameon=False, fontsize="x-small", title_fontsize="x-small")


def _draw_curve(axis: Axes, grid: np.ndarray, table: pd.DataFrame, colour: Any, shade: float) -> None:
    axis.fill_between(grid, table["lower"], table["upper"], color=colour, alpha=shade, linewidth=0, zorder=2)
    axis.plot(grid, table["estimate"], color=colour, linestyle=":", zorder=3)
    axis.plot(grid, table["estimate"].where(table["supported"]), color=colour, zorder=3)


def _draw_levels(axis: Axes, centres: np.ndarray, width: float, table: pd.DataFrame, colour: Any) -> None:
    height, bottom = (table["upper"] - table["lower"]).fillna(0), table["lower"].fillna(table["estimate"])
    axis.bar(centres, height, width, bottom, color=colour, alpha=0.25, zorder=2)
    styles = ["-" if supported else ":" for supported in table["supported"]]
    left, right = centres - width / 2, centres + width / 2
    axis.hlines(table["estimate"], left, right, colors=colour, linestyles=styles, zorder=3)  # type: ignore[arg-type]


def _draw_points(axis: Axes, along: Axis, points: Points) -> None:
    places = along.places(points.values) if points.binned else _jittered(along, points.values)
    size, shade = (14, 0.9) if points.binned else (5, 0.45)
    for rows, colour in ((~points.imputed, OBSERVED), (points.imputed, IMPUTED)):
        axis.scatter(
            places[rows], points.heights[rows], s=size, color=colour, alpha=shade, linewidths=0, zorder=1
        )


def _jittered(along: Axis, values: np.ndarray) -> np.ndarray:
    jitter = 0 if along.levels is None else np.random.default_rng(0).uniform(-0.3, 0.3, len(values))
    return along.places(values) + jitter


def _draw_surface(figure: Figure, axis: Axes, panel: SurfacePanel, outcome: str) -> None:
    """Where the pair of values does not occur, the surface is left blank."""
    heights = np.ma.masked_where(~panel.supported & panel.supported.any(), panel.heights)
    filled = axis.contourf(panel.across.grid, panel.up.grid, heights, 12, cmap="viridis")
    axis.scatter(panel.rows[:, 0], panel.rows[:, 1], s=2, color="white", alpha=0.5, linewidths=0)
    figure.colorbar(filled, ax=axis).set_label(fill(outcome, 36), fontsize="small", parse_math=False)
    _set_scale(axis, "x", panel.across)
    _set_scale(axis, "y", panel.up)
    axis.set_xlabel(panel.across.label, parse_math=False)
    axis.set_ylabel(panel.up.label, parse_math=False)


def _set_scale(axis: Axes, direction: str, along: Axis) -> None:
    set_scale, set_limits = (
        (axis.set_xscale, axis.set_xlim) if direction == "x" else (axis.set_yscale, axis.set_ylim)
    )
    if along.log_width:
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(along.log_width) + 0.5), linscale=0.5)
    set_limits(along.grid[0], along.grid[-1])


def _set_height(axis: Axes, panel: EffectPanel, limits: tuple[float, float], is_ratio: bool) -> None:
    """Show the curve, and most of the band and the data: a few far points should not flatten it."""
    table = pd.concat(panel.tables.values())
    table = table[table["supported"]] if table["supported"].any() else table
    share = 0.02 if panel.axis.levels is None else 0.0
    shown = [*table["estimate"], table["lower"].quantile(share), table["upper"].quantile(1 - share)]
    if panel.points is not None and len(panel.points.heights):
        shown += list(np.quantile(panel.points.heights, [0, 1] if panel.points.binned else [0.025, 0.975]))
    heights = np.array(shown)
    heights = np.log(heights[heights > 0]) if is_ratio else heights
    low, high = np.nanmin(heights), np.nanmax(heights)
    margin = 0.1 * (high - low) or 1.0
    if is_ratio:
        axis.set(yscale="log", ylim=np.exp([low - margin, high + margin]))
        axis.axhline(1, color=OBSERVED, linewidth=0.6, zorder=0)
        axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high - low < 6 else (1,)))
        axis.yaxis.set_major_formatter("{x:g}")
        axis.yaxis.set_minor_formatter(NullFormatter())
    else:
        axis.set_ylim(max(low - margin, limits[0] - margin / 4), min(high + margin, limits[1] + margin / 4))
