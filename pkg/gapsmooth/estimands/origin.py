"""What a result was made from, so that it can be recomputed elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Origin:
    """The call `source.name(*arguments, **options)`. It refers to its inputs, and copies nothing."""

    name: str
    source: Any
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled result must not take the table and the fitted models along: it gets None.
        return type(None), ()


def remembered(method: Method) -> Method:
    """Give the method's result an `origin`, unless a call inside it already has."""

    @wraps(method)
    def remembering(self: Any, *arguments: Any, **options: Any) -> Any:
        result = method(self, *arguments, **options)
        result.origin = result.origin or Origin(method.__name__, self, arguments, options)
        return result

    return cast(Method, remembering)
