"""The range of an item, and imputed values held inside it."""

from collections.abc import Hashable, Sequence

import numpy as np

from gapsmooth.errors import DataError
from gapsmooth.survey.sample import Sample

# A value that this share of respondents give, and at least three, is a pile: the end of a scale, or a zero.
PILE = 0.01
MOST_SWEEPS = 200

Bound = float | np.ndarray


def item_bounds(
    label: Hashable, answers: np.ndarray, given: Sequence[float | None] | None
) -> tuple[float, float]:
    """The bounds given (None for an open side). Otherwise an item keeps its sign, or its two values."""
    low, high = float(answers.min()), float(answers.max())
    if given is not None:
        lowest, highest = -np.inf if given[0] is None else given[0], np.inf if given[1] is None else given[1]
        if not lowest <= low <= high <= highest:
            raise DataError(
                f"Column {label!r} runs from {low:g} to {high:g}, outside the bounds {tuple(given)}. "
                "Correct the values or the bounds."
            )
        return lowest, highest
    if np.isin(answers, (low, high)).all():
        return low, high
    # A hair from zero, so that logarithms stay finite.
    return low * 1e-6 if low >= 0 else -np.inf, high * 1e-6 if high <= 0 else np.inf


def is_pile(answers: np.ndarray, value: float) -> bool:
    return bool(np.sum(answers == value) >= max(3, PILE * len(answers)))


def plausible_range(answers: np.ndarray, bounds: tuple[float, float]) -> tuple[float, float]:
    """Where a completed file's values should lie, if its totals allow. No estimate depends on it.

    It ends at an extreme on which answers pile up, and at most halfway from the answers to a bound at zero.
    """
    (low, high), least, most = bounds, answers.min(), answers.max()
    low, high = max(low, least / 2) if low >= 0 else low, min(high, most / 2) if high <= 0 else high
    return least if is_pile(answers, least) else low, most if is_pile(answers, most) else high


def within_bounds(sample: Sample, wanted: np.ndarray) -> np.ndarray:
    """The nonrespondents' values inside the item's bounds. A total that they cannot reach ends there."""
    return _with_totals(sample, wanted, wanted, *sample.bounds)


def within_preferred(
    sample: Sample, values: np.ndarray, wanted: np.ndarray, low: Bound, high: Bound
) -> np.ndarray:
    """`values`, moved to the totals of `wanted`. They pass `low` and `high` only if a total needs it."""
    weight = sample.weight[sample.missing]
    for codes in _codings(sample):
        least, total, most = (
            np.bincount(codes, weight * np.where(weight > 0, end, 0)) for end in (low, wanted, high)
        )
        beyond = ((total < least) | (total > most))[codes]
        values = np.where(beyond, wanted, values)
        low, high = np.where(beyond, sample.bounds[0], low), np.where(beyond, sample.bounds[1], high)
    moved = _with_totals(sample, values, wanted, low, high)
    gaps = [
        np.abs(np.bincount(codes, weight * (moved - wanted))).max(initial=0) for codes in _codings(sample)
    ]
    if max(gaps) <= 1e-10 * (weight @ np.abs(wanted)):
        return moved
    # Crossed domains can be out of reach together, though each is within it.
    return _with_totals(sample, moved, wanted, *sample.bounds)


def _codings(sample: Sample) -> list[np.ndarray]:
    return [codes[sample.missing] for codes in sample.planned] + [np.zeros(sample.missing.sum(), np.intp)]


def _with_totals(
    sample: Sample, values: np.ndarray, wanted: np.ndarray, low: Bound, high: Bound
) -> np.ndarray:
    """Clip, and take each planned domain's excess back from its rows in proportion to their room."""
    weight, values, codings = sample.weight[sample.missing], np.clip(values, low, high), _codings(sample)
    close = 1e-13 * np.abs(wanted).max(initial=0)
    for _ in range(MOST_SWEEPS):
        before = values
        for codes in codings:
            excess = np.bincount(codes, weight * (values - wanted))[codes]
            room = np.where(excess > 0, values - low, high - values)
            unlimited = np.isinf(room)
            room = np.where(np.bincount(codes, weight * unlimited)[codes] > 0, unlimited, room)
            room[np.isinf(room)] = 0
            total_room = np.bincount(codes, weight * room)[codes]
            share = np.divide(excess, total_room, out=np.zeros(len(values)), where=total_room > 0)
            values = np.clip(values - share * room, low, high)
        if np.abs(values - before).max(initial=0) <= close:
            break
    return values
