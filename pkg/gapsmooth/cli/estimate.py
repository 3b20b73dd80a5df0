"""`gapsmooth estimate`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import gapsmooth as gs
from gapsmooth.cli import options
from gapsmooth.cli.conditions import CONDITION, all_of, by_question
from gapsmooth.cli.options import Reading, Sampling, column, columns, typed_value, with_option_groups
from gapsmooth.cli.outputs import check_outputs, print_json, records, save_plot, save_report
from gapsmooth.errors import DataError, cautions_so_far

METHODS = {
    "targeted": (
        "The learner predicts the item from the respondents, and a second model gives each row's probability "
        "of responding. A regression weighted by the odds of not responding then adjusts the predictions, so "
        "that the estimate is doubly robust. Standard errors follow the sample design and count the "
        "imputation. They assume that, given the predictors, response does not depend on the item."
    ),
    "plugin": (
        "Each missing value is replaced by the learner's prediction (Dagdoug, Goga and Haziza). Standard "
        "errors follow the sample design and count the noise of the imputation, but not its bias. They "
        "assume that, given the predictors, response does not depend on the item."
    ),
}


@dataclass(frozen=True)
class Wanted:
    by: Annotated[list[str] | None, columns("Estimate in each domain.")] = None
    where: Annotated[
        list[str] | None, Option(help=f"Estimate in a subpopulation. {CONDITION}", metavar="CONDITION...")
    ] = None
    ratio: Annotated[
        str | None, column("Also the ratio to this column, which is imputed if it has gaps.")
    ] = None
    proportion: Annotated[bool, Option("--proportion", help="Also the share of each value.")] = False
    quantile: Annotated[list[float] | None, Option(help="Also these quantiles, such as 0.1 0.5.")] = None
    cdf: Annotated[list[str] | None, Option(help="Also the shares at or below these values.")] = None
    contrast: Annotated[
        str | None, Option(help="Also each domain's mean less that of this level of the first --by.")
    ] = None
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Also the mean if nonrespondents differ from similar respondents.")
    ] = False
    shift: Annotated[list[float] | None, Option(help="The differences that --sensitivity tries.")] = None
    level: options.Level = 0.95

    def tables(self, label: str, fit: Any) -> dict[str, Any]:
        from gapsmooth.data.columns import read_column

        frame = fit.design.frame
        is_categorical = read_column(frame[label])[0].is_categorical
        scope = {"by": self.by or None, "where": all_of(frame, self.where), "level": self.level}
        tables = {"mean": fit.mean(**scope), "total": fit.total(**scope)}
        if self.ratio is not None and self.ratio != label:
            tables["ratio"] = fit.ratio(self.ratio, **scope)
        if self.proportion and not is_categorical:
            tables["proportion"] = fit.proportion(**scope)
        if self.quantile:
            tables["quantile"] = fit.quantile(self.quantile, **scope)
        if self.cdf:
            tables["cdf"] = fit.cdf(
                [typed_value(frame[label], t) for t in self.cdf] if is_categorical else self.cdf, **scope
            )
        if self.contrast is not None:
            if not self.by:
                raise DataError("--contrast compares domains, so it needs --by.")
            tables["contrast"] = tables["mean"].contrast(
                reference=typed_value(frame[self.by[0]], self.contrast)
            )
        if self.sensitivity or self.shift:
            if not hasattr(fit, "sensitivity"):
                raise DataError(
                    f"--sensitivity needs {label!r} to have no limits, and a filter without gaps."
                )
            tables["sensitivity"] = fit.sensitivity(self.shift or None, **scope)
        return tables


@with_option_groups
def estimate(
    *,
    context: Context,
    file: options.File,
    y: Annotated[list[str], columns("The item to impute and estimate, or several.", "--y")],
    x: Annotated[list[str] | None, columns("Predictors; by default every usable column.", "--x")] = None,
    wanted: Wanted,
    sampling: Sampling,
    eligible: Annotated[
        list[str] | None,
        Option(
            help=f"Who was asked the items, or with COL: one of them. {CONDITION}",
            metavar="[COL:]CONDITION...",
        ),
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None, Option(help="Lowest and highest possible value; inf for an open side.")
    ] = None,
    domains: Annotated[
        list[str] | None, columns("Domains in which the completed file must reproduce the estimates.")
    ] = None,
    method: Annotated[str, Option(help="targeted, or plugin.")] = "targeted",
    learner: options.Learner = None,
    completed: Annotated[
        Path | None,
        Option(help="Save the completed file, as CSV, TSV, parquet, xlsx, dta or sav.", metavar="OUT"),
    ] = None,
    draws: Annotated[
        bool, Option("--draws", help="Complete one item with donors' values instead of means.")
    ] = False,
    plot: options.Plot = None,
    report: options.Report = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    reading: Reading,
) -> None:
    """Impute a survey item, and estimate with standard errors that count the imputation."""
    from gapsmooth.data.files import check_output, write_completed
    from gapsmooth.data.frames import get_column

    y = list(dict.fromkeys(y))
    check_outputs(file, plot, report)
    if completed is not None:
        check_output(completed, file, sampling.calibrate, sampling.joint_probabilities, reading.catalog)
    if plot is not None and len(y) > 1:
        raise DataError("--plot draws one item. For several, use --report.")
    frame = reading.read(file)
    design = sampling.design(frame, seed)
    for label in wanted.by or ():
        get_column(frame, label)
    items = list(y)
    if wanted.ratio is not None and wanted.ratio not in y and get_column(frame, wanted.ratio).hasnans:
        items.append(wanted.ratio)
    conditions = by_question(frame, eligible)
    shared = conditions.pop(None, [])
    asked = {label: all_of(frame, shared + conditions.get(label, [])) for label in [*items, *conditions]}
    fits = gs.impute(
        design,
        items,
        x or None,
        learner=options.learner_named(learner),
        method=method,
        domains=domains,
        eligible=asked,
        bounds=dict.fromkeys(y, bounds),
        random_state=seed,
        n_jobs=jobs,
    )
    # An imputed denominator or domain gets a summary too, since the tables rest on it.
    tabulated = set(y) - set(wanted.by or ()) or y
    tables = {
        label: wanted.tables(label, fit) if label in tabulated else {"mean": fit.mean()}
        for label, fit in fits.items()
    }
    summaries = [
        dataclasses.replace(fits[label].summary(), tables=[_shown(table) for table in tables[label].values()])
        for label in items
    ]

    if completed is not None:
        write_completed(file, completed, fits.completed(draws or None), fits.imputed, **reading.keywords())
    if plot is not None:
        save_plot(fits[y[0]].plot(), plot)
    if report is not None:
        results = [(summary, fits[label].plot()) for summary, label in zip(summaries, items, strict=True)]
        save_report(report, file, results, METHODS[method], seed, context)
    if json:
        print_json({label: _described(fits[label], tables[label]) for label in items})
    else:
        print(*summaries, sep="\n\n\n")


def _shown(table: Any) -> Any:
    from gapsmooth.report.summary import Table

    if isinstance(table, gs.Estimate):
        table.rows_printed = None  # A shell user cannot ask for the rest.
        return table
    return Table("Mean if nonrespondents differ by a shift", table[["estimate", "se", "lower", "upper"]])


def _described(fit: Any, tables: dict[str, Any]) -> dict[str, Any]:
    estimates = {}
    for name, table in tables.items():
        if isinstance(table, gs.Estimate):
            table = table.to_frame().assign(note=table.notes)
        estimates[name] = records(table)
    described: dict[str, Any] = {"estimates": estimates}
    if hasattr(fit, "diagnostics"):  # An item that only the joint imputations serve has none.
        unsupported = {"unsupported": int(fit.diagnostics.unsupported.sum())}
        described |= {
            "predictors": fit.predictors,
            "left_out": fit.left_out,
            "diagnostics": dataclasses.asdict(fit.diagnostics) | unsupported,
        }
    return described | {"cautions": list(dict.fromkeys([*cautions_so_far(), *fit.summary().cautions]))}
