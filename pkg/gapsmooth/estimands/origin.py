"""What a result was made from, so that it can be recomputed elsewhere."""

from dataclasses import dataclass, field
from typing import Any

from scipy import sparse


@dataclass(frozen=True)
class Origin:
    """The call `source.name(*arguments, **options)`. It refers to its inputs, and copies nothing.

    A result derived from others has `slopes`: for each estimate that it rests on, the matrix of its
    derivatives in that estimate's rows. `cache` keeps the rows' influence once arithmetic has needed it.
    """

    name: str
    source: Any
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    slopes: tuple[tuple[Any, sparse.csr_array], ...] = ()
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled result must not take the table and the fitted models along: it gets None.
        return type(None), ()
