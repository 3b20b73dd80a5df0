"""Stated limits on input size, checked before anything large is allocated."""

from gapsmooth.errors import DataError

LIMITS = {
    "rows": 50_000_000,
    "predictors": 5_000,
    "levels": 10_000,
    "domains": 100_000,
    "planned domains": 2_000,
    "item levels": 500,
    "imputations": 1_000,
    "grid points": 5_000,
    "coefficients": 6_000,
    "local terms": 500,
    "dense cells": 250_000_000,
    "study fits": 10_000_000,
}


def check_limit(what: str, count: int, subject: str, remedy: str) -> None:
    """Refuse `count` of `what` (a key of LIMITS) when it is past the limit."""
    if count > LIMITS[what]:
        raise DataError(f"{subject} has {count:,} {what}; the limit is {LIMITS[what]:,}. {remedy}")
