"""The steps of a sweep. Each redraws some holes, and leaves the law of the whole table as it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gapsmooth.multiple.sampler.laws import Law
from gapsmooth.multiple.sampler.likelihoods import Likelihood
from gapsmooth.multiple.sampler.links import Pair, components
from gapsmooth.multiple.table import Table
from gapsmooth.runtime.threads import spans

# The number of candidates is set, within limits, so that this share of holes keep their value in a sweep.
STAYING, FEWEST_CANDIDATES, MOST_CANDIDATES = 0.25, 8, 48
# A joint try costs as much as a whole step, so there are fewer of them than of candidates.
JOINT_TRIES = 4
# Each is a model to fit. Rarer patterns of gaps share the law that leaves out all of their columns.
MOST_PATTERNS = 4
# Candidates are tried in blocks that stay small in memory.
BLOCK_CELLS = 400_000

# The law of a variable, given its usual predictors but for some.
LawMaker = Callable[[int, frozenset[int]], Law]


@dataclass
class Step:
    """Some holes of one variable, and the law of their candidates."""

    position: int
    rows: np.ndarray
    law: Law
    count: int = FEWEST_CANDIDATES

    def draw(
        self, table: Table, values: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Candidates that obey the bounds, and are the same for rows that share a value."""
        variable, leaders, spread = table.variables[self.position], rows, np.arange(len(rows))
        if variable.units is not None:
            _, first, spread = np.unique(variable.units[rows], return_index=True, return_inverse=True)
            leaders = rows[first]
        drawn = self.law.propose(values, leaders, count, rng)
        if variable.bounds is not None:
            low, high = variable.bounds.at(values, leaders)
            outside = (
                (drawn < low[:, None]) | (drawn > high[:, None]) | variable.bounds.censored[leaders, None]
            )
            owner = np.nonzero(outside)[0]
            inside = self.law.between(leaders[owner], low[owner], high[owner], rng.random(len(owner)))
            drawn[outside] = np.clip(inside, low[owner], high[owner])
        return drawn[spread]


class Move:
    """One variable's holes. Each keeps its value or takes a candidate, by the likelihood of its outcomes.

    With any number of candidates, this leaves the product of the law and the likelihoods unchanged.
    """

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps

    def run(
        self,
        table: Table,
        values: np.ndarray,
        likelihoods: Sequence[Likelihood],
        rng: np.random.Generator,
        adapt: bool,
    ) -> None:
        (step,) = self.steps
        weighers = _weighers(likelihoods, self.steps)
        if not weighers:
            values[step.rows, step.position] = step.draw(table, values, step.rows, 1, rng)[:, 0]
            return
        shared = table.variables[step.position].units is not None
        blocks = spans(len(step.rows), len(step.rows) if shared else BLOCK_CELLS // step.count)
        stayed = sum(self._weigh(table, values, step.rows[block], weighers, rng) for block in blocks)
        if adapt:
            wanted = step.count * np.sqrt(stayed / len(step.rows) / STAYING)
            step.count = int(np.clip(round(wanted), FEWEST_CANDIDATES, MOST_CANDIDATES))

    def _weigh(
        self,
        table: Table,
        values: np.ndarray,
        rows: np.ndarray,
        weighers: list[Likelihood],
        rng: np.random.Generator,
    ) -> float:
        (step,) = self.steps
        candidates = step.draw(table, values, rows, step.count, rng)
        candidates[:, 0] = values[rows, step.position]
        log_weights, tried = np.zeros(candidates.shape), []
        for likelihood in weighers:
            active = np.flatnonzero(likelihood.active[rows])
            predictors = [
                t.varied(values, rows[active], step.position, candidates[active]) for t in likelihood.trends
            ]
            log_weights[active] += likelihood.log_density(rows[active], predictors)
            tried += [(trend, active, own) for trend, own in zip(likelihood.trends, predictors, strict=True)]
        log_weights, uniform = _by_unit(table.variables[step.position].units, rows, log_weights, rng)
        mass = np.cumsum(np.exp(log_weights - log_weights.max(axis=1, keepdims=True)), axis=1)
        chosen = (mass[:, :-1] < (uniform * mass[:, -1])[:, None]).sum(axis=1)
        values[rows, step.position] = candidates[np.arange(len(rows)), chosen]
        for trend, active, own in tried:
            trend.fitted[rows[active]] = own[np.arange(len(active)), chosen[active]]
        return float((mass[:, 0] / mass[:, -1]).sum())


class JointMove(Move):
    """Several holes of a row at once: each is drawn without the later ones, and all are accepted or none."""

    def __init__(self, steps: list[Step], units: np.ndarray | None) -> None:
        super().__init__(steps)
        self._units, self._rows = units, np.unique(np.concatenate([step.rows for step in steps]))

    def run(
        self,
        table: Table,
        values: np.ndarray,
        likelihoods: Sequence[Likelihood],
        rng: np.random.Generator,
        adapt: bool,
    ) -> None:
        rows, weighers = self._rows, _weighers(likelihoods, self.steps)
        silences = self._silences(table, values, rng)

        def log_likelihood() -> np.ndarray:
            total = np.zeros(len(rows))
            for likelihood in weighers:
                for trend in likelihood.trends:
                    trend.refresh(values, rows)
                total += likelihood.present(rows)
            for gate, silence in silences.items():
                total += np.log(silence) * (values[rows, gate] == 1)
            return total

        present = log_likelihood()
        for _ in range(JOINT_TRIES if weighers or silences else 1):
            before = values[rows]
            for step in self.steps:
                step.law.refresh(values, step.rows)
                values[step.rows, step.position] = step.draw(table, values, step.rows, 1, rng)[:, 0]
                table.skip(values, [step.position])
            proposed = log_likelihood()
            gain, uniform = _by_unit(self._units, rows, (proposed - present)[:, None], rng)
            refused = np.log1p(-uniform) > gain[:, 0]
            values[rows[refused]], present = before[refused], np.where(refused, present, proposed)
        log_likelihood()

    def _silences(self, table: Table, values: np.ndarray, rng: np.random.Generator) -> dict[int, float]:
        """For each filter, the chance that a row which left it blank but was asked answers nothing after it.

        Where others with a blank filter did answer, silence is a sign of not having been asked.
        """
        gates = {step.position for step in self.steps} & set(table.filters.values())
        return {
            j: rng.beta(1 + np.count_nonzero(values[variable.holes, j] == 1), len(variable.deduced))
            for j in sorted(gates)
            if len((variable := table.variables[j]).deduced)
        }


def moves_for(table: Table, order: Sequence[int], tight: list[Pair], law: LawMaker) -> list[Move]:
    """A move for each variable in `order`, and a joint one for the rows that lack a linked pair."""
    count, variables = len(table.variables), table.variables
    gated = [(j, gate) for j in order for gate in table.gates(j) if gate in order]
    together, linked = components(tight, count), components([*tight, *gated], count)
    moves: list[Move] = []
    for label in reversed(dict.fromkeys(linked[j] for j in reversed(order))):
        members = [j for j in order if linked[j] == label]
        members.sort(key=lambda j: (len(table.gates(j)), variables[j].units is None))
        holes = {j: table.marks(variables[j].holes) for j in members}
        groupings = [units for j in members if (units := variables[j].units) is not None]
        units = min(groupings, key=np.max) if groupings else None
        joint = np.zeros(table.n_rows, dtype=bool)
        for j, k in (pair for pair in (*tight, *gated) if linked[pair[0]] == label):
            joint |= _in_any_row(holes[j] & holes[k], units)
        for gate in holes.keys() & set(table.filters.values()):
            joint |= holes[gate]
        steps = []
        for place, j in enumerate(members):
            if len(alone := np.flatnonzero(holes[j] & ~joint)):
                moves.append(Move([Step(j, alone, law(j, frozenset()))]))
            later = [k for k in members[place + 1 :] if together[k] == together[j]]
            lacking = {k: _in_any_row(holes[k], variables[j].units) for k in later}
            patterns = _patterns(np.flatnonzero(holes[j] & joint), lacking)
            steps += [Step(j, rows, law(j, left_out)) for left_out, rows in patterns.items()]
        if steps:
            moves.append(JointMove(steps, units))
    return moves


def _patterns(rows: np.ndarray, lacking: dict[int, np.ndarray]) -> dict[frozenset[int], np.ndarray]:
    """The rows, by the set of variables that they lack."""
    if not lacking or not len(rows):
        return {frozenset(): rows} if len(rows) else {}
    marks = np.column_stack([own[rows] for own in lacking.values()])
    kinds, kind, counts = np.unique(marks, axis=0, return_inverse=True, return_counts=True)
    rare = np.argsort(-counts, kind="stable")[MOST_PATTERNS - 1 :]
    kinds[rare] = kinds[rare].any(axis=0)
    kinds, merged = np.unique(kinds, axis=0, return_inverse=True)
    names, kind = np.array(list(lacking)), merged.ravel()[kind.ravel()]
    return {frozenset(names[own].tolist()): rows[kind == number] for number, own in enumerate(kinds)}


def _in_any_row(marks: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    return marks if units is None else (np.bincount(units, marks) > 0)[units]


def _weighers(likelihoods: Sequence[Likelihood], steps: list[Step]) -> list[Likelihood]:
    positions = {step.position for step in steps}
    return [likelihood for likelihood in likelihoods if positions & likelihood.trends[0].columns]


def _by_unit(
    units: np.ndarray | None, rows: np.ndarray, log_weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Log weights and a uniform for each row. Rows that share a value pool theirs, and so choose alike."""
    log_weights = (
        np.nan_to_num(log_weights, nan=-1e300, posinf=1e300, neginf=-1e300)
        if not np.isfinite(log_weights.sum())
        else log_weights
    )
    if units is None:
        return log_weights, rng.random(len(rows))
    own = np.unique(units[rows], return_inverse=True)[1]
    sums = np.column_stack([np.bincount(own, weights) for weights in log_weights.T])
    return sums[own], rng.random(len(sums))[own]
