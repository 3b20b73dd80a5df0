"""`gapsmooth impute`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

import gapsmooth as gs
from gapsmooth.cli import options
from gapsmooth.cli.declarations import Declarations, EventValue, listed_columns, named_outcome
from gapsmooth.cli.imputed import imputation_checks
from gapsmooth.cli.options import Reading, Sampling, column, columns, with_option_groups
from gapsmooth.cli.outputs import check_outputs, print_json, records, save_plot, save_report
from gapsmooth.errors import DataError, cautions_so_far

if TYPE_CHECKING:
    from gapsmooth.report.summary import Summary

METHOD = (
    "Each gap was filled several times with values drawn given the rest of its row. This assumes that, given "
    "the observed values, a gap does not depend on the value that is missing. Analyse each completed table "
    "and pool the results by Rubin's rules: one table alone gives standard errors that are too small."
)


@with_option_groups
def impute(
    *,
    context: Context,
    file: options.File,
    out: Annotated[
        Path, Option(help="The data and the completed tables, stacked: csv or parquet.", metavar="LONG")
    ],
    m: Annotated[int, Option("--m", "--imputations", help="The number of imputations.")] = 20,
    outcome: Annotated[str | None, column("The response of the analysis to come, if there is one.")] = None,
    family: Annotated[str | None, Option(help="The outcome's family, such as binomial or poisson.")] = None,
    event: Annotated[str | None, column("Whether the event was seen, if the outcome is a time.")] = None,
    event_value: EventValue = None,
    exposure: Annotated[str | None, column("Time at risk, if the outcome is a count.")] = None,
    interaction: Annotated[
        list[str] | None, Option(help="Pairs that the outcome's model must hold.", metavar="COL:COL...")
    ] = None,
    used: Annotated[
        list[str] | None, columns("Columns to impute and impute from; by default all usable.", "--columns")
    ] = None,
    declarations: Declarations,
    method: Annotated[str | None, Option(help="forest or pmm, to compare with the default.")] = None,
    sweeps: Annotated[int | None, Option(help="Sweeps for each imputation, if not until they mix.")] = None,
    sampling: Sampling,
    plot: options.Plot = None,
    report: options.Report = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    reading: Reading,
) -> None:
    """Fill every gap several times, and save the completed tables for analysis here or in R's mice."""
    from gapsmooth.r.long import check_long_output, write_long

    inputs = file, reading.catalog, sampling.calibrate, sampling.joint_probabilities
    check_long_output(out, *inputs)
    check_outputs(file, plot, report)
    for flag, value in {
        "event": event,
        "event-value": event_value,
        "family": family,
        "exposure": exposure,
    }.items():
        if value is not None and outcome is None:
            raise DataError(f"--{flag} describes the outcome. Name that with --outcome.")
    frame = reading.read(file)
    imputations = gs.multiple_impute(
        sampling.design(frame, seed) if sampling.is_declared else frame,
        m,
        sweeps,
        None if outcome is None else named_outcome(frame, outcome, event, event_value),
        family=family,
        exposure=exposure,
        method=method,
        columns=used or None,
        interactions=[listed_columns(frame, pair, ":") for pair in interaction or ()],
        random_state=seed,
        n_jobs=jobs,
        **declarations.keywords(frame),
    )
    if plot is not None and not imputations.cells:
        raise DataError("Nothing was imputed, so there is nothing to plot. Leave --plot out.")
    write_long(imputations, out)
    summary = _summary(imputations, out)
    if plot is not None:
        save_plot(imputations.plot(), plot)
    if report is not None:
        results = [(replace(summary, tables=()), None), *imputation_checks(imputations)]
        save_report(report, file, results, METHOD, seed, context)
    if json:
        print_json(_described(imputations, out))
    else:
        print(summary)


def _unfilled(imputations: "gs.Imputations") -> dict[str, int]:
    """How many cells of each column are empty in the first completed table."""
    counts = imputations[0].isna().sum()
    return {str(label): int(count) for label, count in counts[counts > 0].items()}


def _summary(imputations: "gs.Imputations", out: Path) -> "Summary":
    from gapsmooth.report.summary import Summary, Table

    rows, cells = len(imputations.data), sum(len(own.rows) for own in imputations.cells.values())
    facts = {
        "Imputed": f"{cells:,} cells in {len(imputations.cells):,} columns of {rows:,} rows",
        "Design": "" if imputations.design is None else repr(imputations.design),
        "Found": " ".join(imputations.diagnostics.notes),
        "Left out": "; ".join(f"{label} ({why})" for label, why in imputations.left_out.items()),
        "Still empty": "; ".join(
            f"{label} ({count:,} cells)" for label, count in _unfilled(imputations).items()
        ),
        "Saved": f"{out.name}, with the data as .imp 0 and the completed tables as 1 to {imputations.m}",
    }
    tables = [Table("Imputed columns", imputations.summary())] if imputations.cells else []
    given = {name: fact for name, fact in facts.items() if fact}
    return Summary(f"{imputations.m} imputations", given, tables, cautions_so_far())


def _described(imputations: "gs.Imputations", out: Path) -> dict[str, Any]:
    return {
        "out": str(out),
        "m": imputations.m,
        "n_rows": len(imputations.data),
        "method": imputations.method,
        "columns": records(imputations.summary()),
        "left_out": {str(label): why for label, why in imputations.left_out.items()},
        "still_empty": _unfilled(imputations),
        "notes": list(imputations.diagnostics.notes),
        "cautions": cautions_so_far(),
    }
