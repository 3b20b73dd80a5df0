"""From a sampler's draws to the cells of completed frames, which obey every rule."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from gapsmooth.data.roles import fill_copy
from gapsmooth.multiple.deduction import shared_values
from gapsmooth.multiple.functions import computed
from gapsmooth.multiple.imputations import Cells, Imputations
from gapsmooth.multiple.preparing import Prepared, answers
from gapsmooth.multiple.relations import Relation
from gapsmooth.multiple.table import Table, Variable

# For each incomplete variable, by position: imputations by holes.
Draws = dict[int, np.ndarray]
# For the sources of a filter, in the few rows where their draws contradict it.
DONORS_TRIED = 4


def settled(variable: Variable, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The draws as values that the column could hold, and which holes lie beyond its observed range.

    A draw becomes the nearest observed value, unless that would usually move its cell by over half a
    standard deviation. Such a cell is known to lie where nothing was observed, and is only rounded.
    """
    support = variable.support
    nearest = np.where(np.isnan(draws), np.nan, support.values[support.nearest(draws)])
    moves = np.nan_to_num(draws - nearest)
    if not moves.any():
        return draws, np.zeros(len(variable.holes), dtype=bool)
    hidden = _beyond_a_limit(variable, draws)
    if len(draws) == 1:
        return np.where(hidden, draws, nearest), np.zeros(len(variable.holes), dtype=bool)
    spread = np.ma.masked_invalid(draws).std(axis=0, ddof=1).filled(0)
    usual_move = np.quantile(np.abs(moves), 0.5, axis=0, method="lower")
    # A few draws say little about a cell, and must agree the more.
    apart = usual_move > np.maximum(spread, np.sqrt(np.mean(spread**2))) * (0.5 + 2 / len(draws))
    outside = ((draws < support.values[0]) | (draws > support.values[-1])).mean(axis=0) > 0.5
    values = np.where(apart, support.rounded(draws), nearest)
    return np.where(hidden, draws, values), apart & outside & ~hidden.any(axis=0)


def _beyond_a_limit(variable: Variable, draws: np.ndarray) -> np.ndarray:
    """The draws that no observed value can stand for: a censored cell's, and any other that falls there."""
    bounds, seen = variable.bounds, variable.support.values
    if bounds is None:
        return np.zeros(draws.shape, dtype=bool)
    below = (draws < seen[0]) & (bounds.low[bounds.censored] < seen[0]).any()
    above = (draws > seen[-1]) & (bounds.high[bounds.censored] > seen[-1]).any()
    return bounds.censored[variable.holes] | below | above


def completed_values(table: Table, raw: Draws, rounded: Draws, m: int) -> Draws:
    """Imputations by gaps, for each variable that has any, within its bounds and relations."""
    gappy = {j: variable for j, variable in enumerate(table.variables) if len(variable.gaps)}
    filled = {j: np.empty((m, len(variable.gaps))) for j, variable in gappy.items()}
    values = table.known()
    for number in range(m):
        for j, variable in gappy.items():
            values[variable.holes, j] = rounded[j][number] if j in rounded else np.nan
        table.skip(values)
        # Twice, since a bound may be a column that is itself moved.
        for j in [j for j in raw if table.variables[j].bounds is not None] * 2:
            _keep_within_bounds(table.variables[j], values, j, raw[j][number])
        _enforce_relations(table, values)
        for j, variable in gappy.items():
            filled[j][number] = values[variable.gaps, j]
    return filled


def frame_cells(
    prepared: Prepared,
    table: Table,
    filled: Draws,
    copies: Mapping[Hashable, Hashable],
    m: int,
    training: pd.DataFrame,
) -> dict[Hashable, Cells]:
    """The cells of every column that has gaps to fill, in the frame's order and dtypes.

    A copy is recoded from its source as in the `training` frame.
    """
    frame, cells = prepared.shown, _decoded(prepared, table, filled, m)
    rng, gates = np.random.default_rng(0), [gate for gate in table.conditions if gate in filled]
    # Overruling one filter can change the next, so each gets a round for that.
    for attempt in range(DONORS_TRIED + len(gates) if gates else 0):
        tables, changed = list(Imputations(frame, cells, m, "")), False
        for gate in gates:
            label = table.variables[gate].name
            replies = np.array(
                [answers(computed(prepared.conditions[label], one, label)) == 1 for one in tables]
            )
            said = replies[:, table.variables[gate].gaps]
            if not (wrong := said != (filled[gate] == 1)).any():
                continue
            if attempt < DONORS_TRIED:
                _borrow_sources(table, filled, gate, wrong, rng)
            else:
                _overrule_filter(table, filled, gate, replies, rng)
                filled[gate] = 1.0 * said
            changed = True
        if not changed:
            break
        cells = _decoded(prepared, table, filled, m)
    for copy, source in copies.items():
        if source in cells:
            rows, imputed = cells[source].rows, cells[source].values
            empty = frame[copy].iloc[rows].isna().to_numpy()
            own = fill_copy(training[copy], training[source], imputed)[np.tile(empty, m)]
            cells[copy] = Cells(rows[empty], own.reset_index(drop=True))
    return {label: cells[label] for label in frame.columns if label in cells}


def _decoded(prepared: Prepared, table: Table, filled: Draws, m: int) -> dict[Hashable, Cells]:
    frame, cells = prepared.shown, {}
    for j, values in filled.items():
        variable = table.variables[j]
        if variable.name not in prepared.rules.derived and j not in table.conditions:
            cells[variable.name] = Cells(variable.gaps, variable.support.decode(values.ravel()))
    for label, function in prepared.rules.derived.items():
        if len(rows := np.flatnonzero(frame[label].isna())):
            results = [computed(function, one, label).iloc[rows] for one in Imputations(frame, cells, m, "")]
            cells[label] = Cells(rows, pd.concat(results, ignore_index=True))
    return cells


def _borrow_sources(
    table: Table, filled: Draws, gate: int, wrong: np.ndarray, rng: np.random.Generator
) -> None:
    """Where drawn sources contradict their filter, take those of a row that has the filter's value."""
    own, related = table.variables[gate], {j for relation in table.relations for j in relation.members}
    numbers, places = np.nonzero(wrong)
    for value in (0.0, 1.0):
        mine, like = filled[gate][numbers, places] == value, own.observed[own.values[own.observed] == value]
        if not mine.any() or not len(like):
            continue
        donors, rows = rng.choice(like, mine.sum()), own.gaps[places[mine]]
        for j in set(table.conditions[gate]) & filled.keys() - related:
            source = table.variables[j]
            at = np.minimum(source.gaps.searchsorted(rows), len(source.gaps) - 1)
            free = np.isin(rows, source.holes) & ~np.isnan(
                source.values[donors] + filled[j][numbers[mine], at]
            )
            if source.bounds is not None:
                low, high = source.bounds.low[rows], source.bounds.high[rows]
                free &= (low <= source.values[donors]) & (source.values[donors] <= high)
            if source.units is None:
                filled[j][numbers[mine][free], at[free]] = source.values[donors[free]]


def _overrule_filter(
    table: Table, filled: Draws, gate: int, replies: np.ndarray, rng: np.random.Generator
) -> None:
    """Where they still do, the sources prevail: a question is blanked, or gets a random observed answer."""
    for j in (j for j in filled if table.filters.get(j) == gate):
        question = table.variables[j]
        asked = replies[:, question.gaps]
        lacking = asked & np.isnan(filled[j])
        filled[j][lacking] = rng.choice(question.support.values, lacking.sum())
        filled[j][~asked] = np.nan


def _keep_within_bounds(variable: Variable, values: np.ndarray, j: int, raw: np.ndarray) -> None:
    """Where the nearest observed value is out of bounds, the draw itself is taken, rounded if it can be."""
    assert variable.bounds is not None
    low, high = variable.bounds.at(values, variable.holes)
    support, chosen = variable.support, values[variable.holes, j]
    inside = np.clip(raw, low, high)
    rounded = support.rounded(inside)
    for substitute in (rounded, support.rounded(rounded + support.step * np.sign(inside - rounded)), inside):
        chosen = np.where((chosen < low) | (chosen > high), substitute, chosen)
    values[variable.holes, j] = chosen


def _enforce_relations(table: Table, values: np.ndarray) -> None:
    """Known totals are shared out from the top down; then the others are computed from the bottom up."""
    free = {j: np.zeros(len(values), dtype=bool) for relation in table.relations for j in relation.members}
    for j, own in free.items():
        holes = table.variables[j].holes
        own[holes] = table.variables[j].follows | ~np.isnan(values[holes, j])
    upwards = sorted(table.relations, key=lambda relation: _height(relation, table.relations))
    for relation, downwards in [*((r, True) for r in reversed(upwards)), *((r, False) for r in upwards)]:
        members = np.array(relation.members)
        loose = np.column_stack([free[j] for j in members])
        follower = np.array([table.variables[j].follows for j in members])
        rows = np.flatnonzero(loose.any(axis=1) & (~loose[:, 0] & ~follower.any() if downwards else True))
        # A follower takes all of the difference, and a value that rows share moves only if nothing else can.
        for first in (follower, np.array([table.variables[j].units is None for j in members])):
            loose &= first | ~(loose & first).any(axis=1, keepdims=True)
        low, high = np.array([_room(table.variables[j], values, rows) for j in members]).transpose(1, 2, 0)
        values[np.ix_(rows, members)] = relation.enforce(
            values[np.ix_(rows, members)], loose[rows], low, high
        )
        for j in members:
            free[j][rows] = False
            if (units := table.variables[j].units) is not None:
                holes = table.variables[j].holes
                values[holes, j] = shared_values(values[:, j], units)[holes]


def _height(relation: Relation, relations: Sequence[Relation]) -> int:
    """How many levels of subtotals lie under a total."""
    others = [other for other in relations if other is not relation]
    below = [other for other in others if other.members[0] in relation.members[1:]]
    return max((1 + _height(other, others) for other in below), default=0)


def _room(variable: Variable, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    floor = 0.0 if (variable.support.values >= 0).all() else -np.inf
    if variable.bounds is None:
        return np.full(len(rows), floor), np.full(len(rows), np.inf)
    low, high = variable.bounds.at(values, rows)
    return np.minimum(np.maximum(low, floor), high), high
