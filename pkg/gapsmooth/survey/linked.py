"""A fitted smoother's predictions and their derivative, kept safe where a member has a log link."""

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.stack import Stack

# A log link extrapolates exponentially. Its predictions stop at this many times the largest answer.
FARTHEST = 2.0


def members_of(smoother: Smoother) -> list[tuple[float, Smoother]]:
    """The members that have a share in a stack; or the smoother itself."""
    if not isinstance(smoother, Stack):
        return [(1.0, smoother)]
    return [(share, member) for share, member in zip(smoother.mix_, smoother.members_, strict=True) if share]


def predict(smoother: Smoother, features: Features, folds: np.ndarray) -> np.ndarray:
    parts = [
        share * np.minimum(member.predict(features, folds), _ceiling(member))
        for share, member in members_of(smoother)
    ]
    return np.sum(parts, axis=0)


def lend(
    smoother: Smoother, features: Features, folds: np.ndarray, values: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """W' values, for the derivative W of `predict` in the answers. It will multiply the donors' `errors`.

    Under a log link an answer counts in proportion to its own fitted mean, and so hugely where that mean is
    near zero. That holds for the member's own residual only, which is then as small.
    """
    lent = np.zeros(len(errors))
    for share, member in members_of(smoother):
        weights, ceiling = member.weights(features, folds), _ceiling(member)
        if ceiling == np.inf:
            lent += share * (weights.T @ values)
            continue
        own = np.abs(member.y_ - member.predict(member.features_))
        damping = np.divide(own, np.abs(errors), out=np.ones(len(own)), where=np.abs(errors) > own)
        lent += share * damping * (weights.T @ (values * (member.predict(features) < ceiling)))
    return lent


def _ceiling(member: Smoother) -> float:
    has_log_link = isinstance(member, Additive) and member.model_.family.has_log_link
    return FARTHEST * member.y_.max() if has_log_link else np.inf
