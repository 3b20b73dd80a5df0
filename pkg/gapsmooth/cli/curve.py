"""`gapsmooth curve`."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

import gapsmooth as gs
from gapsmooth.cli import options
from gapsmooth.cli.conditions import CONDITION, by_question, rows_meeting
from gapsmooth.cli.options import Reading, Sampling, column, columns, with_option_groups
from gapsmooth.cli.outputs import check_outputs, print_json, records, save_plot, save_report
from gapsmooth.errors import DataError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from gapsmooth.report.summary import Summary

METHODS = {
    "multiple": (
        "Missing values were imputed several times, from a model that allows a nonlinear curve. The learner "
        "was fitted to each completed sample, and the curves were combined by Rubin's rules. This assumes "
        "that, given the observed values, a gap does not depend on the value that is missing."
    ),
    "em": (
        "The curve was fitted by EM to weighted copies of each incomplete row, and its variance "
        "comes from multiple imputation. This assumes that, given the observed values, a gap does not depend "
        "on the value that is missing."
    ),
    "conditional_mean": "Each missing covariate was replaced by its mean given the other covariates.",
    "complete_case": "The curve was fitted to the rows with no missing value.",
}
READING = {
    False: " Each panel follows one covariate, with the others at their medians or commonest levels.",
    True: " Each panel follows one covariate, averaged over the sample's own values of the others.",
}


@with_option_groups
def curve(
    *,
    context: Context,
    file: options.File,
    y: Annotated[str, column("The outcome.", "--y")],
    x: Annotated[list[str] | None, columns("Covariates; by default every usable column.", "--x")] = None,
    family: Annotated[
        str | None,
        Option(
            help="gaussian, binomial, poisson, negative_binomial, gamma or tweedie. By default binomial for "
            "two values, poisson with an exposure, and otherwise gaussian.",
            metavar="NAME",
        ),
    ] = None,
    exposure: Annotated[str | None, column("Time at risk. The curve is then a rate.")] = None,
    event: Annotated[
        str | None, column("1 where the time --y ends in an event, 0 where it is censored. Fits hazards.")
    ] = None,
    event_value: Annotated[
        str | None, Option(help="The value of --event that marks an event, if it is not 1.", metavar="VALUE")
    ] = None,
    by: Annotated[str | None, column("A covariate whose subgroups each get their own effects.")] = None,
    average: Annotated[
        bool, Option("--average", help="Average effects over the sample, instead of taking a typical row.")
    ] = False,
    surface: Annotated[
        list[str] | None, Option(help="Also plot these pairs of covariates together.", metavar="COL:COL...")
    ] = None,
    auxiliary: Annotated[list[str] | None, columns("Columns that only help to impute.")] = None,
    eligible: Annotated[
        list[str] | None,
        Option(help=f"Who was asked the question in COL. {CONDITION}", metavar="COL:CONDITION..."),
    ] = None,
    learner: options.Learner = None,
    missing: Annotated[str, Option(help="multiple, em, conditional_mean or complete_case.")] = "multiple",
    m: Annotated[int, Option("--imputations", "--m", help="The number of imputations.")] = 20,
    sweeps: Annotated[
        int | None, Option(help="Sweeps for each imputation; more for tightly linked columns.")
    ] = None,
    at: Annotated[
        Path | None, Option(help="A table of covariates at which to predict.", metavar="FILE")
    ] = None,
    level: options.Level = 0.95,
    pointwise: Annotated[
        bool, Option("--pointwise", help="Intervals for each point alone, instead of bands for whole curves.")
    ] = False,
    sampling: Sampling,
    plot: options.Plot = None,
    report: options.Report = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    reading: Reading,
) -> None:
    """Fit a regression curve to data with gaps, with bands that count the imputation."""
    from gapsmooth.estimands.intervals import check_level
    from gapsmooth.report.summary import Table

    check_outputs(file, plot, report)
    check_level(level)
    frame, new = reading.read(file), None if at is None else gs.read(at)
    filters = _add_filters(frame, eligible)
    fitted = gs.regress(
        sampling.design(frame, seed) if sampling.is_declared else frame,
        _outcome(frame, y, event, event_value),
        [*x, by] if x and by else x or None,
        options.learner_named(learner),
        missing,
        m,
        auxiliary,
        family=family,
        exposure=exposure,
        eligible=filters,
        n_iter=sweeps,
        random_state=seed,
        n_jobs=jobs,
    )
    summary, predictions = fitted.summary(level, average=average, by=by), None
    if new is not None:
        predictions = fitted.predict(new, level).set_axis(new.set_index(fitted.x).index)
        summary = replace(
            summary, tables=[*summary.tables, Table("Predictions, point by point", predictions)]
        )
    if plot is not None or report is not None:
        panels = [*(label for label in fitted.x if label != by), *_pairs(surface or [], fitted.x)]
        figure = fitted.plot(panels, level, not pointwise, average=average, by=by)
        if plot is not None:
            save_plot(figure, plot)
        if report is not None:
            results = [(summary, figure), *_imputation_checks(fitted)]
            save_report(report, file, results, METHODS[missing] + READING[average], seed, context)
    if json:
        print_json(_described(fitted, level, not pointwise, average, by, predictions))
    else:
        print(summary)


def _outcome(frame: "pd.DataFrame", y: str, event: str | None, value: str | None) -> "str | gs.Survival":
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


def _pairs(surfaces: list[str], covariates: list[Any]) -> list[tuple[str, str]]:
    known = {f"{first}:{second}": (first, second) for first in covariates for second in covariates}
    if unknown := [text for text in surfaces if text not in known]:
        raise DataError(f"--surface {unknown[0]!r} is not two covariates joined by a colon, as in age:dose.")
    return [known[text] for text in surfaces]


def _imputation_checks(fitted: "gs.Curve") -> "list[tuple[Summary, Figure]]":
    """The imputed values beside the observed ones, and the chains that drew them."""
    from gapsmooth.report.summary import Summary, Table

    imputations = fitted.imputations
    if imputations is None or not imputations.cells:
        return []
    values = {
        "Look for": "Imputed values that are implausible. They may rightly differ from the observed ones."
    }
    table = Table("Imputed columns", imputations.summary())
    chains = {"Look for": "A common trend, or chains that stay apart. If you see either, raise --sweeps."}
    return [
        (Summary("Imputed values", values, [table]), imputations.plot()),
        (Summary("Chains of the imputer", chains), imputations.plot_convergence()),
    ]


def _add_filters(frame: Any, eligible: list[str] | None) -> dict[Hashable, Hashable]:
    """Each question's filter. Conditions that are not yet a column become one, named after them."""
    filters: dict[Hashable, Hashable] = {}
    for question, conditions in by_question(frame, eligible).items():
        if question is None:
            raise DataError(
                f"--eligible {conditions[0]!r} names no column before a colon. Give the question and its "
                "filter, as in cigarettes:smokes or 'income:age>=18'."
            )
        filters[question] = label = " and ".join(conditions)
        if label not in frame.columns:
            frame[label] = rows_meeting(frame, conditions)
    return filters


def _described(
    fitted: "gs.Curve", level: float, simultaneous: bool, average: bool, by: str | None, predictions: Any
) -> dict[str, Any]:
    labels = [label for label in fitted.x if label != by]
    effects = {label: fitted.effect(label, level, simultaneous, average=average, by=by) for label in labels}
    return {
        "y": fitted.y,
        "family": fitted.family,
        "interactions": fitted.interactions,
        "n_rows": fitted.n_rows,
        "m": fitted.m,
        "level": level,
        "simultaneous": simultaneous,
        "average": average,
        "by": by,
        "tests": records(fitted.tests()),
        "subgroup_tests": None if by is None else records(fitted.tests(by=by)),
        "comparisons": records(fitted.effects(level, average=average, by=by)),
        "effects": {label: records(table) for label, table in effects.items()},
        "predictions": None if predictions is None else records(predictions),
        "cautions": fitted.notes,
    }
