"""Signs that an imputed estimate may not be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from gapsmooth.data.features import Features
from gapsmooth.smoothers.base import within_range
from gapsmooth.survey.item import ImputedItem
from gapsmooth.survey.response import floor_for
from gapsmooth.survey.sample import BY_CHANCE, Sample

# A caution needs a pattern that is large enough to matter, and that chance would show in few samples.
UNSUPPORTED_SHARE = 0.05
FEW_EFFECTIVE_RESPONDENTS = 30
PSU_SHARE = 0.15


@dataclass(frozen=True)
class Diagnostics:
    """Shares are of design weight, among eligible rows.

    Attributes
    ----------
    held_out_r2
        1 - held-out squared error / variance, among respondents.
    unsupported
        For each nonrespondent, whether it is unlike every respondent: outside their range on a predictor,
        or with a response probability at the floor.
    effective_respondents, largest_weight_share
        Kish's (Σ w)² / Σ w², and max w / Σ w, of the respondent weights.
    psu_gap_share, psu_weight_share
        For the PSU whose share of the gaps most exceeds its share of the weight, those two shares.
    concerns
        What calls for caution, in words.
    """

    respondents: int
    nonrespondents: int
    response_rate: float
    held_out_r2: float
    unsupported: np.ndarray
    unsupported_share: float
    effective_respondents: float
    largest_weight_share: float
    psu_gap_share: float | None
    psu_weight_share: float | None
    concerns: tuple[str, ...]

    def cautions(self) -> list[str]:
        return list(self.concerns)


def diagnose(item: ImputedItem) -> Diagnostics:
    sample = item.sample
    weight, donors, missing = sample.weight, sample.donors, sample.missing
    gaps, outcomes = weight * missing, sample.outcomes_of(sample.answers)
    spread = outcomes - np.average(outcomes, axis=0, weights=weight[donors])
    error, variance = (
        weight[donors] @ (d**2).sum(axis=1) for d in (outcomes - item.predicted[donors], spread)
    )
    concerns = []

    unsupported, beyond_chance = _unsupported(item)
    unsupported_share = float(gaps[missing] @ unsupported / (gaps.sum() or 1.0))
    if gaps[missing] @ beyond_chance > UNSUPPORTED_SHARE * gaps.sum():
        concerns.append(
            f"{unsupported_share:.0%} of the nonrespondents are unlike every respondent. Their values are "
            "extrapolated, and the interval does not count that risk."
        )
    final = weight[donors] * item.factor
    effective = _effective_size(final)
    if effective < min(FEW_EFFECTIVE_RESPONDENTS, _effective_size(weight[donors]) / 2):
        concerns.append(
            f"The weights rest on about {effective:.0f} respondents, so the standard error is itself "
            "uncertain."
        )
    gap_share = weight_share = None
    if sample.psu is not None and gaps.any():
        gap_share, weight_share, stands_out = _worst_psu(sample, sample.psu)
        if stands_out:
            concerns.append(
                f"One PSU holds {gap_share:.0%} of the gaps. The interval assumes that it differs from the "
                "others only by chance, and the share of variance due to nonresponse is understated."
            )
    return Diagnostics(
        respondents=int(donors.sum()),
        nonrespondents=int(np.count_nonzero(gaps)),
        response_rate=float(1 - gaps.sum() / weight.sum()),
        held_out_r2=float(1 - error / variance) if variance else 1.0,
        unsupported=unsupported,
        unsupported_share=unsupported_share,
        effective_respondents=effective,
        largest_weight_share=float(final.max() / final.sum()),
        psu_gap_share=gap_share,
        psu_weight_share=weight_share,
        concerns=tuple(concerns),
    )


def _effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _unsupported(item: ImputedItem) -> tuple[np.ndarray, np.ndarray]:
    """The nonrespondents unlike every respondent, and those of them that chance does not explain.

    Some row is the most extreme in every column. That k rows at one end all fail to respond has chance
    (the rate of nonresponse)^k.
    """
    sample = item.sample
    rate = sample.donors.sum() / sample.sampled.sum()
    known = sample.features.take(sample.donors).without_unused_levels()
    queries = Features.like(known.columns, sample.features.take(sample.missing))
    reasons = [item.probability[sample.missing] <= floor_for(rate)]
    reasons += [~within_range(known.select([j]), queries.select([j])) for j in range(len(known.columns))]
    flags = np.column_stack(reasons)
    telling = (1 - rate) ** flags[sample.sampled[sample.missing]].sum(axis=0) < BY_CHANCE / len(reasons)
    return flags.sum(axis=1) > 0, flags[:, telling].sum(axis=1) > 0


def _worst_psu(sample: Sample, psu: np.ndarray) -> tuple[float, float, bool]:
    """Its shares of the gaps and of the weight, and whether they differ by much and by more than chance."""
    gaps, weights = (np.bincount(psu, w) / w.sum() for w in (sample.weight * sample.missing, sample.weight))
    worst = np.argmax(gaps - weights)
    inside, lost = psu[sample.sampled] == worst, sample.missing[sample.sampled]
    chance = bdtrc(lost[inside].sum() - 1, lost.sum(), inside.mean()) * len(gaps)
    large = gaps[worst] > max(PSU_SHARE, 3 * weights[worst])
    return float(gaps[worst]), float(weights[worst]), bool(large and chance < BY_CHANCE)
