"""A plan applied to its file: the table, the design and the arguments of `impute`, all checked."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

import gapsmooth as gs
from gapsmooth.cli.conditions import AllOf, all_of, read_condition
from gapsmooth.cli.options import typed_value
from gapsmooth.cli.release.derived import Formula
from gapsmooth.cli.release.levels import natural_order, with_levels
from gapsmooth.cli.release.plan import OPTIONS, Plan, Read, Table
from gapsmooth.cli.release.schema import within
from gapsmooth.data.columns import numbers_if_numeric
from gapsmooth.data.detection import split_limits
from gapsmooth.data.frames import get_column, listing
from gapsmooth.errors import DataError
from gapsmooth.multiple.rules import Rules
from gapsmooth.r.long import IDENTIFIER, IMPUTATION
from gapsmooth.survey.completing import flag_label

CALIBRATED = "calibrated_weight"


class Survey:
    """Whatever can be wrong with a plan should show here, before the imputation takes its time.

    Attributes
    ----------
    frame
        The file's table with the derived columns, and a gap at each detection limit.
    formulas
        The derived columns that wait for imputed values, in order.
    imputed
        The items, and those derived columns.
    filters
        Who was asked each imputed column, where not everyone was.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.read_options = {field.name: getattr(plan.data, field.name) for field in fields(Read)}
        given = gs.read(plan.data.file, **self.read_options)
        given.index = pd.RangeIndex(1, len(given) + 1)  # Messages then count the rows of data from 1.
        self.in_file = set(given.columns)
        self.frame, self.limits = split_limits(given)
        with within("data"):
            self._declare_categories()
        self.formulas: dict[str, Formula] = {}
        self._inputs: dict[str, list[str]] = {}
        self._filters: dict[tuple[str, ...], AllOf | None] = {}
        self._derive()
        self.imputed = list(dict.fromkeys([*plan.impute.items, *self.formulas]))
        self._check_names()
        with within("population"):
            self._check_population()
        with within("rules"):
            self.filters = {label: rows for label in self.imputed if (rows := self.asked(label))}
            self.rules = Rules(**self._declared_rules())
        for table in plan.tables:
            with within(f"table {table.name!r}"):
                self._check_table(table)
        self._list_bands_in_order()
        with within("design"):
            design = plan.design.design(self.frame, plan.seed)
        self.columns = self._kept_columns(design)
        self.released = [label for label in self.columns if label not in plan.output.withhold]
        self._check_outputs(design)
        with_limits = self.frame[self.columns].assign(
            **{k: given[k] for k in self.limits if k in self.columns}
        )
        self.design = design.with_frame(with_limits)

    def impute(self, n_jobs: int | None) -> Any:
        """Every column that a table names is a predictor, so that one set of imputations serves them all."""
        chosen = self.plan.impute
        analysed = [label for table in self.plan.tables for label in self.columns_of(table)]
        named = [*(chosen.predictors or ()), *analysed, *chosen.domains]
        rules: dict[str, Any] = self.rules.keywords() | {"eligible": self.filters}
        return gs.impute(
            self.design,
            self.imputed,
            None if chosen.predictors is None else [x for x in dict.fromkeys(named) if x not in self.imputed],
            domains=chosen.domains or None,
            m=chosen.m,
            random_state=self.plan.seed,
            n_jobs=n_jobs,
            **rules,
        )

    def asked(self, label: str) -> AllOf | None:
        """Questions behind one filter share one function, so that the imputer models it once."""
        texts = (*self.plan.population, *self._conditions_on(label))
        return self._filters.setdefault(texts, all_of(self.frame, texts))

    def where(self, table: Table) -> AllOf | None:
        """A table that groups or picks rows by a question counts only those who were asked it."""
        on_columns = [text for label in self.columns_of(table) for text in self._conditions_on(label)]
        return all_of(self.frame, [*self.plan.population, *on_columns, *table.where])

    def options_of(self, table: Table, label: str) -> dict[str, Any]:
        """The keyword arguments of the table's analysis of one column."""
        keys = [key for key in OPTIONS[table.analysis] if key != "exponentiate"]
        options = {key: value for key in keys if (value := getattr(table, key)) is not None}
        if table.category:
            options["category"] = [typed_value(self.frame[label], str(level)) for level in table.category]
        if table.standardize:
            options["standardize"] = {
                name: {typed_value(self.frame[name], text): share for text, share in shares.items()}
                for name, shares in table.standardize.items()
            }
        if table.analysis == "poverty_rate":
            options["among"] = self.asked(label)
        return options | {"by": table.by or None, "where": self.where(table), "level": self.plan.level}

    def columns_of(self, table: Table) -> list[str]:
        terms = [[term] if term in self.frame else term.split(":") for term in table.terms or ()]
        conditions = [read_condition(self.frame, text).column for text in table.where]
        others = [*(table.standardize or ()), *filter(None, [table.exposure]), *conditions]
        return [*table.measured, *table.by, *(label for term in terms for label in term), *others]

    def _conditions_on(self, label: str, trail: tuple[str, ...] = ()) -> list[str]:
        """Who was asked a question was also asked its filter, and whatever it is derived from."""
        if label in trail:
            raise DataError(f"The filters of {listing(trail)} depend on one another. Remove one.")
        own = self.plan.rules.eligible.get(label, [])
        earlier = [read_condition(self.frame, text).column for text in own] + self._inputs.get(label, [])
        return [*(text for each in earlier for text in self._conditions_on(each, (*trail, label))), *own]

    def _declare_categories(self) -> None:
        data = self.plan.data
        for label in data.categorical:
            self.frame[label] = get_column(self.frame, label).convert_dtypes().astype("category")
        for declared, ordered in ((data.levels, False), (data.ordered, True)):
            for label, levels in declared.items():
                self.frame[label] = with_levels(get_column(self.frame, label), levels, ordered)

    def _derive(self) -> None:
        for label, derived in self.plan.derived.items():
            with within(f"derived: {label}"):
                formula = derived.formula(self.frame)
                if label in formula.inputs:
                    raise DataError("It is derived from itself. Give the new column another name.")
                values, waiting = formula.compute(self.frame), {*self.plan.impute.items, *self.formulas}
            # Values that the file has are kept, and only its gaps are filled.
            if label in self.frame or waiting & {label, *formula.inputs}:
                self.formulas[label] = formula
            if label not in self.frame:
                self.frame[label] = values
            # "Smoked once and smokes now" is false, not unasked, for those who never smoked.
            self._inputs[label] = [] if formula.is_condition else formula.inputs

    def _check_names(self) -> None:
        plan, rules = self.plan, self.plan.rules
        parts = [label for total, listed in rules.sums.items() for label in (total, *listed)]
        ends = [end for pair in rules.bounds.values() for end in pair if isinstance(end, str)]
        self._named = {
            "data: keep": plan.data.keep or [],
            "impute": [*plan.impute.items, *(plan.impute.predictors or ()), *plan.impute.domains],
            "rules": [*rules.bounds, *rules.eligible, *rules.within, *rules.within.values(), *parts, *ends],
            "output: withhold": plan.output.withhold,
        }
        for table in plan.tables:
            with within(f"table {table.name!r}"):
                self._named[f"table {table.name!r}"] = self.columns_of(table)
        for place, labels in self._named.items():
            with within(place):
                for label in labels:
                    get_column(self.frame, label)
        ruled = [*rules.bounds, *rules.eligible, *rules.within]
        ruled += [label for label in [*parts, *ends] if self.frame[label].hasnans]
        if others := [label for label in dict.fromkeys(ruled) if label not in self.imputed]:
            raise DataError(f"rules: A rule needs {listing(others)} to be imputed. Add that to the items.")

    def _check_population(self) -> None:
        if population := all_of(self.frame, self.plan.population):
            self._refuse_gaps([condition.column for condition in population.conditions], population)

    def _declared_rules(self) -> dict[str, Any]:
        for rows in self.filters.values():
            self._refuse_gaps([condition.column for condition in rows.conditions], rows)
        for label, formula in self.formulas.items():
            if not formula.is_condition:
                self._refuse_gaps(formula.inputs, self.filters.get(label))
        declared: dict[str, Any] = asdict(self.plan.rules) | {"eligible": None}
        declared["bounds"] = {
            label: [None if end in (np.inf, -np.inf) else end for end in pair]
            for label, pair in declared["bounds"].items()
        }
        return declared | {"derived": {label: formula.compute for label, formula in self.formulas.items()}}

    def _check_table(self, table: Table) -> None:
        for label in table.measured:
            self.options_of(table, label)
        self._refuse_gaps(self.columns_of(table), self.where(table))

    def _refuse_gaps(self, labels: list[str], among: AllOf | None) -> None:
        """Columns that are not imputed must be known wherever they may be needed."""
        rows = np.ones(len(self.frame), dtype=bool) if among is None else among(self.frame).fillna(True)
        for label in labels:
            if label not in self.imputed and (count := self.frame[label][rows].isna().sum()):
                which = "the columns that it is derived from" if label in self._inputs else "it"
                raise DataError(f"Column {label!r} is missing in {count:,} rows. Add {which} to the items.")

    def _list_bands_in_order(self) -> None:
        analysed = [label for table in self.plan.tables for label in self.columns_of(table)]
        for label in dict.fromkeys([*self.imputed, *analysed]):
            series = self.frame[label]
            if pd.api.types.infer_dtype(series) == "string" and numbers_if_numeric(series) is None:
                self.frame[label] = series.astype(
                    pd.CategoricalDtype(natural_order(series.dropna().unique()))
                )

    def _check_outputs(self, design: gs.Design) -> None:
        added = [*map(flag_label, self.imputed), IMPUTATION, IDENTIFIER, CALIBRATED]
        if taken := [name for name in added if name in self.columns]:
            raise DataError(f"A release adds {listing(taken)}, which the file has. Rename it, or use keep.")
        structure = [*design.labels["strata"], *design.labels["clusters"], *design.labels["fpc"]]
        structure += [label for step in design.calibrations for label in step.margins.columns]
        shown = [label for label in self.plan.output.withhold if label in structure]
        if shown and design.replicates is None:
            raise DataError(
                f"output: design.csv would show {listing(shown)}, which standard errors need. Release it, "
                'or put replicate weights in its place with as_replicates = "bootstrap" under [design].'
            )

    def _kept_columns(self, design: gs.Design) -> list[str]:
        if self.plan.data.keep is None:
            return list(self.frame.columns)
        filters = [self.asked(label) for label in self.imputed]
        needed = {*design.design_columns, *self.plan.derived}
        needed |= {label for labels in self._named.values() for label in labels}
        needed |= {label for formula in self.formulas.values() for label in formula.inputs}
        needed |= {condition.column for rows in filter(None, filters) for condition in rows.conditions}
        return [label for label in self.frame.columns if label in needed]
