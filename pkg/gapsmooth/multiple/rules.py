"""What a user declares about a table, which every imputed value must respect."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import pandas as pd

from gapsmooth.errors import DataError

# A number, the label of a column, or None for no bound.
Bound = Hashable | None

_EXAMPLES = {
    "bounds": "each column to its lowest and highest value, as in bounds={'onset': (0, 'age')}",
    "sums": "each total to its parts, as in sums={'spent': ['food', 'fuel']}",
    "derived": "each column to a function of the frame, as in derived={'net': lambda f: f.gross - f.tax}",
    "within": "each column to the groups that share a value, as in within={'rent': 'household'}",
    "eligible": "each question to its filter, as in eligible={'cigarettes': 'smokes'}",
}


@dataclass(frozen=True, init=False)
class Rules:
    """The arguments of `multiple_impute` with these names, checked for shape. Each is a dict, maybe empty."""

    bounds: dict[Hashable, tuple[Bound, Bound]]
    sums: dict[Hashable, list[Hashable]]
    derived: dict[Hashable, Callable[[pd.DataFrame], Any]]
    within: dict[Hashable, Hashable]
    eligible: dict[Hashable, Hashable]

    def __init__(
        self,
        bounds: Mapping[Hashable, Sequence[Bound]] | None = None,
        sums: Mapping[Hashable, Sequence[Hashable]] | None = None,
        derived: Mapping[Hashable, Callable[[pd.DataFrame], Any]] | None = None,
        within: Mapping[Hashable, Hashable] | None = None,
        eligible: Mapping[Hashable, Hashable] | None = None,
    ) -> None:
        checked = {
            "bounds": {k: tuple(pair) for k, pair in _mapping("bounds", bounds, _is_pair).items()},
            "sums": {k: list(parts) for k, parts in _mapping("sums", sums, _is_list).items()},
            "derived": _mapping("derived", derived, callable),
            "within": _mapping("within", within, pd.api.types.is_hashable),
            "eligible": _mapping("eligible", eligible, pd.api.types.is_hashable),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        for label, (low, high) in self.bounds.items():
            if isinstance(low, Real) and isinstance(high, Real) and not float(low) <= float(high):
                raise DataError(f"The bounds of {label!r} are {low} and {high}. Give the lower one first.")
        for total, parts in self.sums.items():
            if len({total, *parts}) <= len(parts):
                raise DataError(f"sums names a column twice in the rule for {total!r}. Name each once.")

    def __bool__(self) -> bool:
        return any(self.keywords().values())

    def keywords(self) -> dict[str, Any]:
        """As arguments of `multiple_impute`."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def columns(self) -> list[Hashable]:
        """The columns that the rules tie together. Those that only name groups are not among them."""
        limits = [end for pair in self.bounds.values() for end in pair if names_a_column(end)]
        parts = [part for listed in self.sums.values() for part in listed]
        filters = [gate for gate in self.eligible.values() if not callable(gate)]
        ruled = [*self.bounds, *self.sums, *self.derived, *self.within, *self.eligible]
        return list(dict.fromkeys([*ruled, *limits, *parts, *filters]))


def names_a_column(bound: Bound) -> bool:
    """Numbers, dates and durations are values. Text, or a tuple, is a label."""
    return isinstance(bound, str | tuple)


def _mapping(name: str, given: Any, is_valid: Callable[[Any], bool]) -> dict[Hashable, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(map(is_valid, given.values())):
        raise DataError(f"{name} maps {_EXAMPLES[name]}.")
    return dict(given)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and all(map(pd.api.types.is_hashable, value))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and len(list(value)) > 0
