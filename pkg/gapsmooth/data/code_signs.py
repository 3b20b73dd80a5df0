"""Which values of a numeric column are probably codes for a missing answer, such as 9, 98 or -999.

A value is suspected when it is spelled like a code and its rows could hardly be there by chance: not in a
tail as heavy as the column's own, nor in a heap like its other heaps. A lone outlier is rarely spelled so.
"""

import re

import numpy as np
from scipy.special import gammainc

from gapsmooth.data.columns import COINCIDENCE, MOST_CODES

_LONG_CODE = re.compile(r"-?(99+\d?|7{3,}|8{3,}|6{3,}|5{3,})(\.9+\d?)?")
_SHORT_CODE = re.compile(r"-[1-9]|[789]|-?(77|88|9[5-8]|9\.9+)")


def looks_like_code(value: float) -> bool:
    # Seven digits, since single precision stores 99.9 as 99.9000015.
    text = f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}" if abs(value) < 1e4 else f"{value:.15g}"
    return bool(_LONG_CODE.fullmatch(text) or _SHORT_CODE.fullmatch(text))


def suspected_codes(values: np.ndarray) -> list[float]:
    """The suspects among the values, in rising order. NaN is passed over."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    found: list[float] = []
    # Each sign can hide another: a scale shows its 9 only once its -1 and its 999 are set aside.
    while len(levels) > 1 and (
        codes := _beyond_the_rest(levels, counts, 1)
        or _beyond_the_rest(-levels[::-1], counts[::-1], -1)
        or _heaps(levels, counts)
        or _lone_minus_one(levels, counts)
    ):
        found += codes
        kept = ~np.isin(levels, codes)
        levels, counts = levels[kept], counts[kept]
    return sorted(found)


def _beyond_the_rest(levels: np.ndarray, counts: np.ndarray, sign: int) -> list[float]:
    """The run of codes at the top of `levels` that is least likely to be their tail.

    With a `sign` of -1 the levels come mirrored, so that their bottom is looked at.
    """
    chances = {}
    for start in range(len(levels) - 1, 0, -1):
        if levels[start] <= 0 or not looks_like_code(sign * levels[start]):
            break
        if _could_be_codes(levels[start:], levels[:start], sign):
            chances[start] = _log_chance(levels, counts, start, sign)
    if not chances or min(chances.values()) >= np.log(COINCIDENCE):
        return []
    return [float(sign * level) for level in levels[min(chances, key=chances.__getitem__) :]]


def _is_scale(levels: np.ndarray) -> bool:
    return bool(np.isin(np.abs(levels), np.arange(MOST_CODES + 1)).all())


def _could_be_codes(codes: np.ndarray, rest: np.ndarray, sign: int) -> bool:
    """Short codes are also ordinary numbers: 8 cylinders, a dose of 0 or 88, a scale from -2 to 2."""
    if len(rest) == 1:
        return bool(codes[0] > 90 and codes[-1] >= 99 and codes[0] > 2 * rest[0])
    if codes[0] >= 9.5:
        return True
    if sign < 0:
        return bool(codes[0] == 9 or (rest[-1] <= 0 and not -rest[0] == codes[-1] <= 5))
    if not _is_scale(rest[rest >= 0]) or rest[0] > 1:
        return False
    # With no 9 beside them: 8 after a scale of up to five, and 7 after yes and no.
    return bool(codes[-1] >= 9 or (rest[-1] <= (5 if codes[0] == 8 else 2) and (np.diff(rest) == 1).all()))


def _log_chance(levels: np.ndarray, counts: np.ndarray, start: int, sign: int) -> float:
    """Roughly, the log of the chance that real values would fall on `levels[start:]` and nowhere between."""
    codes, rest, n_coded = levels[start:], levels[:start], counts[start:].sum()
    gap, top = codes[0] - rest[-1], rest[-MOST_CODES:]
    is_far = gap > np.ptp(rest)
    crosses_zero = sign < 0 and rest[-1] <= 0
    if len(rest) == 1:
        step = 1.0
    elif is_far or crosses_zero or _is_scale(rest):
        step = np.diff(rest).min()
    else:
        step = np.diff(top).mean()  # So that a ceiling just above the other values is not a gap.
    if gap < 1.5 * step:
        return 0.0
    # In a tail that only thins, a row is no likelier to land on a code than on any value before it.
    chance = n_coded * np.log(min(len(codes) * step / (codes[-1] - rest[-1]), 1))
    if _is_scale(rest) or (crosses_zero and (rest[-1] < 0 or codes[0] >= 7)):
        chance += _log_chance_of_cliff(counts[:start])
        if sign > 0 and codes[-1] < MOST_CODES and _may_be_group_sizes(levels, counts, start):
            chance /= codes[-1]
    elif n_coded == 1 and f"{codes[0]:.15g}".strip("9."):
        chance += 2 * np.log(MOST_CODES)  # Beside 999 are many rarer codes, and an outlier may hit any.
    if len(rest) > 2 and codes[0] > MOST_CODES and (is_far or n_coded > 1):
        centre = rest[np.searchsorted(np.cumsum(counts[:start]), counts[:start].sum() / 2)]
        chance += _log_chance_of_reaching(codes[0] - centre, top[top > centre] - centre)
    return float(chance)


def _may_be_group_sizes(levels: np.ndarray, counts: np.ndarray, start: int) -> bool:
    """One household of nine is nine rows at 9. Sizes start at 1, and divide their counts or thin out."""
    if levels[0] != 1:
        return False
    thins_out = levels[start - 1] > 5 and counts[start - 1] < counts.max() / 2
    return bool((counts % levels == 0).all() or (thins_out and counts[start:].sum() <= 2 * levels[-1]))


def _log_chance_of_cliff(counts: np.ndarray) -> float:
    """That counts which thin like the last two have nothing at the next value, as where a scale ends."""
    return -counts[-1] * np.log1p(min(counts[-1] / counts[-2], 1)) if len(counts) > 1 else 0.0


def _log_chance_of_reaching(value: float, top: np.ndarray) -> float:
    """That the next record is as large as `value`, in a Pareto tail whose index is learnt from the `top`."""
    if len(top) < 2:
        return 0.0
    return -(len(top) - 1) * np.log1p(np.log(value / top[-1]) / np.log(top / top[0]).sum())


def _heaps(levels: np.ndarray, counts: np.ndarray) -> list[float]:
    """Codes among the answers, such as 9999 among incomes, that are far commoner than any value near them."""
    found = []
    candidates = [place for place in np.flatnonzero(counts > 3) if _could_heap(levels[place], levels)]
    ordinary = np.delete(np.arange(len(levels)), [*candidates, *np.flatnonzero(levels == 0)])
    for place in candidates if len(ordinary) > MOST_CODES else ():
        distance = np.abs(levels[ordinary] - levels[place])
        # Wide enough to take in the round numbers, and prices such as 199, on which real answers heap.
        reach = max(2 * abs(levels[place]), np.partition(distance, MOST_CODES)[MOST_CODES])
        near = counts[ordinary[distance <= reach]]
        if counts[place] > 3 * near.max() and gammainc(counts[place], near.mean()) < COINCIDENCE:
            found.append(float(levels[place]))
    return found


def _could_heap(value: float, levels: np.ndarray) -> bool:
    if -9 <= value < 0:
        return looks_like_code(value) and not (levels[: np.searchsorted(levels, 0)] % 1).any()
    return abs(value) >= 99 and looks_like_code(value)


def _lone_minus_one(levels: np.ndarray, counts: np.ndarray) -> list[float]:
    """Many rows at -1 and none at -2, under counts that are otherwise never negative."""
    if levels[0] != -1 or levels[1] != 0 or levels[-1] < MOST_CODES or (levels % 1).any():
        return []
    return [-1.0] if _log_chance_of_cliff(counts[1::-1]) < 2 * np.log(COINCIDENCE) else []
