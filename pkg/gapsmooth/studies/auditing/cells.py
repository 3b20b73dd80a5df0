"""Coverage among the draws that share a level or a pair of levels, and the verdict on each such cell."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special, stats

from gapsmooth.studies.auditing.traits import CURVE_QUESTIONS, LEVELS
from gapsmooth.studies.trial import BASELINE

NOMINAL = 95
LEAST_FOR_LEVEL, MOST_FOR_LEVEL, LEAST_FOR_PAIR = 93, 98, 90
# Among thousands of cells some stray by chance. Of those flagged, this share at most should be false alarms.
FALSE_ALARMS = 0.05
# One wild estimate would otherwise outweigh every other draw.
LARGEST_ERROR = 10
FAULTS = ["refused", "withheld", "crashed", "impossible"]
DRAW = ["scenario", "replicate"]
RECORDED = [
    *("true_value", "estimate", "lower", "upper", "covered", "width", "squared_error", "t", "impossible"),
    *("seconds", "failure", "warning"),
]
KEYS = ["method", "route", "trait", "level", "other_trait", "other_level"]


def scored_answers(records: pd.DataFrame) -> pd.DataFrame:
    """A row per method, draw and question, set beside the answer with nothing missing."""
    traits = pd.DataFrame(records["traits"].tolist(), records.index)
    renamed = records.rename(columns={"estimand": "question", "truth": "true_value"})
    table = renamed.reindex(columns=["method", *DRAW, "question", *RECORDED]).join(traits)
    is_full, key = table["method"] == BASELINE, [*DRAW, "question"]
    full = table[is_full].set_index(key)[["covered", "width", "squared_error"]].add_prefix("full_")
    table = table[~is_full].join(full, on=key).reset_index(drop=True)
    failed = table["failure"].notna()
    refused = table["failure"].astype(str).str.startswith("DataError:")
    return table.assign(
        refused=refused,
        withheld=table["covered"].isna() & ~failed,
        crashed=failed & ~refused,
        impossible=table["impossible"] > 0,
    )


def tabulate(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each method and route: overall, then in each level, then in each pair of levels."""
    # A trait with one level, as in a restricted audit, would only repeat the other cells.
    traits = [trait for trait in LEVELS if trait != "route" and answers[trait].nunique() > 1]
    labels = answers[["method", *DRAW]].assign(
        **{trait: _in_order(answers[trait], LEVELS[trait]) for trait in ["route", *traits]}
    )
    labels["method"] = _in_order(answers["method"], ())
    by_answer = pd.concat([labels, _terms(answers)], axis=1).assign(answers=1)
    # The answers on one draw share its luck, so they are averaged first and the draw counts once.
    rules = dict.fromkeys(by_answer.columns.drop(["method", *DRAW]), "mean") | {"answers": "sum"}
    rules |= dict.fromkeys(["route", *traits], "first") | dict.fromkeys(FAULTS, "max")
    by_draw = by_answer.groupby(["method", *DRAW], observed=True).agg(rules).reset_index()
    blocks = []
    for shared in [(), *combinations(traits, 1), *combinations(traits, 2)]:
        block = _measure(by_answer if "question" in shared else by_draw, list(shared)).reset_index()
        for prefix, trait in zip(("", "other_"), (*shared, "", ""), strict=False):
            block[f"{prefix}trait"], block[f"{prefix}level"] = trait, block.pop(trait) if trait else ""
        blocks.append(block.astype(dict.fromkeys(KEYS, str)))
    cells = pd.concat(blocks, ignore_index=True)
    cells["verdict"] = _verdicts(cells)
    return cells.drop(columns=["allowance", "answers"]).set_index(KEYS)


def _in_order(values: pd.Series, known: tuple[str, ...]) -> pd.Categorical:
    """A saved audit may hold levels that this version no longer draws."""
    return pd.Categorical(values, list(dict.fromkeys([*known, *values.unique()])))


def _terms(answers: pd.DataFrame) -> pd.DataFrame:
    """What each answer adds to each measure. Errors are in units of the full-data interval's width."""
    error, full_error = np.sqrt(answers["squared_error"]), np.sqrt(answers["full_squared_error"])
    unit = np.maximum(answers["full_width"], full_error).where(error.notna())
    unit = unit.where((unit > 0) & (unit < np.inf))
    widths = (answers["width"] / answers["full_width"]).where(answers["full_width"] > 0)
    full_coverage = 100 * answers["full_covered"].fillna(0)
    terms = {
        "coverage": 100 * answers["covered"].fillna(0),
        "full_coverage": full_coverage,
        # A survey estimate from full data is the textbook's. A curve from full data is the method's own work.
        "attainable": full_coverage.mask(answers["question"].isin(CURVE_QUESTIONS), NOMINAL),
        "bias": answers["t"],
        "error": np.minimum(error / unit, LARGEST_ERROR),
        "full_error": full_error / unit,
        "log_width": np.log(widths.clip(1 / 100, 100)),
    }
    return pd.DataFrame(terms).join(answers[FAULTS].astype(int))


def _measure(units: pd.DataFrame, shared: list[str]) -> pd.DataFrame:
    keys = ["method", "route", *shared]
    grouped = units.assign(both=units["error"] + units["full_error"]).groupby(keys, observed=True)
    averaged = grouped[
        ["coverage", "full_coverage", "attainable", "bias", "error", "full_error", "both", "log_width"]
    ]
    mean, noise = averaged.mean(), averaged.var() / averaged.count()
    ratio, width = mean["error"] / mean["full_error"], np.exp(mean["log_width"])
    covariance = (noise["both"] - noise["error"] - noise["full_error"]) / 2
    ratio_noise = (noise["error"] - 2 * ratio * covariance + ratio**2 * noise["full_error"]).clip(lower=0)
    # Full data move the standard only by what they miss beyond their own Monte Carlo error.
    departure, reach = mean["attainable"] - NOMINAL, np.sqrt(noise["attainable"]).fillna(0)
    figures = {"draws": grouped.size(), "allowance": departure - departure.clip(-reach, reach)}
    for name in ("coverage", "full_coverage", "bias"):
        figures[name], figures[f"{name}_mcse"] = mean[name], np.sqrt(noise[name])
    figures |= {"error_ratio": ratio, "error_ratio_mcse": np.sqrt(ratio_noise) / mean["full_error"]}
    figures |= {"width_ratio": width, "width_ratio_mcse": width * np.sqrt(noise["log_width"])}
    return pd.DataFrame(figures).join(grouped[[*FAULTS, "answers"]].sum())


def _verdicts(cells: pd.DataFrame) -> np.ndarray:
    """Exact binomial tests on the effective number of draws, with Benjamini and Hochberg's allowance."""
    share, is_pair = cells["coverage"] / 100, cells["other_trait"] != ""
    effective = (share * (1 - share) / (cells["coverage_mcse"] / 100) ** 2).fillna(0)
    effective = effective.clip(cells["draws"], cells["answers"])
    hits, misses = effective * share, effective * (1 - share)
    allowance = cells["allowance"]
    least = np.where(is_pair, LEAST_FOR_PAIR, LEAST_FOR_LEVEL) + allowance.clip(upper=0)
    most = MOST_FOR_LEVEL + allowance.clip(lower=0)
    so_few = special.betainc(misses, hits + 1, 1 - least.clip(lower=0) / 100).mask(misses == 0, 1)
    so_many = special.betainc(hits, misses + 1, most.clip(upper=100) / 100).mask(hits == 0, 1)

    def flagged(p_values: pd.Series, among: pd.Series) -> pd.Series:
        tested = p_values[among].groupby(cells["method"][among])
        adjusted = tested.transform(stats.false_discovery_control) if among.any() else p_values[among]
        return adjusted.reindex(cells.index) < FALSE_ALARMS

    low = flagged(so_few, ~is_pair) | flagged(so_few, is_pair)
    return np.select([low, flagged(so_many, ~is_pair)], ["low", "wide"], "")
