"""What a user declares in plain text: the rules of a table, and an outcome that is a time to an event."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import gapsmooth as gs
from gapsmooth.cli.conditions import CONDITION, all_of, by_question
from gapsmooth.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

EventValue = Annotated[
    str | None, Option(help="The value of --event that marks an event, if it is not 1.", metavar="VALUE")
]


@dataclass(frozen=True)
class Declarations:
    bounds: Annotated[
        list[str] | None,
        Option(
            help="Limits of imputed values, each a number, a column or nothing: onset=0:age, lead=0:.",
            metavar="COL=LOW:HIGH...",
        ),
    ] = None
    sums: Annotated[
        list[str] | None,
        Option("--sum", "--sums", help="Parts that add up: spent=food+fuel.", metavar="TOTAL=COL+COL..."),
    ] = None
    within: Annotated[
        list[str] | None,
        Option(help="A column with one value for each group: rent=household.", metavar="COL=GROUP..."),
    ] = None
    eligible: Annotated[
        list[str] | None,
        Option(help=f"Who was asked the question in COL. {CONDITION}", metavar="COL:CONDITION..."),
    ] = None

    def keywords(self, frame: "pd.DataFrame") -> dict[str, Any]:
        """As arguments of `multiple_impute`."""
        bounds = _by_column(frame, "--bounds", self.bounds, "onset=0:age")
        sums = _by_column(frame, "--sum", self.sums, "spent=food+fuel")
        within = _by_column(frame, "--within", self.within, "rent=household")
        conditions = by_question(frame, self.eligible)
        if None in conditions:
            raise DataError(
                f"--eligible {conditions[None][0]!r} names no column before a colon. Give the question and "
                "its filter, as in cigarettes:smokes or 'income:age>=18'."
            )
        return {
            "bounds": {label: _limits(frame, text) for label, text in bounds.items()},
            "sums": {label: listed_columns(frame, text, "+") for label, text in sums.items()},
            "within": {label: _column(frame, text) for label, text in within.items()},
            "eligible": {question: all_of(frame, texts) for question, texts in conditions.items()},
        }


def named_outcome(frame: "pd.DataFrame", y: str, event: str | None, value: str | None) -> "str | gs.Survival":
    from gapsmooth.data.frames import get_column, listing

    if event is None:
        if value is not None:
            raise DataError("--event-value needs --event, the column that holds it.")
        return y
    seen = get_column(frame, event).dropna().unique()
    if value is None and set(seen) <= {0, 1}:
        return gs.Survival(y, event)
    for own in seen:
        if value == (f"{own:g}" if isinstance(own, float) else str(own)):
            return gs.Survival(y, event, own)
    raise DataError(f"Column {event!r} holds {listing(seen)}. Say which is the event with --event-value.")


def listed_columns(frame: "pd.DataFrame", text: str, joint: str) -> list[str]:
    """The columns in a text such as a+b, whose names may themselves hold the joint."""
    return [_column(frame, piece) for piece in _pieces(frame, text, joint)]


def _pieces(frame: "pd.DataFrame", text: str, joint: str) -> list[str]:
    """The text cut at each joint that is not inside a column's name."""
    parts, pieces = text.split(joint), []
    while parts:
        names = (count for count in range(len(parts), 1, -1) if joint.join(parts[:count]).strip() in frame)
        count = next(names, 1)
        pieces.append(joint.join(parts[:count]).strip())
        parts = parts[count:]
    return pieces


def _column(frame: "pd.DataFrame", label: str) -> str:
    from gapsmooth.data.frames import get_column

    if label not in frame.columns:
        get_column(frame, label)  # Raises, with the nearest names.
    return label


def _by_column(frame: "pd.DataFrame", flag: str, entries: list[str] | None, example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries or ():
        label, *rest = _pieces(frame, entry, "=")
        if not rest:
            raise DataError(f"{flag} {entry!r} has no '='. Write it as {example}.")
        if label in found:
            raise DataError(f"{flag} names {label!r} twice. Give one rule for each column.")
        found[_column(frame, label)] = "=".join(rest)
    return found


def _limits(frame: "pd.DataFrame", text: str) -> tuple[float | str | None, ...]:
    import pandas as pd

    ends = _pieces(frame, text, ":")
    if len(ends) != 2:
        raise DataError(f"--bounds has {text!r}. Write LOW:HIGH, and leave an open side empty, as in 0:.")
    numbers = pd.to_numeric(pd.Series(ends), errors="coerce").astype(float)
    return tuple(
        None if not end else _column(frame, end) if pd.isna(number) else number
        for end, number in zip(ends, numbers, strict=True)
    )
