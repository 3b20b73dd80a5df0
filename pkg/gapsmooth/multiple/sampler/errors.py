"""A kernel density of an outcome's errors, as a table that is quick to look up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapsmooth.runtime.compiling import compiled

CELLS = 512
# Errors e are squashed to e / √(SQUASH + e²), so that one table covers the whole line.
SQUASH = 9.0
# A normal error's mean size, in standard deviations.
MEAN_SIZE = np.sqrt(2 / np.pi)
_SQUASHED = (np.arange(CELLS) + 0.5) * 2 / CELLS - 1
_SIZES = np.abs(_SQUASHED) * np.sqrt(SQUASH / (1 - _SQUASHED**2))


@dataclass(frozen=True)
class ErrorLaw:
    """`table` holds the log density of error / `unit`, at even steps of its squashed value."""

    table: np.ndarray
    unit: float

    @classmethod
    def drawn(cls, errors: np.ndarray, rng: np.random.Generator) -> Self:
        """From a Bayesian bootstrap of the errors. The unit undoes the widening that the kernel causes."""
        shares = rng.standard_exponential(len(errors))
        shares /= shares.sum()
        size = max(shares @ np.abs(errors), 1e-6)
        scaled = errors * (MEAN_SIZE / size)
        places = np.clip((scaled / np.sqrt(SQUASH + scaled**2) + 1) * (CELLS / 2) - 0.5, 0, CELLS - 1.001)
        cells, upper = places.astype(np.intp), shares * (places % 1)
        binned = np.bincount(cells, shares - upper, CELLS) + np.bincount(cells + 1, upper, CELLS)
        width = len(errors) ** -0.2 / np.sqrt(SQUASH) * CELLS / 2
        reach = min(int(3 * width), CELLS // 2 - 1)
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
        mass = np.convolve(binned, kernel, "same")
        mass /= mass.sum()
        # One more error, from a heavy-tailed law, keeps every candidate possible.
        room = 1 - _SQUASHED**2
        density = (mass * CELLS / 2 + 0.75 * room / len(errors)) * room**1.5
        return cls(np.log(density), size / (mass @ _SIZES))

    def log_density(self, errors: np.ndarray) -> np.ndarray:
        densities = errors / self.unit
        _look_up(self.table, densities.reshape(-1))
        return densities - np.log(self.unit)


@compiled
def _look_up(table: np.ndarray, errors: np.ndarray) -> None:
    """In place. Past the last cell, the density goes on falling as that of the heavy tail."""
    for k in range(len(errors)):
        error = errors[k]
        place = (error / np.sqrt(SQUASH + error * error) + 1) * (CELLS / 2) - 0.5
        if 0 <= place < CELLS - 1:
            cell = int(place)
            errors[k] = table[cell] + (place - cell) * (table[cell + 1] - table[cell])
        else:
            errors[k] = table[-1 if error > 0 else 0] - 2.5 * np.log(
                (SQUASH + error * error) / SQUASH * 2 / CELLS
            )
