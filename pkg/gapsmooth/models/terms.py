"""pyGAM terms as blocks, each turned so that its penalties are diagonal."""

import math
from dataclasses import dataclass
from functools import cache, reduce
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse

from gapsmooth.data.features import Features
from gapsmooth.data.limits import check_limit
from gapsmooth.errors import DataError
from gapsmooth.models.basis import Block
from gapsmooth.models.margins import Levels, Margin, Slope, Splines, observed_values
from gapsmooth.models.splines import polynomial_table


@dataclass(frozen=True)
class _Side:
    """One column's part in a term. `constant` says that its first function is a constant."""

    margin: Margin
    roughness: np.ndarray
    lam: float
    part: str
    constant: bool = False


def term_blocks(terms: Any, features: Features) -> list[Block]:
    """A block for each term. The intercept is left out, because every basis has one."""
    if find_spec("pygam") is None:
        raise DataError(f"terms is {terms!r}. It takes pyGAM terms, and pyGAM is not installed.")
    from pygam.terms import Term, TermList

    listed = list(terms) if isinstance(terms, TermList | list | tuple) else [terms]
    for term in listed:
        if not isinstance(term, Term):
            raise DataError(f"terms has {term!r}. Give pyGAM terms, such as s('age') + f('region').")
    return [_block(term, features) for term in listed if not term.isintercept]


def _block(term: Any, features: Features) -> Block:
    marginals = [term[index] for index in range(len(term))] if term.istensor else [term]
    sides = [_side(marginal, features, alone=not term.istensor) for marginal in marginals]
    check_limit(
        "coefficients",
        math.prod([side.margin.size for side in sides]),
        f"Term {term!r}",
        "Use fewer splines.",
    )
    owners = [term, *marginals] if term.istensor else [term]
    scalings = [Slope(_numeric(t.by, t, features)) for t in owners if getattr(t, "by", None) is not None]
    penalties: dict[str, np.ndarray] = {}
    lams = {}
    for side in sides:
        diagonal = reduce(np.kron, [o.roughness if o is side else np.ones(o.margin.size) for o in sides])
        part = f"{side.part} in {features.names[side.margin.column]}" if term.istensor else side.part
        penalties[part], lams[part] = diagonal + penalties.get(part, 0), side.lam
    penalties["line"] = np.where(np.any(list(penalties.values()), axis=0), 0.0, 1.0)
    # A constant function would repeat the intercept.
    first = int(all(side.constant for side in sides) and not scalings)
    return Block(
        (*(side.margin for side in sides), *scalings),
        {part: diagonal[first:] for part, diagonal in penalties.items() if diagonal[first:].any()},
        np.arange(first, len(penalties["line"])),
        lams,
    )


def _side(term: Any, features: Features, alone: bool) -> _Side:
    from pygam.terms import FactorTerm, LinearTerm

    _refuse_constraints(term)
    is_factor = isinstance(term, FactorTerm) or term.dtype == "categorical"
    position = features.position(term.feature) if is_factor else _numeric(term.feature, term, features)
    observed = observed_values(features.values[:, position])
    if len(observed) == 0:
        raise DataError(f"Column {features.names[position]!r} has no observed value. Leave out {term!r}.")
    lam = float(max(term.lam))
    if is_factor:
        levels = np.unique(observed)[int(getattr(term, "coding", "") == "dummy") :]
        check_limit("coefficients", len(levels), f"Term {term!r}", "Group its levels, or use s().")
        if len(levels) == 0 or not set(term.penalties) <= {"auto", "l2", "none", None}:
            raise DataError(f"Term {term!r} needs two levels, and takes the 'l2' penalty or none.")
        ridge = float(any(penalty in ("auto", "l2") for penalty in term.penalties))
        return _Side(
            Levels(position, levels, np.zeros(len(levels))), np.full(len(levels), ridge), lam, "levels"
        )
    if isinstance(term, LinearTerm):
        slope = Slope.standardised(position, observed) if alone else Slope(position)
        roughness = _penalty(term)[0] / slope.spread**2
        return _Side(slope, roughness, lam, "slope")
    check_limit("coefficients", term.n_splines, f"Term {term!r}", "Use fewer splines.")
    low, high = sorted(getattr(term, "edge_knots_", (observed.min(), observed.max())))
    periodic = term.basis == "cp"
    table = _spline_table(term.n_splines, term.spline_order, periodic)
    roughness, rotation, constant = _diagonalised(_penalty(term))
    splines = Splines(position, table @ rotation, low, high if high > low else low + 1, periodic=periodic)
    return _Side(splines, roughness, lam, "curve", constant)


@cache
def _spline_table(n_splines: int, order: int, periodic: bool) -> np.ndarray:
    from pygam import s

    term = s(0, n_splines=n_splines, spline_order=order, basis="cp" if periodic else "ps", edge_knots=[0, 1])
    intervals = n_splines if periodic else n_splines - order
    return polynomial_table(lambda x: term.build_columns(x[:, None]).toarray(), intervals, order)


def _penalty(term: Any) -> np.ndarray:
    """The term's penalty at a smoothing parameter of 1. Several penalties keep their ratios."""
    if getattr(term, "basis", "") == "cp" and set(term.penalties) <= {"auto", "periodic"}:
        # pyGAM's penalty wraps after n - 2 coefficients, though its basis wraps after n.
        step = np.roll(np.eye(term.n_splines), 1, axis=1)
        bend = step + step.T - 2 * np.eye(term.n_splines)
        return bend @ bend
    return sparse.csr_array(term.build_penalties()).toarray() / (max(term.lam) or 1)


def _diagonalised(penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Eigenvalues, eigenvectors, and whether the constant is unpenalised; if so it comes first."""
    largest = np.abs(penalty).max() or 1.0
    constant = bool(np.abs(penalty.sum(axis=1)).max() < 1e-10 * largest)
    roughness, rotation = np.linalg.eigh(penalty - constant * largest / len(penalty))
    return np.where(roughness > 1e-12 * largest, roughness, 0), rotation, constant


def _numeric(label: Any, term: Any, features: Features) -> int:
    position = features.position(label)
    column = features.columns[position]
    if column.kind == "unordered" and len(column.levels) > 2:
        raise DataError(
            f"Column {column.name!r} holds categories, but {term!r} needs numbers. Use f() for it."
        )
    return position


def _refuse_constraints(term: Any) -> None:
    for constraint in term.constraints:
        if constraint not in (None, "none"):
            name = getattr(constraint, "__name__", constraint)
            raise DataError(
                f"Term {term!r} has the constraint {name!r}. A constrained fit is not linear in y, "
                "so it has no weights. Remove the constraint."
            )
