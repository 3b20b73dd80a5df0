"""The traits of a problem, how often each level is drawn, and the combinations that have no valid answer."""

from collections.abc import Collection, Mapping

import numpy as np

from gapsmooth.errors import DataError

Traits = dict[str, str]
# For each trait that is restricted, the levels to keep.
Restriction = Mapping[str, Collection[str]]


def _evenly(*levels: str) -> dict[str, float]:
    return dict.fromkeys(levels, 1.0)


# Relative frequencies. Costly levels are rare, and those that are often rejected are offered more.
TRAITS: dict[str, dict[str, float]] = {
    "route": {"impute": 1.5, "multiple": 1, "multiple with outcome": 0.8, "regress": 1.2},
    "rows": {"100": 35, "500": 50, "2000": 14, "20000": 1},
    "columns": {"3": 65, "10": 30, "40": 5},
    "correlation": {"independent": 2, "correlated": 3, "nearly collinear": 1},
    "kind": {"normal": 2, "uniform": 2, "skewed": 2, "cluster-level": 4}
    | _evenly("zero-inflated", "counts", "yes/no", "ordered", "few levels", "many levels"),
    "truth": _evenly(
        "linear", "smooth", "faint", "peaked", "kinked", "stepped", "periodic", "pairs", "multiplicative"
    ),
    "subgroups": {"alike": 2, "slightly different": 1},
    "outcome": {"continuous": 2, "time to event": 1.5}
    | _evenly("heavy-tailed", "unequal noise", "amount", "amount with zeros", "common yes", "rare yes")
    | _evenly("count", "ordered", "unordered"),
    "family": _evenly("default", "named"),
    "design": {
        "none": 4,
        "case-control": 1.5,
        **_evenly("strata", "informative weights", "large fraction", "calibration"),
        "few clusters": 0.7,
        "many clusters": 1,
        "replicates": 0.6,
    },
    "rate": {"5%": 1, "25%": 2, "50%": 1.5},
    "gaps": _evenly("in the outcome", "in a covariate", "in many columns"),
    "mechanism": {
        "completely at random": 1,
        "by covariates": 2,
        "by gappy covariates": 4,
        "by the outcome": 2.5,
        "by cluster": 3,
        "break-off": 2,
    },
    "clutter": {"none": 3, **_evenly("identifier", "copy", "sorted", "odd units", "skip pattern")},
}
QUESTIONS = (
    *("mean", "total", "domain", "quantile", "proportion", "table cell", "coefficient"),
    *("curve", "band", "subgroup difference", "averaged effect"),
)
CURVE_QUESTIONS = QUESTIONS[7:]
LEVELS = {trait: tuple(levels) for trait, levels in TRAITS.items()} | {"question": QUESTIONS}
CLUSTERED = ("few clusters", "many clusters", "replicates")
FAMILIES = {"count": "poisson", "amount": "gamma", "amount with zeros": "tweedie"}
ATTEMPTS = 5000


def read_restriction(only: Mapping[str, object] | None) -> dict[str, tuple[str, ...]]:
    """In the audit's own order, so that one restriction has one name however it was written."""
    chosen = {}
    for trait, given in (only or {}).items():
        if trait not in LEVELS:
            raise DataError(f"The audit has no trait {trait!r}. It has {', '.join(LEVELS)}.")
        levels = [str(level) for level in (given if isinstance(given, list | tuple | set) else [given])]
        if not levels or not set(levels) <= set(LEVELS[trait]):
            raise DataError(f"{given!r} is not among the levels of {trait}: {', '.join(LEVELS[trait])}.")
        chosen[trait] = tuple(level for level in LEVELS[trait] if level in levels)
    return {trait: chosen[trait] for trait in LEVELS if trait in chosen}


def draw_traits(rng: np.random.Generator, only: Restriction) -> Traits:
    """Independent levels, drawn again until they have an answer."""

    def pick(trait: str) -> str:
        levels = list(only.get(trait, TRAITS[trait]))
        reach = np.cumsum([TRAITS[trait][level] for level in levels])
        return levels[np.searchsorted(reach, rng.random() * reach[-1])]

    route = pick("route")
    for attempt in range(ATTEMPTS):
        # Holding the route gives each its share of the draws, unless the restriction rules it out.
        traits = {trait: pick(trait) for trait in TRAITS} | (
            {"route": route} if attempt < ATTEMPTS / 5 else {}
        )
        if "family" not in only and not (traits["route"] == "regress" and traits["outcome"] in FAMILIES):
            traits["family"] = "default"
        suited = {question in CURVE_QUESTIONS for question in only.get("question", QUESTIONS)}
        if (traits["route"] == "regress") in suited and _is_answerable(traits):
            return traits
    raise DataError(f"No problem with a valid answer has the traits {dict(only)}. Restrict fewer of them.")


def _is_answerable(traits: Traits) -> bool:
    """Whether the levels make sense together, and the manual promises an answer."""
    route, outcome, design = traits["route"], traits["outcome"], traits["design"]
    gaps, mechanism = traits["gaps"], traits["mechanism"]
    # Each rule is a condition, and what it requires.
    rules = [
        (traits["kind"] == "cluster-level" or mechanism == "by cluster", design in CLUSTERED),
        (mechanism in ("break-off", "by gappy covariates"), gaps == "in many columns"),
        # Not missing at random, which only the survey estimator allows for.
        (mechanism == "by gappy covariates", route == "impute" and design != "case-control"),
        (outcome_is_complete(traits), gaps != "in the outcome"),
        (outcome == "time to event", route in ("regress", "multiple with outcome")),
        (outcome == "unordered", route in ("impute", "multiple")),
        (traits["family"] == "named", route == "regress" and outcome in FAMILIES),
        # Categories have no mean, a copy leaves the curve undefined, and with a finite-population
        # correction the target is the population's own fit.
        (route == "regress", outcome != "ordered" and traits["clutter"] != "copy"),
        (route == "regress", design != "large fraction"),
        # For the time that it would take.
        (traits["rows"] == "20000", traits["columns"] != "40"),
    ]
    return all(required for condition, required in rules if condition)


def outcome_is_complete(traits: Traits) -> bool:
    """An outcome that steers the gaps or the sampling is known in every row, and so is a follow-up time."""
    return (
        traits["mechanism"] == "by the outcome"
        or traits["design"] == "case-control"
        or traits["outcome"] == "time to event"
    )
