"""A study's figures as text."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
import pandas as pd

from gapsmooth.studies.measures import COUNTS, COVERAGES, MEASURES

HEADINGS = {
    "relative_bias": "RB %",
    "rmse": "RMSE",
    "ise": "ISE",
    "relative_efficiency": "RE %",
    "variance_bias": "variance bias %",
    "full_coverage": "full coverage %",
} | {name: f"{name} %" for name in COVERAGES}


class Printed(ABC):
    """Results that show as titled tables: in plain text, Markdown or a notebook."""

    legend: str

    @abstractmethod
    def sections(self) -> list[tuple[str, pd.DataFrame]]:
        """The printed tables, as headings and cells of text."""

    def to_markdown(self) -> str:
        """The printed tables, as Markdown."""
        return "\n\n".join(
            [*(f"{title}\n\n{markdown(cells)}" for title, cells in self.sections()), self.legend]
        )

    def __repr__(self) -> str:
        tables = (f"{title}\n{cells.to_string(index=False)}" for title, cells in self.sections())
        return "\n\n".join([*tables, self.legend])

    def _repr_html_(self) -> str:
        tables = (
            f"<p><strong>{html.escape(title)}</strong></p>{cells.to_html(index=False, escape=True)}"
            for title, cells in self.sections()
        )
        return f"<div>{''.join(tables)}<p><small>{self.legend}</small></p></div>"


def heading(name: str) -> str:
    if name.startswith("published_"):
        return f"published {heading(name.removeprefix('published_'))}"
    return HEADINGS.get(name, name).replace("_", " ")


def readable(table: pd.DataFrame, hidden: Iterable[str] = ()) -> pd.DataFrame:
    """Text cells, each figure with its Monte Carlo error. A dash marks what does not apply."""
    table = table.reset_index().drop(columns=list(hidden), errors="ignore")
    cells = {}
    for name in table.columns:
        if name.endswith("_mcse") or (name in COUNTS[2:] and not table[name].any()):
            continue
        errors = table.get(f"{name}_mcse", np.full(len(table), np.nan))
        rough = name in (*MEASURES, "full_coverage") or f"{name}_mcse" in table
        cells[heading(name)] = [
            "-" if pd.isna(value) else _figure(value, mcse, name) if rough else _plain(value)
            for value, mcse in zip(table[name], errors, strict=True)
        ]
    return pd.DataFrame(cells)


def markdown(cells: pd.DataFrame) -> str:
    rows = [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]
    escaped = ([re.sub(r"([|<\\])", r"\\\1", " ".join(cell.split())) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def _plain(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _figure(value: float, mcse: float, name: str) -> str:
    """Two digits of the Monte Carlo error set the decimals."""
    scale = mcse if mcse > 0 else abs(value) / 10
    decimals = max(1 - int(np.floor(np.log10(scale))), 0) if 0 < scale < np.inf else 0
    if name.endswith(("coverage", "efficiency", "variance_bias", "relative_bias")):
        decimals = min(decimals, 2 if name == "relative_bias" else 1)
    pattern = "z.3g" if decimals > 8 or scale > 1e9 else f"z,.{decimals}f"
    return f"{value:{pattern}}" + (f" ({mcse:{pattern}})" if mcse > 0 else "")
