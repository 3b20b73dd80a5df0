"""`gapsmooth curve`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import gapsmooth as gs
from gapsmooth.cli import options
from gapsmooth.cli.declarations import Declarations, EventValue, named_outcome
from gapsmooth.cli.imputed import imputation_checks
from gapsmooth.cli.options import Reading, Sampling, column, columns, with_option_groups
from gapsmooth.cli.outputs import check_outputs, print_json, records, save_plot, save_report
from gapsmooth.errors import DataError, cautions_so_far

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
    event_value: EventValue = None,
    by: Annotated[str | None, column("A covariate whose subgroups each get their own effects.")] = None,
    average: Annotated[
        bool, Option("--average", help="Average effects over the sample, instead of taking a typical row.")
    ] = False,
    surface: Annotated[
        list[str] | None, Option(help="Also plot these pairs of covariates together.", metavar="COL:COL...")
    ] = None,
    auxiliary: Annotated[list[str] | None, columns("Columns that only help to impute.")] = None,
    declarations: Declarations,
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
    fitted = gs.regress(
        sampling.design(frame, seed) if sampling.is_declared else frame,
        named_outcome(frame, y, event, event_value),
        [*x, by] if x and by else x or None,
        options.learner_named(learner),
        missing,
        m,
        auxiliary,
        family=family,
        exposure=exposure,
        n_iter=sweeps,
        random_state=seed,
        n_jobs=jobs,
        **declarations.keywords(frame),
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
            results = [(summary, figure), *imputation_checks(fitted.imputations)]
            save_report(report, file, results, METHODS[missing] + READING[average], seed, context)
    if json:
        print_json(_described(fitted, level, not pointwise, average, by, predictions))
    else:
        print(summary)


def _pairs(surfaces: list[str], covariates: list[Any]) -> list[tuple[str, str]]:
    known = {f"{first}:{second}": (first, second) for first in covariates for second in covariates}
    if unknown := [text for text in surfaces if text not in known]:
        raise DataError(f"--surface {unknown[0]!r} is not two covariates joined by a colon, as in age:dose.")
    return [known[text] for text in surfaces]


def _described(
    fitted: "gs.Curve", level: float, simultaneous: bool, average: bool, by: str | None, predictions: Any
) -> dict[str, Any]:
    cautions = list(dict.fromkeys([*cautions_so_far(), *fitted.cautions]))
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
        "notes": [note for note in fitted.notes if note not in cautions],
        "cautions": cautions,
    }
