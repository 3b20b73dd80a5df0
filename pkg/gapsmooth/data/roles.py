"""The role of each column in a model: one rule for `impute`, `multiple_impute` and `regress`."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gapsmooth.data.brackets import refuse_unlinked_brackets
from gapsmooth.data.columns import Column, numbers_if_numeric, read_column
from gapsmooth.data.features import Features
from gapsmooth.data.frames import get_column
from gapsmooth.data.identifiers import is_serial_number, is_text_identifier
from gapsmooth.data.limits import check_limit
from gapsmooth.data.recodings import Tie, ties_to
from gapsmooth.data.row_totals import made_up_totals
from gapsmooth.errors import caution

IDENTIFIER = "an identifier"


@dataclass
class Roles:
    """What a model may do with each column.

    Attributes
    ----------
    encoded
        The columns of the model, in the order given, with their values.
    left_out
        Why each other column is not in it, but for the copies.
    copies
        The source of each recoding that shares its source's gaps. `fill_copy` completes it afterwards.
    barred
        For a gappy column, the columns of the model that must not feed its imputation, and why.
    """

    encoded: dict[Hashable, tuple[Column, np.ndarray]] = field(default_factory=dict)
    left_out: dict[Hashable, str] = field(default_factory=dict)
    copies: dict[Hashable, Hashable] = field(default_factory=dict)
    barred: dict[Hashable, dict[Hashable, str]] = field(default_factory=dict)

    @property
    def used(self) -> list[Hashable]:
        return list(self.encoded)

    @property
    def unused(self) -> dict[Hashable, str]:
        """Why each column outside the model is so, copies included."""
        return self.left_out | {copy: _made_from(source) for copy, source in self.copies.items()}


def assign_roles(
    frame: pd.DataFrame,
    candidates: Iterable[Hashable],
    *,
    named: Collection[Hashable] = (),
    keep: Collection[Hashable] = (),
    rows: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Roles:
    """Sort the candidates into predictors, identifiers, and columns made from one that has gaps.

    Columns to `keep` always stay in the model, and are added to the candidates. Those the user `named` stay
    too, unless they are copies. Only the `rows` at these positions count. `groups` codes the
    PSU or stratum of every row of the frame.
    """
    labels = list(dict.fromkeys([*candidates, *keep]))
    check_limit("predictors", len(labels), "The table", "Name the columns to use.")
    roles, protected = Roles(), {*named, *keep}
    for label in labels:
        series = get_column(frame, label) if rows is None else get_column(frame, label).iloc[rows]
        if (values := numbers_if_numeric(series)) is not None:
            roles.encoded[label] = Column(label), values
        elif label not in protected and is_text_identifier(series):
            roles.left_out[label] = IDENTIFIER
        else:
            roles.encoded[label] = read_column(series)
    groups = groups if groups is None or rows is None else groups[rows]
    for label, (column, values) in list(roles.encoded.items()):
        others = (own for other, (_, own) in roles.encoded.items() if other != label)
        if (
            label not in protected
            and not column.is_categorical
            and is_serial_number(label, values, others, groups)
        ):
            _leave_out(roles, label, IDENTIFIER)
    if any(np.isnan(values).any() for _, values in roles.encoded.values()):
        refuse_unlinked_brackets(roles.encoded)
        _find_recodings(roles, protected, keep)
        _find_totals(roles, protected)
    roles.barred = {
        target: kept
        for target, reasons in roles.barred.items()
        if target in roles.encoded and (kept := {k: why for k, why in reasons.items() if k in roles.encoded})
    }
    return roles


def fill_copy(copy: pd.Series, source: pd.Series, imputed: pd.Series) -> pd.Series:
    """The cells of a copy that go with `imputed` cells of its source: those at the nearest observed value."""
    column, values = read_column(source)
    observed = np.flatnonzero(~np.isnan(values))
    donors, first = np.unique(values[observed], return_index=True)
    wanted = column.encode(imputed)
    nearest = np.searchsorted((donors[1:] + donors[:-1]) / 2, wanted)
    return copy.iloc[observed[first[nearest]]].set_axis(imputed.index).mask(np.isnan(wanted))


def _made_from(source: Hashable) -> str:
    return f"made from {source!r}"


def _leave_out(roles: Roles, label: Hashable, why: str) -> None:
    del roles.encoded[label]
    roles.left_out[label] = why


def _can_go(roles: Roles, label: Hashable, protected: set[Hashable]) -> bool:
    """A made column with gaps of its own stays in the model, which has to fill them."""
    return label not in protected and not np.isnan(roles.encoded[label][1]).any()


def _bar(roles: Roles, label: Hashable, target: Hashable, why: str) -> None:
    roles.barred.setdefault(target, {})[label] = why


def _find_recodings(roles: Roles, protected: set[Hashable], keep: Collection[Hashable]) -> None:
    encoded = list(roles.encoded.values())
    # Column by column in memory, which is how it is read.
    table = Features(np.array([values for _, values in encoded]).T, tuple(column for column, _ in encoded))
    labels = table.names

    def precedence(position: int) -> tuple[bool, int, bool]:
        """Of two columns that are functions of each other, the first in this order is the source."""
        column, values = encoded[position]
        return labels[position] not in keep, -len(pd.unique(values)), column.is_categorical

    for position in sorted(np.flatnonzero(np.isnan(table.values).any(axis=0)).tolist(), key=precedence):
        source = labels[position]
        for other, tie in ties_to(table, position) if source in roles.encoded else ():
            label = labels[other]
            if label not in roles.encoded or (tie is Tie.COPY and source in roles.barred.get(label, ())):
                continue
            if tie is Tie.COPY and label not in keep and label not in roles.copies.values():
                del roles.encoded[label]
                roles.copies[label] = source
            elif tie is Tie.MADE and _can_go(roles, label, protected):
                _leave_out(roles, label, _made_from(source))
            elif tie in (Tie.COPY, Tie.MADE):
                _bar(roles, label, source, _made_from(source))
            elif tie is Tie.FLAG:
                _bar(roles, label, source, f"made from {source!r}, or from who answered it")
            elif label not in protected:
                claim = "its values" if tie is Tie.SAME else "it shows that none is 0, and its values"
                caution(
                    f"Column {label!r} agrees with every answer to {source!r}. At the gaps {claim} are taken "
                    f"as real. If it was made from {source!r}, leave it out."
                )


def _find_totals(roles: Roles, protected: set[Hashable]) -> None:
    labels = [label for label, (column, _) in roles.encoded.items() if not column.is_categorical]
    if len(labels) < 3:
        return
    values = np.column_stack([roles.encoded[label][1] for label in labels])
    for total, parts in made_up_totals(values).items():
        label, sources = labels[total], [labels[part] for part in parts]
        why = f"{_made_from(sources[0])} and others, passing over gaps"
        if _can_go(roles, label, protected):
            _leave_out(roles, label, why)
        else:
            for source in sources:
                _bar(roles, label, source, why)
