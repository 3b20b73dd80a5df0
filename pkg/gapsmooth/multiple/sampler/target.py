"""A column as the models of it see it."""

from dataclasses import dataclass

import numpy as np

from gapsmooth.multiple.support import Support


@dataclass(frozen=True)
class Target:
    """The column at `position`. The arrays have an entry for each row.

    Attributes
    ----------
    observed, learns, needed
        The rows in which it was seen, those that its models are fitted to, and those with its holes too.
    limits
        For a censored column, the limit of each censored row, and NaN elsewhere.
    is_weighed
        Whether outcomes choose among its candidates.
    """

    position: int
    support: Support
    observed: np.ndarray
    learns: np.ndarray
    needed: np.ndarray
    limits: np.ndarray | None = None
    is_weighed: bool = False

    def seen(self, values: np.ndarray, without: float = np.nan) -> tuple[np.ndarray, np.ndarray]:
        """The rows to learn from and their values, leaving out any that equal `without`."""
        own = values[:, self.position]
        rows = np.flatnonzero(self.learns & ~np.isnan(own) & (own != without))
        return rows, own[rows]
