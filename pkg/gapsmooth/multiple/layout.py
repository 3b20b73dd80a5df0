"""Which columns of a frame are modelled and how they are tied; and any frame of that layout as a `Table`."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np

from gapsmooth.data.columns import Column, read_column
from gapsmooth.data.frames import get_column, listing, name_rows, refuse_rows
from gapsmooth.data.missing_codes import refuse_undeclared_codes
from gapsmooth.errors import DataError, caution
from gapsmooth.estimands.design import Design
from gapsmooth.multiple.bounding import cell_bounds
from gapsmooth.multiple.choosing import choose_columns
from gapsmooth.multiple.deduction import deduce, is_shared, shared_values
from gapsmooth.multiple.preparing import Prepared, answers
from gapsmooth.multiple.relations import Relation, find_relations
from gapsmooth.multiple.support import Support
from gapsmooth.multiple.table import NO_ROWS, Table, Variable

# Stands for a design's clusters among the labels of columns that name groups.
CLUSTERS = "(the design's clusters)"


class Layout:
    """What is learnt from a frame before any draw.

    Parameters
    ----------
    named
        The columns that the user chose, or None for all.
    keep
        Columns that must be modelled, such as the outcome.
    drawn
        The columns whose gaps are filled, or None for all.
    with_rules
        Whether to look for exact relations and for columns that are constant within groups.

    Attributes
    ----------
    table
        The frame itself, with the design's weights, strata and clusters.
    left_out, copies
        Why each other column is not modelled, and the source of each that merely recodes one.
    """

    def __init__(
        self,
        prepared: Prepared,
        design: Design | None,
        named: Sequence[Hashable] | None,
        keep: Sequence[Hashable] = (),
        drawn: Collection[Hashable] | None = None,
        with_rules: bool = True,
    ) -> None:
        self._design, rules = design, prepared.rules
        # A column that is computed afterwards would only hold its sources where they are.
        modelled = [label for label in drawn or () if not prepared.is_only_computed(label)]
        barred = self._choose_columns(prepared, named, [*keep, *modelled])
        self.position = position = {column.name: j for j, column in enumerate(self.columns)}
        ruled = {
            *rules.columns,
            *prepared.limits,
            *prepared.conditions,
            *keep,
            *(k for own in prepared.sources.values() for k in own),
        }
        self._drawn = [drawn is None or label in drawn or label in ruled for label in position]
        values, _, _ = self._read(prepared)
        self.supports = []
        for column, own in zip(self.columns, values.T, strict=True):
            if not column.is_categorical and column.name in self._kept:
                refuse_undeclared_codes(prepared.working[column.name], own[~np.isnan(own)])
            self.supports.append(Support.of(own, prepared.working[column.name]))

        self.grouped_by = self._groupings(prepared, values) if with_rules else {}
        self.relations = self._declared_sums(prepared, values)
        if with_rules:
            self.relations += self._found_relations(prepared, values)
        self._fixed = {
            position[label] for label in [*keep, *rules.bounds, *prepared.limits] if label in position
        }
        self._fixed |= {position[gate] for gate in prepared.filters.values()}
        tied = [
            [position[k] for k in (label, *own) if k in position]
            for label, own in prepared.sources.items()
            if label in position
        ]
        table = replace(
            self.table_of(prepared),
            barred={position[target]: {position[k] for k in own} for target, own in barred.items()},
            tied=tied,
        )
        for variable in table.variables:
            if len(variable.holes) and not variable.follows:
                variable.check_enough()
        self.table = self._under_design(table, prepared)

    def table_of(self, prepared: Prepared) -> Table:
        """Any frame with these columns, with the gaps filled that its rules give away."""
        values, holes, surely_asked = self._read(prepared)
        gaps, implied = holes.copy(), np.zeros_like(holes)
        filters = {
            self.position[question]: self.position[gate] for question, gate in prepared.filters.items()
        }
        for question, gate in list(filters.items()) * len(filters):
            # Whoever answered a question was asked it.
            answered = holes[:, gate] & ~np.isnan(values[:, question])
            values[answered, gate], holes[answered, gate], implied[answered, gate] = 1.0, False, True
        groups = {label: self._groups(prepared, label) for label in set(self.grouped_by.values())}
        units = {j: groups[label] for j, label in self.grouped_by.items()}
        deduce(values, holes, surely_asked, self.relations, units)
        self._check_room(prepared, values, holes, gaps)
        bounds = cell_bounds(prepared, self.columns, values, holes, surely_asked)
        followers = self._followers(holes)
        variables = (
            Variable(
                column,
                self.supports[j],
                values[:, j],
                observed=np.flatnonzero(~np.isnan(values[:, j]) & ~implied[:, j]),
                holes=np.flatnonzero(holes[:, j]),
                deduced=np.flatnonzero(gaps[:, j] & ~holes[:, j]),
                bounds=bounds.get(j),
                units=units.get(j),
                follows=j in followers,
            )
            if self._drawn[j]
            else Variable(column, self.supports[j], values[:, j], NO_ROWS, NO_ROWS, units=units.get(j))
            for j, column in enumerate(self.columns)
        )
        sources = {
            self.position[gate]: [self.position[k] for k in prepared.sources[gate] if k in self.position]
            for gate in prepared.conditions
        }
        return Table(tuple(variables), filters, sources, relations=self.relations)

    def tied(self, prepared: Prepared) -> set[Hashable]:
        """The columns whose imputed values keep an exact relation with other columns or rows."""
        related = {self.columns[j].name for relation in self.relations for j in relation.members}
        derived = {k for label in prepared.rules.derived for k in (label, *prepared.sources[label])}
        shared = {self.columns[j].name for j in self.grouped_by}
        return {*related, *derived, *shared, *self.copies, *self.copies.values()}

    def notes(self, declared_within: Collection[Hashable]) -> list[str]:
        """The rules that were found without being declared."""
        notes = []
        for label in dict.fromkeys(self.grouped_by.values()):
            shared = [self.table.variables[j] for j, own in self.grouped_by.items() if own == label]
            if names := [v.name for v in shared if len(v.gaps) and v.name not in declared_within]:
                groups = "cluster" if label == CLUSTERS else repr(label)
                notes.append(f"One value for each {groups}: {listing(names, 12)}")
        for relation in self.relations[self._n_declared :]:
            first, *others = (self.columns[j].name for j in relation.members)
            notes.append(f"Kept exact: {first!r} follows from {listing(others, 12)}")
        return notes

    def _choose_columns(
        self, prepared: Prepared, named: Sequence[Hashable] | None, keep: Sequence[Hashable]
    ) -> dict[Hashable, dict[Hashable, str]]:
        frame, rules = prepared.working, prepared.rules
        sources = [k for own in prepared.sources.values() for k in own if frame[k].isna().any()]
        ruled = [label for label in rules.columns if not prepared.is_only_computed(label)]
        limited = [label for label in prepared.limits if named is None or label in named]
        keep = list(dict.fromkeys([*keep, *ruled, *sources, *limited]))
        apart = [label for label in (*rules.within.values(), *rules.derived) if label not in keep]
        named = None if named is None else [label for label in named if label not in apart]
        roles = choose_columns(
            frame.drop(columns=[*apart, *prepared.conditions], errors="ignore"), self._design, named, keep
        )
        if not roles.encoded:
            raise DataError("There is no column to impute from. Name some with columns=.")
        self._kept, self.copies = keep, roles.copies
        self.left_out = roles.left_out | {k: "it names groups" for k in apart if k not in rules.derived}
        gates = set(prepared.filters.values())
        self.columns = tuple(Column(k) if k in gates else own for k, (own, _) in roles.encoded.items())
        self.columns += tuple(map(Column, prepared.conditions))
        self._encoded = prepared, {k: own for k, (_, own) in roles.encoded.items() if k not in gates}
        return roles.barred

    def _read(self, prepared: Prepared) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows by variables: the answers of those asked, the gaps, and who was asked for certain."""
        shape = len(prepared.working), len(self.columns)
        values, gaps, surely = (np.empty(shape, kind, order="F") for kind in (float, bool, bool))
        encoded = self._encoded[1] if prepared is self._encoded[0] else {}
        for j, column in enumerate(self.columns):
            series = get_column(prepared.working, column.name)
            if (own := encoded.get(column.name)) is None:
                own = answers(series) if column.name in prepared.filters.values() else column.encode(series)
            asked, surely[:, j] = prepared.asked(column.name)
            empty = np.isnan(own)
            if column.name not in encoded and column.is_categorical:
                # A level that is new is no gap.
                empty = np.isnan(read_column(series)[1])
            values[:, j], gaps[:, j] = np.where(asked, own, np.nan), empty & asked
        return values, gaps, surely

    def _groups(self, prepared: Prepared, label: Hashable) -> np.ndarray:
        if label != CLUSTERS:
            return prepared.groups(label)
        assert self._design is not None and self._design.psu_codes is not None
        return self._design.psu_codes

    def _grouping_labels(self, prepared: Prepared) -> list[Hashable]:
        codes = None if self._design is None else self._design.psu_codes
        clustered = codes is not None and codes.max() + 1 < len(codes)
        return [*[CLUSTERS] * bool(clustered), *dict.fromkeys(prepared.rules.within.values())]

    def _groupings(self, prepared: Prepared, values: np.ndarray) -> dict[int, Hashable]:
        """The groups within which each variable has one value, as declared or as found."""
        grouped_by: dict[int, Hashable] = {}
        for label in self._grouping_labels(prepared):
            units = self._groups(prepared, label)
            for j, own in enumerate(values.T):
                if j not in grouped_by and len(self.supports[j]) > 1 and is_shared(own, units):
                    grouped_by[j] = label
        for name, label in prepared.rules.within.items():
            own = values[:, self.position[name]]
            differs = ~np.isnan(own) & (own != shared_values(own, prepared.groups(label)))
            remedy = "Correct the cells, or take the column out of within=."
            refuse_rows(prepared.working[name], differs, f"differs from others of its {label!r}", remedy)
            grouped_by[self.position[name]] = label
        return grouped_by

    def _declared_sums(self, prepared: Prepared, values: np.ndarray) -> list[Relation]:
        relations = []
        for total, parts in prepared.rules.sums.items():
            members = [self.position[label] for label in (total, *parts)]
            if words := [self.columns[j].name for j in members if self.columns[j].is_categorical]:
                raise DataError(f"sums needs numbers, but {listing(words)} holds categories.")
            relations.append(Relation.sum_of(members, [self.supports[j] for j in members]))
            broken = ~np.isnan(values[:, members]).any(axis=1) & ~relations[-1].holds(values[:, members])
            if broken.any():
                rows = name_rows(prepared.working[total], broken)
                caution(f"The parts of {total!r} do not add up to it in {rows}, which stay as they are.")
        self._n_declared = len(relations)
        return relations

    def _found_relations(self, prepared: Prepared, values: np.ndarray) -> list[Relation]:
        plain = [
            j for j, c in enumerate(self.columns) if not c.is_categorical and c.name not in prepared.limits
        ]
        gappy = np.isnan(values).any(axis=0)
        declared = [set(relation.members) for relation in self.relations]
        return [
            relation
            for relation in find_relations(values, {j: self.supports[j] for j in plain})
            if all(self._drawn[j] or not gappy[j] for j in relation.members)
            and not set(relation.members) <= set().union(*declared)
        ]

    def _check_room(
        self, prepared: Prepared, values: np.ndarray, holes: np.ndarray, gaps: np.ndarray
    ) -> None:
        """Refuse rows whose known parts exceed their total, when the missing ones are never negative."""
        for relation in self.relations[: self._n_declared]:
            members = list(relation.members)
            signed = np.array([len(self.supports[j]) == 0 or self.supports[j].values[0] < 0 for j in members])
            open_parts = gaps[:, members] & ~gaps[:, members[:1]]
            block = np.where(gaps[:, members], 0.0, values[:, members])
            over = (relation.excess(block) > 0) & ~relation.holds(block)
            faulty = over & open_parts.any(axis=1) & ~(open_parts & signed).any(axis=1)
            total = prepared.working[self.columns[members[0]].name]
            refuse_rows(
                total, faulty, "is less than its known parts", "Correct it, or make it missing there."
            )
            for j in np.array(members)[~signed]:
                values[gaps[:, j] & ~holes[:, j] & (values[:, j] < 0), j] = 0.0

    def _followers(self, holes: np.ndarray) -> set[int]:
        """In each relation, a member that is missing whenever another is, and so tells nothing of its own."""
        followers = set()
        for relation in self.relations:
            others = {j for other in self.relations if other is not relation for j in other.members}
            broken = holes[:, relation.members].any(axis=1)
            idle = [j for j in relation.members if j not in others | self._fixed and holes[broken, j].all()]
            if broken.any() and idle:
                followers.add(idle[0])
        return followers

    def _under_design(self, table: Table, prepared: Prepared) -> Table:
        """With the log weights and the strata as predictors, and a random intercept for each cluster."""
        offered, weights = [], None
        if (design := self._design) is not None:
            weights = np.maximum(design.weights, design.weights[design.weights > 0].min())
            offered.append(Variable.of(Column("(weights)"), np.log(weights / weights.max()).round(9)))
            # Rows outside the sample may be of another kind, and would pass for those of the least weight.
            offered.append(Variable.of(Column("(weight 0)"), 1.0 * (design.weights == 0)))
            if design.strata_codes is not None:
                levels = tuple(range(design.strata_codes.max() + 1))
                offered.append(
                    Variable.of(Column("(strata)", "unordered", levels), design.strata_codes * 1.0)
                )
        offered = [variable for variable in offered if len(variable.support) > 1]
        labels = self._grouping_labels(prepared)
        clusters = self._groups(prepared, labels[0]) if labels else None
        return replace(
            table,
            variables=(*table.variables, *offered),
            clusters=clusters,
            weights=weights,
            n_offered=len(offered),
        )
