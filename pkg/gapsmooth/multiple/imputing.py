"""`multiple_impute`: choose the columns and the method, and run the chains."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of, whole_number
from gapsmooth.data.frames import as_labels, listing
from gapsmooth.data.limits import check_limit
from gapsmooth.data.survival import Survival
from gapsmooth.errors import DataError, caution
from gapsmooth.multiple.chains import DonorChain, run_chains
from gapsmooth.multiple.choosing import choose_columns, with_copies
from gapsmooth.multiple.compatible.chain import CompatibleChain
from gapsmooth.multiple.forest_donors import forest_donors
from gapsmooth.multiple.imputations import Cells, Imputations, frame_and_design
from gapsmooth.multiple.matching import matched_donors
from gapsmooth.multiple.rules import Bound, Rules
from gapsmooth.multiple.table import Table, Variable
from gapsmooth.runtime.threads import serial_blas

SWEEPS, FEW_SWEEPS = 10, 3
# Compatible chains share their burn-in. A few long ones get further from it than many short ones would.
COMPATIBLE_CHAINS = 4
DONOR_RULES = {"forest": forest_donors, "pmm": matched_donors}


def multiple_impute(
    data: Any,
    m: int = 20,
    n_iter: int | None = 10,
    outcome: Hashable | Survival | None = None,
    *,
    family: Any = None,
    exposure: Hashable | None = None,
    method: str | None = None,
    columns: Any = None,
    bounds: Mapping[Hashable, Sequence[Bound]] | None = None,
    sums: Mapping[Hashable, Sequence[Hashable]] | None = None,
    derived: Mapping[Hashable, Callable[[pd.DataFrame], Any]] | None = None,
    within: Mapping[Hashable, Hashable] | None = None,
    eligible: Mapping[Hashable, Hashable] | None = None,
    interactions: Sequence[Sequence[Hashable]] = (),
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Imputations:
    """Fill the gaps of a frame or a `Design` m times, assuming that values are missing at random.

    Every imputed value is an observed value of its column, so signs, bounds, zeros and dtypes are kept.
    A design's weights, strata and clusters are offered to the imputer.

    Parameters
    ----------
    n_iter
        Sweeps over the columns for each imputation. Compatible chains are already burnt in, so None gives
        them 3, or 10 if they mix slowly.
    outcome
        The response of the analysis to come, if there is one.
    method
        "compatible" (the default with an outcome) draws a missing x_j from f(x_j | other x) f(y | x), with a
        smooth mean, a smooth scale and a free error law for y. "forest" (the default without) copies a
        leaf mate in a forest. "pmm" is predictive mean matching, which flattens curves.
    columns
        The columns to impute and to impute from. By default, all but identifiers and the design's.
    eligible
        Skip patterns, as {question: filter}. Where the filter is false the question stays as it is, and
        gives no donors.
    interactions
        Pairs of columns that the compatible outcome model must hold, besides those it finds.
    """
    frame, design = frame_and_design(data)
    m, sweeps = whole_number("m", m, 2), SWEEPS if n_iter is None else whole_number("n_iter", n_iter, 1)
    check_limit("imputations", m, "The call", "Use a smaller m.")
    method = method or ("forest" if outcome is None else "compatible")
    one_of("method", method, ("compatible", *DONOR_RULES))
    if method == "compatible" and outcome is None:
        raise DataError("method='compatible' needs the outcome of the analysis. Name it with outcome=.")
    rules = Rules(bounds, sums, derived, within, eligible)
    beside = [label for label in rules.columns + as_labels(exposure) if label in frame.columns]
    if isinstance(outcome, Survival):
        outcome, beside = outcome.time, [*beside, outcome.event]

    keep = [*as_labels(outcome), *beside, *rules.eligible, *rules.eligible.values()]
    keep += [label for pair in interactions if not isinstance(pair, str) for label in pair]
    roles = choose_columns(frame, design, None if columns is None else as_labels(columns), keep)
    left_out = roles.left_out
    table = replace(Table.from_frame(frame, roles.used, rules.eligible), barred=roles.barred)
    table = table if design is None else table.under(design)
    _warn_of_gaps(frame, [label for label in left_out if label != outcome])
    if not table.incomplete:
        return Imputations(
            data if design else frame, {}, m, method, outcome, None, left_out, eligible=eligible
        )

    first, *generators = np.random.default_rng(random_state).spawn(m + 1)
    start: Any
    if method == "compatible":
        trunk = burnt_in(table, outcome, interactions, first)
        start, sweeps = trunk.fork, FEW_SWEEPS if n_iter is None and not trunk.mixes_slowly else sweeps
        generators = generators[:COMPATIBLE_CHAINS]
    else:
        start = partial(DonorChain, table, DONOR_RULES[method])
    finals, traces = run_chains(table, start, generators, m, sweeps, n_jobs)

    cells = {
        table.variables[j].column.name: _cells(frame, table.variables[j], finals[j]) for j in sorted(finals)
    }
    cells = with_copies(cells, frame, roles)
    names = [table.variables[j].column.name for j in finals]
    chains = _traces(traces, names, len(generators))
    tied = [*roles.copies, *roles.copies.values()]
    return Imputations(
        data if design else frame, cells, m, method, outcome, chains, left_out, eligible=eligible, tied=tied
    )


def burnt_in(
    table: Table, outcome: Hashable, interactions: Sequence[Sequence[Hashable]], rng: np.random.Generator
) -> CompatibleChain:
    """A compatible chain that has reached its stationary law."""
    position = table.position(outcome)
    response = table.variables[position]
    if response.column.kind == "unordered" and len(response.donors) > 2:
        raise DataError(
            f"The outcome {outcome!r} has {len(response.donors)} unordered levels, so it has no curve. "
            "Use method='forest'."
        )
    if any(isinstance(pair, str) or len(set(pair)) != 2 for pair in interactions):
        raise DataError("interactions is a list of pairs of columns, as in [('age', 'dose')].")
    with serial_blas():
        return CompatibleChain(
            table, position, [tuple(map(table.position, pair)) for pair in interactions], rng
        )


def _warn_of_gaps(frame: pd.DataFrame, left_out: list[Hashable]) -> None:
    if unfilled := [label for label in left_out if frame[label].isna().any()]:
        caution(f"Gaps remain in {listing(unfilled)}, which the model leaves out. Name them in columns=.")


def _cells(frame: pd.DataFrame, variable: Variable, codes: np.ndarray) -> Cells:
    """The donors' own cells, which keeps the dtype. A negative code is a skipped question."""
    values = frame[variable.column.name].iloc[variable.donor_rows[codes.ravel()]].reset_index(drop=True)
    return Cells(variable.holes, values.mask(codes.ravel() < 0))


def _traces(traces: np.ndarray, names: list[Hashable], n_chains: int) -> pd.DataFrame:
    imputation, sweep, place = np.indices(traces.shape[:3]).reshape(3, -1)
    mean, sd = traces.reshape(-1, 2).T
    column = pd.Series(names, dtype=object).to_numpy()[place]
    steps = {"column": column, "chain": imputation % n_chains, "imputation": imputation, "sweep": sweep + 1}
    return pd.DataFrame(steps | {"mean": mean, "sd": sd})
