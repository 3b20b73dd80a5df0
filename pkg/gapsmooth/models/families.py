"""A family from the user's choice."""

from gapsmooth.data.frames import listing
from gapsmooth.errors import DataError
from gapsmooth.models.cox import Cox
from gapsmooth.models.likelihood import Family

__all__ = ["FAMILIES", "Cox", "Family", "as_family"]

FAMILIES = ("gaussian", "binomial", "poisson", "negative_binomial", "gamma", "tweedie", "cox")


def as_family(choice: object) -> Family:
    """From None (Gaussian), a name in FAMILIES, or a statsmodels family."""
    if isinstance(choice, Family):
        return choice
    if choice is None or choice == "gaussian":
        return Family()
    if choice == "cox":
        return Cox()
    # statsmodels is slow to import, and least squares has no need of it.
    from gapsmooth.models import glm

    if isinstance(choice, str) and choice in FAMILIES:
        return glm.named(choice)
    family = glm.from_statsmodels(choice)
    if family is None:
        raise DataError(
            f"family is {choice!r}. Give one of {listing(FAMILIES, len(FAMILIES))}, "
            "or a statsmodels family such as sm.families.Binomial(sm.families.links.Probit())."
        )
    return family
