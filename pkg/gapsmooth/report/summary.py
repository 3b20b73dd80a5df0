"""A result in words: labelled facts, tables and cautions, as text or HTML."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

WIDTH = 100


@dataclass(frozen=True, repr=False)
class Summary:
    """`tables` are frames, estimates, or anything else with `repr` and an escaped `_repr_html_`."""

    title: str
    facts: Mapping[str, str]
    tables: Sequence[Any] = ()
    cautions: Sequence[str] = ()

    def __repr__(self) -> str:
        indent = max(map(len, self.facts), default=0) + 2
        facts = [_hanging(name.ljust(indent), fact) for name, fact in self.facts.items()]
        head = "\n".join([self.title, "=" * min(len(self.title), WIDTH), *facts])
        return "\n\n".join(
            [head, *map(repr, self.tables), *(_hanging("Caution: ", c) for c in self.cautions)]
        )

    def _repr_html_(self) -> str:
        left = ' style="text-align: left; vertical-align: top"'
        facts = "".join(
            f"<tr><th{left}>{html.escape(name)}</th><td{left}>{html.escape(fact)}</td></tr>"
            for name, fact in self.facts.items()
        )
        tables = "".join(table._repr_html_() for table in self.tables)
        cautions = "".join(
            f'<p class="caution"><strong>Caution:</strong> {html.escape(text)}</p>' for text in self.cautions
        )
        return f"<div><h3>{html.escape(self.title)}</h3><table>{facts}</table>{tables}{cautions}</div>"


@dataclass(frozen=True, repr=False)
class Table:
    """A frame under a title."""

    title: str
    frame: pd.DataFrame

    @property
    def _shown(self) -> pd.DataFrame:
        """A nullable column leaves blank the figures that do not apply, such as the mean of a category."""
        shown = self.frame.copy()
        for position in np.flatnonzero(shown.dtypes == "Float64"):
            cells = ["" if pd.isna(value) else _figure(value) for value in shown.iloc[:, position]]
            shown.isetitem(position, cells)
        return shown

    def __repr__(self) -> str:
        return f"{self.title}\n{self._shown.to_string(float_format=_figure)}"

    def _repr_html_(self) -> str:
        table = self._shown.to_html(float_format=_figure)
        return f"<div><p><strong>{html.escape(self.title)}</strong></p>{table}</div>"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"


def _hanging(lead: str, text: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
