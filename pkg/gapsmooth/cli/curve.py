"""`gapsmooth curve`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import gapsmooth as gs
from gapsmooth.cli import options
from gapsmooth.cli.conditions import CONDITION, by_question, rows_meeting
from gapsmooth.cli.options import Reading, Sampling, column, columns, with_option_groups
from gapsmooth.cli.outputs import check_outputs, print_json, records, save_plot, save_report
from gapsmooth.errors import DataError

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
READING = " Each panel follows one covariate, with the others at their medians or commonest levels."


@with_option_groups
def curve(
    *,
    context: Context,
    file: options.File,
    y: Annotated[str, column("The outcome.", "--y")],
    x: Annotated[list[str] | None, columns("Covariates; by default every usable column.", "--x")] = None,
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
        y,
        x or None,
        options.learner_named(learner),
        missing,
        m,
        auxiliary,
        eligible=filters,
        n_iter=sweeps,
        random_state=seed,
        n_jobs=jobs,
    )
    summary, predictions = fitted.summary(), None
    if new is not None:
        predictions = fitted.predict(new, level).set_axis(new.set_index(fitted.x).index)
        summary = replace(
            summary, tables=[*summary.tables, Table("Predictions, point by point", predictions)]
        )
    if plot is not None or report is not None:
        figure = fitted.plot(level=level, simultaneous=not pointwise)
        if plot is not None:
            save_plot(figure, plot)
        if report is not None:
            save_report(report, file, [(summary, figure)], METHODS[missing] + READING, seed, context)
    if json:
        print_json(_described(fitted, level, not pointwise, predictions))
    else:
        print(summary)


def _add_filters(frame: Any, eligible: list[str] | None) -> dict[str, str]:
    """Each question's filter. Conditions that are not yet a column become one, named after them."""
    filters = {}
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


def _described(fitted: "gs.Curve", level: float, simultaneous: bool, predictions: Any) -> dict[str, Any]:
    return {
        "y": fitted.y,
        "n_rows": fitted.n_rows,
        "m": fitted.m,
        "level": level,
        "simultaneous": simultaneous,
        "tests": records(fitted.tests()),
        "effects": {label: records(fitted.effect(label, level, simultaneous)) for label in fitted.x},
        "predictions": None if predictions is None else records(predictions),
        "cautions": fitted.notes,
    }
