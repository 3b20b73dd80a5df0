"""The commonest levels of a category, for models that cannot afford a term for each."""

import numpy as np

# Further levels hold under 2% of the rows each, so pooling them costs a model little.
MOST_INDICATORS = 50


def commonest_levels(
    codes: np.ndarray, most: int = MOST_INDICATORS, weight: np.ndarray | None = None
) -> np.ndarray:
    """The codes of up to `most` levels that occur, commonest first. NaN and negative codes are gaps.

    Equally common levels keep their own order, so the order of the rows does not matter.
    """
    known = codes >= 0
    sizes = np.bincount(codes[known].astype(np.intp), None if weight is None else weight[known])
    return np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]


def level_indicators(
    codes: np.ndarray, most: int = MOST_INDICATORS, weight: np.ndarray | None = None
) -> np.ndarray:
    """A column of 0 and 1 for each of the commonest levels. Gaps and rarer levels are 0 throughout."""
    return (codes[:, None] == commonest_levels(codes, most, weight)).astype(float)
