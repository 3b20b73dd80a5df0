"""How much of the sample stands behind each domain: its sampling units and degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from gapsmooth.design.domains import Domains
from gapsmooth.design.groups import cross
from gapsmooth.design.stages import Stage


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

    def support(self, domains: Domains, weights: np.ndarray, observed: np.ndarray | None) -> Support:
        """Degrees of freedom ν, from 1/ν = 1/m + ¾ (c² - c₀²), rounded and at most m.

        m is the domain's units less the strata that it fills (at least one). c and c₀ are the coefficients
        of variation of the estimated sizes of the domain and of the population. A linearised variance is too
        small by about c², and less stable than m suggests when a few units hold most of the domain.

        An enumerated domain has only nonresponse variance, estimated from its `observed` rows.
        """
        count, inside = domains.count, domains.codes >= 0
        units, filled, variation = self._spread(domains, weights)
        df = np.maximum(units - np.where(filled == units, 1, np.maximum(filled, 1)), 1.0)
        whole = weights > 0
        if count > 1 or not np.array_equal(inside, whole):
            excess = variation - self._spread(Domains(whole.astype(np.intp) - 1, 1), weights)[2]
            df = np.round(1 / (1 / df + 0.75 * np.maximum(excess, 0)))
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

    def _spread(self, domains: Domains, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each domain's number of units, the strata that it fills, and its c²."""
        count = domains.count
        drawn = (domains.codes >= 0) & (self.codes >= 0)
        rows = slice(None) if drawn.all() else drawn
        cells, unit, domain = cross(self.codes[rows], len(self.strata), domains.codes[rows], count)
        pairs, stratum, pair_domain = cross(self.strata[unit], len(self.sizes), domain, count)
        held, n = np.bincount(cells, weights[rows]), self.sizes[stratum]
        squares = (n * np.bincount(pairs, held**2) - np.bincount(pairs, held) ** 2) / np.maximum(n - 1, 1)
        size = np.bincount(domains.codes + 1, weights, count + 1)[1:]
        variation = np.bincount(pair_domain, squares, count) / np.where(size > 0, size, 1) ** 2
        filled = np.bincount(pair_domain, np.bincount(pairs) == n, count)
        return np.bincount(domain, minlength=count), filled, variation
