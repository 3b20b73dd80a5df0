"""`multiple_impute`: read the table and its rules, run the chains, and make cells of their draws."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.arguments import one_of, whole_number
from gapsmooth.data.frames import as_labels, listing, refuse_rows
from gapsmooth.data.limits import check_limit
from gapsmooth.data.survival import Survival
from gapsmooth.errors import DataError, caution, collect_cautions
from gapsmooth.models.families import as_family
from gapsmooth.multiple.chained import DonorChain
from gapsmooth.multiple.chains import Run, run_chains
from gapsmooth.multiple.completing import completed_values, frame_cells, settled
from gapsmooth.multiple.diagnostics import UNMIXED, Diagnostics, unlike_respondents
from gapsmooth.multiple.forest_donors import forest_donors
from gapsmooth.multiple.imputations import Imputations, frame_and_design
from gapsmooth.multiple.layout import Layout
from gapsmooth.multiple.matching import matched_donors
from gapsmooth.multiple.preparing import Prepared
from gapsmooth.multiple.rules import Bound, Rules
from gapsmooth.multiple.sampler.outcomes import Analysis
from gapsmooth.multiple.sampler.tuning import Tuner
from gapsmooth.multiple.table import Table
from gapsmooth.runtime.threads import serial_blas

DONOR_RULES = {"forest": forest_donors, "pmm": matched_donors}
# Enough for chained equations to forget a random start.
DONOR_SWEEPS = 10
# A few long chains show whether they have mixed at less cost than many short ones.
IMPUTATIONS_IN_A_CHAIN, FEWEST_SWEEPS, LEAST_SPACING = 10, 20, 3


def multiple_impute(
    data: Any,
    m: int = 20,
    n_iter: int | None = None,
    outcome: Hashable | Survival | None = None,
    *,
    family: object = None,
    exposure: Hashable | None = None,
    interactions: Sequence[Sequence[Hashable]] = (),
    method: str | None = None,
    columns: Any = None,
    impute: Any = None,
    bounds: Mapping[Hashable, Sequence[Bound]] | None = None,
    sums: Mapping[Hashable, Sequence[Hashable]] | None = None,
    derived: Mapping[Hashable, Callable[[pd.DataFrame], Any]] | None = None,
    within: Mapping[Hashable, Hashable] | None = None,
    eligible: Mapping[Hashable, Hashable] | None = None,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Imputations:
    """Fill the gaps of a frame or a `Design` m times, assuming that values are missing at random.

    An imputed value is an observed value of its column, unless a rule or the row's other values place it
    where nothing was observed. A design's weights, strata and clusters inform the imputer.

    Parameters
    ----------
    data
        A frame, or a `Design`. A cell such as "<0.05" is imputed within its limit.
    m
        The number of imputations.
    n_iter
        Sweeps over the columns between imputations. By default the chains run until R-hat says that they
        have mixed; "forest" and "pmm" take 10.
    outcome
        The response of the analysis to come: a column, or a `Survival`. Gaps are then drawn to agree with a
        flexible model of it. By default, the imputer looks for columns that behave like outcomes.
    family, exposure
        The outcome's family and its column of time at risk, as in `regress`.
    interactions
        Pairs of columns that the outcome's model must hold, besides those it finds.
    method
        "compatible", the default. For comparison, "forest" copies a leaf mate and "pmm" is predictive mean
        matching. Both flatten relations, and of the rules they obey only `derived` and `eligible`.
    columns
        The columns to impute and to impute from. By default, all but identifiers and the design's.
    impute
        The columns whose gaps to fill, if not all. In the others a gap serves as a level of its own.
    bounds
        {column: (lowest, highest)} for imputed values. Each end is a number, a column or None.
    sums
        {total: parts}.
    derived
        {column: function of the frame}. The column is computed on each completed frame, and may be new.
    within
        {column: groups}, for a column that has one value in each group.
    eligible
        {question: filter}. Where the filter is false the question stays as it is, and gives no donors.
        A filter is a true-or-false column, which may have gaps, or a function of the frame.
    random_state, n_jobs
        The seed, and the number of threads, on which the draws do not depend.

    Returns
    -------
    Imputations
        A sequence of m completed frames, with their diagnostics.

    Examples
    --------
    >>> air = gs.datasets.load("airquality")
    >>> imputations = gs.multiple_impute(air, bounds={"Ozone": (0, None)})
    >>> imputations[0].isna().any().any()
    np.False_
    """
    frame, design = frame_and_design(data)
    m, n_iter = whole_number("m", m, 2), None if n_iter is None else whole_number("n_iter", n_iter, 1)
    check_limit("imputations", m, "The call", "Use a smaller m.")
    method = one_of("method", method or "compatible", ("compatible", *DONOR_RULES))
    if any(isinstance(pair, str) or len(set(pair)) != 2 for pair in interactions):
        raise DataError("interactions is a list of pairs of columns, as in [('age', 'dose')].")
    if outcome is None and (family is not None or exposure is not None or interactions):
        raise DataError("family, exposure and interactions describe an outcome. Name it with outcome=.")
    rules, rng = Rules(bounds, sums, derived, within, eligible), np.random.default_rng(random_state)
    modelled = outcome.columns if isinstance(outcome, Survival) else as_labels(outcome)

    with collect_cautions(frame) as cautions:
        prepared, is_default = Prepared.of(frame, rules), method == "compatible"
        if not is_default and (rules.bounds or rules.sums or rules.within or prepared.limits):
            raise DataError(
                f"method={method!r} knows no bounds, detection limits, sums or groups. Use the default."
            )
        keep = [*modelled, *as_labels(exposure), *(label for pair in interactions for label in pair)]
        named, drawn = (None if labels is None else as_labels(labels) for labels in (columns, impute))
        layout = Layout(prepared, design, named, keep, drawn, with_rules=is_default)
        table, notes = layout.table, layout.notes(rules.within)
        if unfilled := [label for label in layout.left_out if drawn is None and frame[label].isna().any()]:
            caution(f"Gaps remain in {listing(unfilled)}, which the model leaves out. Name them in columns=.")
        analysis = (
            None if outcome is None else _analysis(prepared, table, outcome, family, exposure, interactions)
        )

        run = None
        if table.incomplete and is_default:
            run, found = _sample(table, analysis, m, n_iter, rng, n_jobs)
            notes += [f"Taken as outcomes: {listing(found)}"] if found and outcome is None else []
        elif table.incomplete:
            start = partial(DonorChain, table, DONOR_RULES[method])
            run = run_chains(table, start, rng.spawn(m), m, n_iter or DONOR_SWEEPS, False, n_jobs)
        draws = {} if run is None else run.draws
        results = {j: settled(table.variables[j], own) for j, own in draws.items()}
        filled = completed_values(table, draws, {j: own for j, (own, _) in results.items()}, m)
        cells = frame_cells(prepared, table, filled, layout.copies, m, prepared.shown)

        names = [table.variables[j].name for j in draws]
        r_hat = {} if run is None else dict(zip(names, run.r_hat.tolist(), strict=True))
        if is_default and n_iter is None and (unmixed := [k for k, own in r_hat.items() if own > UNMIXED]):
            caution(
                f"The chains of {listing(unmixed)} have not mixed. See plot_convergence(), and raise n_iter."
            )
        r_hat = {label: own for label, own in r_hat.items() if label in cells}
        extrapolated = {
            name: np.union1d(
                table.variables[j].holes[beyond], unlike_respondents(table, j, table.predictors_of(j))
            )
            for name, (j, (_, beyond)) in zip(names, results.items(), strict=True)
        }
    source = prepared.shown if design is None else design.with_frame(prepared.shown)
    traces = None if run is None else run.traces(names)
    diagnostics = Diagnostics(r_hat, extrapolated, notes, cautions)
    return Imputations(
        source, cells, m, method, outcome, traces, layout.left_out,
        eligible=rules.eligible, tied=layout.tied(prepared), diagnostics=diagnostics,
    )  # fmt: skip


def _analysis(
    prepared: Prepared,
    table: Table,
    outcome: Hashable | Survival,
    family: object,
    exposure: Hashable | None,
    interactions: Sequence[Sequence[Hashable]],
) -> Analysis:
    pairs = [tuple(map(table.position, pair)) for pair in interactions]
    if isinstance(outcome, Survival):
        if exposure is not None or family not in (None, "cox"):
            raise DataError("A Survival outcome has proportional hazards. Leave out family and exposure.")
        outcome.read(prepared.working)
        event = table.position(outcome.event)
        support = table.variables[event].support
        marks = support.values[outcome.events(support.cells) == 1].tolist()
        return Analysis(
            table.position(outcome.time), event=event, event_values=marks, pairs=pairs, in_full=True
        )
    position = table.position(outcome)
    variable = table.variables[position]
    law = None if family is None and exposure is None else as_family(family or "poisson")
    if law is not None and law.name == "cox":
        raise DataError("For proportional hazards, give outcome=gs.Survival(time, event).")
    if law is not None and not (law.name == "binomial" and len(variable.support) <= 2):
        if variable.column.kind == "unordered" and len(variable.support) > 2:
            raise DataError(
                f"The outcome {outcome!r} has unordered levels, which no family fits. Leave it out."
            )
        law.check(variable.support.values, outcome)
    at_risk = None
    if exposure is not None:
        times = table.variables[table.position(exposure)]
        refuse_rows(prepared.working[exposure], times.values < 0, "is negative", "An exposure is 0 or more.")
        # With gaps it is a predictor like any other, so that the outcome has a say in them.
        at_risk = None if len(times.holes) else table.position(exposure)
    return Analysis(position, law, at_risk, pairs=pairs, in_full=True)


def _sample(
    table: Table,
    analysis: Analysis | None,
    m: int,
    n_iter: int | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Run, list[Hashable]]:
    """The default method's chains, and the columns that they took as outcomes."""
    with serial_blas():
        tuner = Tuner(table, analysis, rng)
    n_chains = max(m // IMPUTATIONS_IN_A_CHAIN, 2)
    spacing = n_iter or max(-(-FEWEST_SWEEPS // -(-m // n_chains)), LEAST_SPACING)
    run = run_chains(table, tuner.chain.fork, rng.spawn(n_chains), m, spacing, n_iter is None, n_jobs)
    return run, [table.variables[own.position].name for own in tuner.library.outcomes]
