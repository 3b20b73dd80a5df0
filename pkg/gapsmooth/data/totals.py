"""Rows that are no observations: totals, subtotals and notes."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import pandas as pd

from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError

# Sums are taken for totals once chance would give them to under one table in this many.
ODDS = 1_000
WHOLE_TABLE = -1
KEEP_TOTALS = "keep_totals"
_TOTAL = r"(grand |sub-?|sous-)?tota(ls?|ux|le|al)( g[ée]n[ée]ral)?\W*"
_SUMMARY = rf"{_TOTAL}|(sum|somme|summe|gesamt|insgesamt|ensemble|average|mean|moyenne)\W*"


def refuse_totals(frame: pd.DataFrame) -> None:
    """For a table made in Python, which is checked at every call and so gets only the quick search."""
    # Without text, no row can be labelled as a total.
    if frame.attrs.get(KEEP_TOTALS) or not any(map(pd.api.types.is_string_dtype, frame.dtypes)):
        return
    for rows, cause in suspect_rows(frame, thorough=False):
        raise DataError(
            f"{cause} in row {listing(frame.index[rows])}, which looks like a total or a note. Drop it; or, "
            f"if it is data, set frame.attrs[{KEEP_TOTALS!r}] = True."
        )


def suspect_rows(frame: pd.DataFrame, thorough: bool = True) -> Iterator[tuple[list[int], str]]:
    """Positions of rows, and what is amiss. Unless `thorough`, sums are sought only beside a grand total."""
    n_filled = frame.notna().to_numpy().sum(axis=1)
    labelled = np.zeros(len(frame), dtype=bool)
    for label, series in frame.items():
        if series.dtype.kind != "O":
            continue
        codes, levels = pd.factorize(series.astype("string"))
        is_first = label == frame.columns[0]
        once = np.append(np.bincount(codes[codes >= 0]) == 1, False)[codes]
        total, summary = (
            np.append(levels.str.fullmatch(words, case=False), False)[codes] for words in (_TOTAL, _SUMMARY)
        )
        labelled |= summary | ((codes < 0) & ((codes < 0).sum() == 1) & is_first)
        # "Average" may be an answer, and Somme a place, so such a word counts only at the table's end.
        found = total & once
        # Subtotals do not follow one another, as the rows of a category named "Total" do.
        found[-1] |= (total[-1] and not (total[:-2] & total[1:-1]).any()) or (summary[-1] and once[-1])
        if is_first and frame.shape[1] > 1 and (alone := once & (n_filled == 1)).any():
            found[alone] |= _is_note(levels[codes[alone]], levels.delete(codes[alone]))
        if rows := np.flatnonzero(found).tolist():
            yield rows, f"Column {label!r} has {series.iloc[rows[0]]!r}"
    numbers = frame.select_dtypes("number", exclude=["timedelta", "complex"])
    # A grand total is half of its column's sum, or a third if there are subtotals too.
    if not (thorough or labelled.any() or (numbers.max() > numbers.sum() / 4).any()):
        return
    values = np.nan_to_num(numbers.to_numpy(dtype=float, na_value=np.nan), posinf=0, neginf=0)
    for step in (1, -1):
        if rows := _sums(values[::step], labelled[::step]):
            yield sorted(np.arange(len(frame))[::step][rows]), "The sum of other rows stands"


def _is_note(texts: pd.Index, others: pd.Index) -> np.ndarray:
    """Text alone in its row may name a unit that gave no answer, unless it is unlike the other names."""
    unlike = texts.str.len() > 2 * max(others.str.len(), default=0)
    for prose in (r"[:：]|^[*†#(`]", r"\S+ \S+ \S+ \S"):
        unlike |= texts.str.contains(prose) & ~others.str.contains(prose).any()
    return np.asarray(unlike, dtype=bool)


def _sums(values: np.ndarray, labelled: np.ndarray) -> list[int]:
    """The rows that add up the block above them, or all other rows, beyond what chance explains."""
    found = [match for column in values.T if column.any() for match in _matches(column)]
    matches = pd.DataFrame(found, columns=["row", "start", "share", "evidence"]).sort_values("share")
    # Columns in proportion, such as an amount in two currencies, are one piece of evidence.
    matches = matches[~(matches.groupby(["row", "start"])["share"].diff() < 1 / ODDS)]
    # Evidence builds up over blocks that follow one another. Any other block was picked from many.
    runs: dict[int, tuple[float, list[int]]] = {0: (0.0, []), WHOLE_TABLE: (0.0, [])}
    for (row, start), evidence in matches.groupby(["row", "start"])["evidence"].sum().items():
        before, rows = runs.get(start, (-np.log(max(len(values), (row - start) ** 2)), []))
        # Each number in a total's row is a sum or not, with even odds.
        evidence += before - np.log(2) * np.count_nonzero(values[row]) + np.log(ODDS) * labelled[row]
        if evidence > runs.get(row + 1, (-np.log(len(values)), []))[0]:
            runs[row + 1] = evidence, [*rows, row]
    evidence, rows = max(runs.values())
    return rows if evidence > np.log(ODDS) else []


def _matches(column: np.ndarray) -> Iterator[tuple[int, int, float, float]]:
    """Each row that is a sum, its block's first row, the largest part's share, and -log of its chance."""
    # In units of the last digit, sums are exact, and k rounded parts miss their total by under √k.
    units = np.rint(column / 10 ** np.ceil(np.log10(np.abs(column).sum())) * 1e15).astype(np.int64)
    if len(rows := np.flatnonzero(units)) < 3:
        return
    units = units[rows] // np.gcd.reduce(units)
    whole = np.abs(2 * units - units.sum()).argmin()
    blocks = [(whole, WHOLE_TABLE, np.delete(units, whole))]
    if units.min() >= 0:
        # A value that many rows share is no surprise.
        ranked, before = np.sort(units), np.cumsum(units) - units
        ends = np.flatnonzero(~np.isin(units, ranked[2:][ranked[2:] == ranked[:-2]]))
        starts = np.searchsorted((before[1:] + before[:-1]) / 2, before[ends] - units[ends])
        close = (ends > starts + 1) & (
            np.abs(before[ends] - before[starts] - units[ends]) ** 2.0 <= ends - starts
        )
        blocks += [(i, rows[j - 1] + 1 if j else 0, units[j:i]) for i, j in np.c_[ends, starts][close]]
    for end, start, parts in blocks:
        miss, size, largest = abs(parts.sum() - units[end]), float(abs(units[end])), np.abs(parts).max()
        # In a series that doubles, each term is nearly the sum of those before it.
        if miss <= np.sqrt(len(parts)) and size not in (0, 2 * largest):
            # Beyond the largest part, a tail as heavy as that of firms' sizes has density largest / size².
            chance = (2 * miss + _grain(parts, int(size))) / size * min(largest / size, 1)
            yield rows[end], start, largest / size, -np.log(chance * (1 + (np.abs(parts) > size).sum()))


def _grain(parts: np.ndarray, size: int) -> float:
    """The step between possible sums: 500 for heaped incomes, or w for weights w, 2w, 3w, however rounded."""
    largest = int(np.abs(parts).max())
    # Few numbers come within rounding of a fraction as simple as this.
    share = Fraction(largest, size).limit_denominator(int(np.sqrt(size) / 10) + 1)
    return size / share.denominator if share and abs(share * size - largest) <= 1 else np.gcd.reduce(parts)
