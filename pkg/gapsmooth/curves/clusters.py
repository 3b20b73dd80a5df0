"""What clustering does to a fit: it blurs some terms more than others, and hides residuals."""

from dataclasses import replace

import numpy as np

from gapsmooth.models.families import Cox, Family, as_family
from gapsmooth.models.fitting import Model
from gapsmooth.models.matrix import FULL_LEVERAGE, BasisMatrix
from gapsmooth.models.outcome import Outcome


def varies_within(y: np.ndarray, clusters: np.ndarray) -> bool:
    """If not, intercepts would leave no noise to measure the terms against."""
    return bool((y != y[np.unique(clusters, return_index=True)[1]][clusters]).any())


def with_intercepts(
    outcome: Outcome, family: Family, clusters: np.ndarray, eta: np.ndarray
) -> tuple[Outcome, Family]:
    """The outcome with a random intercept for each cluster.

    Events take one as Poisson counts, whose exposure is the baseline hazard of a rough fit `eta`.
    """
    outcome = replace(outcome, groups=clusters)
    if not isinstance(family, Cox):
        return outcome, family
    hazard = family.cumulative_hazard(outcome, eta)
    offset = np.log(np.maximum(hazard, 1e-6 * hazard[hazard > 0].min()))
    assert outcome.event is not None
    return replace(outcome, y=outcome.event, offset=offset, event=None), as_family("poisson")


def term_effects(mixed: Model, matrix: BasisMatrix, outcome: Outcome) -> np.ndarray:
    """For each smoothing parameter, how many times noisier the clusters make its terms than lone rows would.

    This is Moulton's factor: large for a covariate that whole clusters share, and about 1 for one that varies
    within them. Each coefficient counts by how freely it is fitted.
    """
    assert mixed.grouping is not None and outcome.groups is not None
    curvature = mixed.slopes(matrix, outcome).curvature
    between = np.square(matrix.group_sums(outcome.groups, curvature)).sum(axis=0)
    overall = matrix.total(lambda span, block: curvature[span] @ np.square(block))
    effects = 1 + between / np.where(overall > 0, overall, np.inf) / mixed.grouping.precision
    shares = (mixed.basis.penalties > 0) * np.maximum(mixed.fit.coefficient_edf, 1e-6)
    return shares @ effects / shares.sum(axis=1)


def cluster_influence(
    model: Model, matrix: BasisMatrix, outcome: Outcome, clusters: np.ndarray
) -> np.ndarray:
    """Rows by coefficients. A cluster's rows add up to the change that leaving it out would make.

    A fit bends toward each cluster, so its residuals understate their error: (I - H)⁻¹ restores it, with H
    the cluster's share of the information. The intercept is left out of H: a design's n / (n - 1) covers it.
    """
    eta, root = outcome.with_offset(model.fitted(matrix, outcome)), model.fit.root
    scores = model.family.score_rows(matrix, outcome, eta) @ root
    totals = BasisMatrix.of(scores).group_sums(clusters, np.ones(len(clusters)))
    whitened = model.family.informing_rows(matrix, outcome, eta).times(root)
    whitened *= np.sqrt(FULL_LEVERAGE * model.family.slopes(outcome, eta).curvature)[:, None]
    whitened[:, 0] = 0
    order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
    starts = np.cumsum(sizes) - sizes
    # Clusters of one size are solved together, each in the smaller of its two dimensions.
    for size in np.unique(sizes):
        own = np.flatnonzero(sizes == size)
        rows = order[starts[own, None] + np.arange(size)]
        block, total = whitened[rows], totals[own, :, None]
        if size < len(root):
            pulls = np.linalg.solve(np.eye(size) - block @ block.mT, block @ total)
        else:
            pulls = block @ np.linalg.solve(np.eye(len(root)) - block.mT @ block, total)
        scores[rows] += pulls * block
    return scores @ root.T
