"""How much of the sample stands behind each domain: its sampling units and degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from gapsmooth.design.domains import Domains
from gapsmooth.design.groups import cross
from gapsmooth.design.matrices import Matrix, group_totals, scale_columns
from gapsmooth.design.stages import Stage

# t on ν degrees of freedom is about z (1 + (z² + 1) / 4ν). So at 95%, a variance that is too small by a share
# s is made good by adding this times s to 1/ν.
BIAS_AS_DF = 2 / (1.96**2 + 1)
# Understating 1/ν by this much costs a 95% interval under one point of coverage.
HARMLESS = 0.03


@dataclass(frozen=True)
class Support:
    """Per domain: degrees of freedom, and whether it lies in `one_unit` or was `enumerated` in full."""

    df: np.ndarray
    one_unit: np.ndarray
    enumerated: np.ndarray


@dataclass(frozen=True)
class Units:
    """The units drawn independently: PSUs or, inside a PSU taken with certainty, those of the next stage.

    `codes` holds each row's unit, or -1 if the row was certain to be sampled. `strata` is per unit,
    and `sizes` counts each stratum's units that have weight.
    """

    codes: np.ndarray
    strata: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, strata: np.ndarray, in_sample: np.ndarray) -> "Units":
        live = np.zeros(len(strata) + 1, dtype=bool)
        live[codes[in_sample]] = True
        return cls(codes, strata, np.bincount(strata, live[:-1]))

    @classmethod
    def of_stages(cls, stages: tuple[Stage, ...], in_sample: np.ndarray) -> "Units":
        first = stages[0]
        codes, strata = np.where(first.share[first.strata] > 0, first.units, -1), first.unit_stratum
        for stage in stages[1:]:
            codes = np.where((codes < 0) & (stage.share[stage.strata] > 0), stage.units + len(strata), codes)
            strata = np.concatenate([strata, stage.unit_stratum + strata.max() + 1])
        return cls.of(codes, strata, in_sample)

    @property
    def df(self) -> int:
        """Units less strata."""
        return int(self.sizes.sum() - np.count_nonzero(self.sizes))

    def support(
        self, domains: Domains, weights: np.ndarray, observed: np.ndarray | None, strict: bool
    ) -> Support:
        """Degrees of freedom ν, from 1/ν = 1/ν₀ + u - u₀, rounded and at most m.

        m is the domain's units less the strata that it fills (at least one), and ν₀ is that for the whole
        sample. u and u₀ say how unsure the variance of a mean is, in the domain and in the whole sample.
        Taking u₀ away keeps the customary ν₀; with `strict`, only as far as that does little harm.

        An enumerated domain has only nonresponse variance, estimated from its `observed` rows.
        """
        count, inside = domains.count, domains.codes >= 0
        units, filled, unsureness = self._spread(domains, weights)
        df = np.maximum(units - np.where(filled == units, 1, np.maximum(filled, 1)), 1.0)
        whole = weights > 0
        if strict or count > 1 or not np.array_equal(inside, whole):
            usual = self._spread(Domains(whole.astype(np.intp) - 1, 1), weights)[2]
            excess = unsureness - (np.minimum(usual, 1 / max(self.df, 1) + HARMLESS) if strict else usual)
            df = np.round(1 / np.maximum(1 / df, 1 / max(self.df, 1) + excess))
        certain = np.bincount(domains.codes[inside & (self.codes < 0)], minlength=count)
        enumerated = units == 0
        if enumerated.any():
            known = (
                certain
                if observed is None
                else np.bincount(domains.codes[inside & observed], minlength=count)
            )
            df = np.where(enumerated, known - 1, df)
        return Support(np.maximum(df, 1.0), (units == 1) & (certain == 0), enumerated)

    def df_of_tails(self, weighted: Matrix) -> np.ndarray:
        """Satterthwaite's degrees of freedom of each column's Σ t², from the kurtosis of J unit totals t.

        They are J for normal totals, and far fewer when a few units decide the variance.
        """
        totals = group_totals(weighted, self.codes + 1, len(self.strata) + 1)[1:]
        squares = (totals**2).sum(axis=0)
        shares = scale_columns(totals**2, 1 / np.where(squares > 0, squares, np.inf))
        excess = (shares**2).sum(axis=0) - 1 / np.maximum((totals != 0).sum(axis=0), 1)
        return np.round(2 / np.maximum(excess, 1e-300))

    def _spread(self, domains: Domains, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each domain's number of units, the strata that it fills, and its u."""
        count = domains.count
        drawn = (domains.codes >= 0) & (self.codes >= 0)
        rows = slice(None) if drawn.all() else drawn
        cells, unit, domain = cross(self.codes[rows], len(self.strata), domains.codes[rows], count)
        pairs, stratum, pair_domain = cross(self.strata[unit], len(self.sizes), domain, count)
        size = np.bincount(domains.codes + 1, weights, count + 1)[1:]
        shares = weights[rows] / np.where(size > 0, size, 1)[domains.codes[rows]]
        n = self.sizes[stratum]
        unsureness = _unsureness(
            np.bincount(cells, shares), np.bincount(cells, shares**2), pairs, n, pair_domain, count
        )
        filled = np.bincount(pair_domain, np.bincount(pairs) == n, count)
        return np.bincount(domain, minlength=count), filled, unsureness


def _unsureness(
    a: np.ndarray, g: np.ndarray, group: np.ndarray, n: np.ndarray, domain: np.ndarray, count: int
) -> np.ndarray:
    """For each domain's mean, the inverse of Bell and McCaffrey's degrees of freedom, and more for the bias.

    A unit holds the share a of its domain's weight, and would add g to the mean's variance if rows were
    independent. Its `group` is the domain's part of a stratum of n units. The estimated variance
    is e' A e, where A centres within strata, and the residual totals e have the covariance
    S = diag(g) - a g' - g a' + s a a', with s = Σ g. So its mean is tr AS, in place of s, and it has
    (tr AS)² / tr (AS)² degrees of freedom.
    """
    others = np.where(n > 1, n - 1, np.inf)
    g, unit_domain = g * (n > 1)[group], domain[group]

    def centred(values: np.ndarray) -> np.ndarray:
        return values * (n / others)[group] - (np.bincount(group, values) / others)[group]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(unit_domain, values, count)

    a_centred, g_centred = centred(a), centred(g)
    s, aa, ag, gg = total(g), total(a * a_centred), total(a * g_centred), total(g * g_centred)
    mean = s - 2 * ag + s * aa
    between = (np.bincount(group, g) ** 2 - np.bincount(group, g * g)) / others**2
    square = (
        total(g * g) + np.bincount(domain, between, count)
        + 2 * s * total(g * a_centred**2) - 4 * total(g * a_centred * g_centred)
        + (s * aa - ag) ** 2 - 2 * aa * (s * ag - gg) + ag**2
    )  # fmt: skip
    mean = np.where(mean > 1e-12 * s, mean, np.nan)
    return np.nan_to_num(square / mean**2 + BIAS_AS_DF * (s / mean - 1))
