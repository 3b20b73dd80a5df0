"""The outcome of recomputing a result in R."""

import html
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

ROWS_PRINTED = 30
COLUMNS = ["quantity", "row", "ours", "r", "difference", "agrees", "r_function"]


class Agreement:
    """Our figures beside R's. It is true if something was compared, and all of it agrees.

    Two figures agree if they differ by at most `tolerance` times the larger. A figure near zero is measured
    against its own scale instead, as a covariance is against the two standard errors. `notes` says what R has
    no counterpart for, and `versions` which R and packages were used.
    """

    def __init__(self, title: str, tolerance: float, versions: Mapping[str, str]) -> None:
        self.title, self.tolerance, self.versions = title, tolerance, dict(versions)
        self.notes: list[str] = []
        self._rows: list[tuple[Any, ...]] = []

    def compare(
        self,
        quantity: str,
        rows: Iterable[Any],
        ours: Any,
        theirs: Any,
        function: str,
        scale: Any = 0.0,
        comparable: Any = True,
    ) -> None:
        """Add figures. Those that are not `comparable` differ on purpose, and are listed with no verdict."""
        rows = list(rows)
        ours, theirs, scale, comparable = (
            np.broadcast_to(np.ravel(part), len(rows)) for part in (ours, theirs, scale, comparable)
        )
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        difference = np.subtract(ours, theirs, out=np.zeros(len(rows)), where=~same)
        size = np.fmax(np.maximum(np.abs(ours), np.abs(theirs)), scale)
        close = same | (np.isfinite(difference) & (np.abs(difference) <= self.tolerance * size))
        for k, row in enumerate(rows):
            verdict = bool(close[k]) if comparable[k] else pd.NA
            self._rows.append((quantity, spelled(row), ours[k], theirs[k], difference[k], verdict, function))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def part(self) -> "Agreement":
        """An empty one with the same settings, to be taken back with `include`."""
        return Agreement(self.title, self.tolerance, self.versions)

    def include(self, part: "Agreement", prefix: str = "") -> None:
        self._rows += [
            (quantity, f"{prefix}: {row}" if prefix else row, *rest) for quantity, row, *rest in part._rows
        ]
        for text in part.notes:
            self.note(text)

    def to_frame(self) -> pd.DataFrame:
        """`ours`, `r`, `difference`, `agrees` and `r_function`, by quantity and row."""
        types = dict.fromkeys(COLUMNS[2:5], float) | {"agrees": "boolean"}
        return pd.DataFrame(self._rows, columns=COLUMNS).astype(types).set_index(COLUMNS[:2])

    @property
    def disagreements(self) -> pd.DataFrame:
        table = self.to_frame()
        return table[~table["agrees"].fillna(True)]

    @property
    def compared(self) -> int:
        return int(self.to_frame()["agrees"].count())

    @property
    def agrees(self) -> bool:
        return self.compared > 0 and self.disagreements.empty

    def __bool__(self) -> bool:
        return self.agrees

    def _verdict(self) -> str:
        used = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        if not self.compared:
            return f"{self.title}: R has nothing to compare this with"
        count = f"all {self.compared:,} figures agree"
        if not self.agrees:
            count = f"{len(self.disagreements):,} of {self.compared:,} figures DISAGREE"
        return f"{self.title}: {count} with R, at a tolerance of {self.tolerance:g} ({used})"

    def _shown(self) -> tuple[pd.DataFrame, list[str]]:
        """Disagreements first; of a long table, then the first rows of each quantity."""
        table, notes = self.to_frame(), list(self.notes)
        if len(table) > ROWS_PRINTED:
            notes.insert(0, f"{ROWS_PRINTED} of {len(table):,} rows are shown; to_frame() has all.")
        turn = table.groupby(level="quantity").cumcount().to_numpy()
        fine = table["agrees"].fillna(True).to_numpy(bool)
        chosen = np.sort(np.lexsort((turn, fine))[:ROWS_PRINTED])
        table = table.iloc[chosen[np.argsort(fine[chosen], kind="stable")]]
        text = {name: table[name].map("{:.12g}".format) for name in ("ours", "r")}
        verdicts = ["see note" if x is pd.NA else "yes" if x else "NO" for x in table["agrees"]]
        return table.assign(
            **text, difference=table["difference"].map("{:.2g}".format), agrees=verdicts
        ), notes

    def __repr__(self) -> str:
        table, notes = self._shown()
        return "\n".join(
            [self._verdict(), *[table.to_string()] * (len(table) > 0), *(f"- {n}" for n in notes)]
        )

    def _repr_html_(self) -> str:
        table, notes = self._shown()
        items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
        heading = f"<p><strong>{html.escape(self._verdict())}</strong></p>"
        return f"<div>{heading}{table.to_html(escape=True)}<ul>{items}</ul></div>"


def spelled(label: Any) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def compare_covariances(
    agreement: Agreement, labels: Any, ours: np.ndarray, theirs: np.ndarray, function: str, scale: np.ndarray
) -> None:
    """Each pair of rows once. `scale` is each row's standard error."""
    first, second = np.triu_indices(len(labels), 1)
    pairs = [f"{spelled(labels[i])} with {spelled(labels[j])}" for i, j in zip(first, second, strict=True)]
    agreement.compare(
        "covariance",
        pairs,
        ours[first, second],
        theirs[first, second],
        function,
        scale[first] * scale[second],
    )
