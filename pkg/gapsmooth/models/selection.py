"""A whole fit: REML on the stated terms, then whatever more the residuals call for."""

from collections.abc import Set
from itertools import combinations

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.models.adapting import adapted
from gapsmooth.models.basis import Basis, Block, PenaltyName
from gapsmooth.models.building import Shapes
from gapsmooth.models.fitting import Guess, Model, fit_model
from gapsmooth.models.likelihood import Family
from gapsmooth.models.matrix import BasisMatrix, scattered_rows
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.plan import Plan
from gapsmooth.models.reml import ROWS_PER_TERM
from gapsmooth.models.screening import called_for
from gapsmooth.runtime.threads import serial_blas

__all__ = ["Plan", "faint_products", "select_model", "tuned_model"]

ROUNDS = 4
# A change of fit, as a share of the noise variance, after which curves are adapted again.
MOVED = 0.02
# What adapting must gain in -2 log likelihood. Predictions do best if only clear features are followed
# (6 is Kass and Raftery's "strong" evidence), while a band must allow for doubtful ones.
MARGIN, CAUTIOUS_MARGIN = 6.0, 1.0
# Time grows with the cube of the number of functions, so the search adds few beyond these.
MOST_JOINT_FUNCTIONS, MOST_FAINT_PRODUCTS = 500, 100


def select_model(
    features: Features,
    outcome: Outcome,
    family: Family,
    plan: Plan | None = None,
    shapes: Shapes | None = None,
    n_jobs: int | None = 1,
) -> Model:
    """Choose the terms and their smoothing, and fit.

    `shapes` saves working out the columns' functions again, and limits the model to the columns it holds.
    """
    plan, shapes = plan or Plan(), shapes or Shapes(features)
    basis = plan.basis(features, shapes)
    return tuned_model(
        basis, features.values, outcome, family, plan, shapes if plan.terms is None else None, n_jobs
    )[0]


def tuned_model(
    basis: Basis,
    values: np.ndarray,
    outcome: Outcome,
    family: Family,
    plan: Plan,
    shapes: Shapes | None,
    n_jobs: int | None,
) -> tuple[Model, BasisMatrix]:
    """The fit that sets out from `basis`, and its rows. Without `shapes` the basis stays as it is."""
    with serial_blas():
        search = _Search(basis, values, outcome, family, n_jobs, exact=plan.terms is not None)
        if shapes is not None and search.model.scale > 0:
            for _ in range(ROUNDS):
                changed = plan.adapt and search.adapt(shapes, CAUTIOUS_MARGIN if plan.cautious else MARGIN)
                if not ((plan.search and search.add_interactions(shapes)) or changed):
                    break
            if plan.cautious and plan.search:
                search.add_faint_pairs(shapes)
        model, matrix = search.model, search.matrix
        if plan.cautious:
            model = model.cautious(matrix, outcome)
    return model, matrix


def faint_products(model: Model, shapes: Shapes, most: int, touching: Set[int] | None = None) -> list[Block]:
    """Blocks that let each line change a little with another column, which is then not taken as known.

    They share one variance, and have at most `most` functions: for subgroups and strong columns first.
    Given `touching`, each has one of those columns.
    """
    basis, strength = model.basis, dict.fromkeys(shapes.shapes, 1e-12 * model.scale)
    for block, span in zip(basis.blocks, basis.spans, strict=True):
        if len(block.columns) == 1 and block.columns[0] in strength:
            own = model.coefficients[span]
            strength[block.columns[0]] += own @ model.fit.equations.gram[span, span] @ own
    known, marks = basis.interactions, {position: shapes.marks_subgroups(position) for position in strength}
    pairs = [pair for pair in combinations(strength, 2) if pair not in known]
    pairs = [pair for pair in pairs if touching is None or not touching.isdisjoint(pair)]
    pairs.sort(key=lambda pair: (not any(map(marks.get, pair)), -strength[pair[0]] * strength[pair[1]]))
    blocks = [shapes.subgroup_product(*pair) for pair in pairs[:most]]
    return blocks[: np.count_nonzero(np.cumsum([block.size for block in blocks]) <= most)]


def _guess_from_part(
    basis: Basis, matrix: BasisMatrix, values: np.ndarray, outcome: Outcome, family: Family
) -> Guess | None:
    """For a long table, the fit to a scatter of its rows, which leaves few steps to take on them all."""
    rows = scattered_rows(len(values), len(values) // 16)
    part = outcome.take(rows)
    if (
        len(rows) < 20 * basis.size
        or outcome.groups is not None
        or outcome.event is not None
        or part.count < 2
    ):
        return None
    model = fit_model(basis, basis.matrix(values[rows]), part, family)
    return Guess(matrix.times(model.coefficients), np.full(len(model.smoothing), np.nan))


class _Search:
    """The current model, and the ways to widen it."""

    def __init__(
        self,
        basis: Basis,
        values: np.ndarray,
        outcome: Outcome,
        family: Family,
        n_jobs: int | None,
        exact: bool,
    ) -> None:
        self.values, self.outcome = values, outcome
        self.n_rows = outcome.count
        self.matrix = basis.matrix(values, n_jobs)
        guess = None if family.is_linear else _guess_from_part(basis, self.matrix, values, outcome, family)
        self.model = fit_model(basis, self.matrix, outcome, family, guess=guess, exact=exact)

        self.plain = {place: block for place, block in enumerate(basis.blocks) if "curve" in block.penalties}
        self._adapted_at: np.ndarray | None = None

    def adapt(self, shapes: Shapes, margin: float) -> bool:
        """Adapt every curve to its partial residuals, unless those are much as they were the last time."""
        model, eta = self.model, self.model.fitted(self.matrix, self.outcome)
        slopes = model.family.slopes(self.outcome, self.outcome.with_offset(eta))
        if self._adapted_at is not None:
            moved = slopes.curvature @ (eta - self._adapted_at) ** 2 / (model.scale * self.n_rows)
            if moved < MOVED:
                return False
        self._adapted_at, blocks, starts = eta, list(model.basis.blocks), {}
        for place, plain in self.plain.items():
            found = adapted(
                plain,
                shapes.shapes[plain.columns[0]],
                place,
                model,
                self.values,
                slopes,
                self.outcome,
                margin,
            )
            if found is not None or blocks[place] is not plain:
                blocks[place] = plain if found is None else found.block
                starts[model.basis.label(plain.columns), "curve"] = (
                    np.nan if found is None else found.smoothing
                )
        if starts:
            self._refit(Basis(model.basis.columns, blocks), eta, starts)
        return bool(starts)

    def add_interactions(self, shapes: Shapes) -> bool:
        basis, known = self.model.basis, self.model.basis.interactions
        room = int(self.n_rows // ROWS_PER_TERM) - len(known)
        functions = sum(block.size for block in basis.blocks if len(block.columns) > 1)
        if len(shapes.shapes) < 2 or room < 1 or functions >= MOST_JOINT_FUNCTIONS:
            return False
        blocks: dict[tuple[int, ...], Block] = {}
        for joint in called_for(self.model, self.matrix, self.values, self.outcome, shapes)[:room]:
            if functions + sum(block.size for block in blocks.values()) < MOST_JOINT_FUNCTIONS:
                # A triple brings the pairs within it.
                parts = (*combinations(joint, 2), joint)
                blocks |= {part: shapes.interaction(*part) for part in parts if part not in known}
        return self._add(list(blocks.values()))

    def add_faint_pairs(self, shapes: Shapes) -> bool:
        return self._add(faint_products(self.model, shapes, min(MOST_FAINT_PRODUCTS, int(self.n_rows / 2))))

    def _add(self, blocks: list[Block]) -> bool:
        if blocks:
            self._refit(self.model.basis.extended(blocks), self.model.fitted(self.matrix, self.outcome), {})
        return bool(blocks)

    def _refit(self, basis: Basis, eta: np.ndarray, starts: dict[PenaltyName, float]) -> None:
        """Terms set out from the smoothing that they had, or from `starts`."""
        known = dict(zip(self.model.basis.penalty_names, self.model.smoothing, strict=True)) | starts
        guess = Guess(eta, np.array([known.get(name, np.nan) for name in basis.penalty_names]))
        self.matrix = basis.matrix(self.values, self.matrix.n_jobs)
        self.model = fit_model(
            basis, self.matrix, self.outcome, self.model.family, None, self.model, guess=guess
        )
