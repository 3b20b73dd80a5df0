"""A population with the drawn traits, and its true curve."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gapsmooth.studies.auditing.columns import CONTINUOUS, categorical, draw_column
from gapsmooth.studies.auditing.outcomes import MEASURED, draw_outcome
from gapsmooth.studies.auditing.signals import Signal
from gapsmooth.studies.auditing.traits import CLUSTERED, Traits

# Ignoring so small a sampling fraction moves a 95% coverage by 0.3 points.
ROWS_PER_SAMPLED_ROW = 40
CLUSTERS = {"few clusters": (12, 21), "many clusters": (50, 201), "replicates": (30, 61)}
CORRELATIONS = {"independent": (0, 0), "correlated": (0.3, 0.6), "nearly collinear": (0.9, 0.98)}

Values = Mapping[str, np.ndarray]


class Population:
    """Covariates that share one normal factor, and an outcome that depends on three to five of them.

    Columns are held by role, and `names` hides the roles. Curves run along "focal", gaps tend to follow
    "driver", and "group" has two levels. The rest are "active" in the outcome or "idle". Idle columns are
    made only for the rows that are sampled.
    """

    def __init__(self, rng: np.random.Generator, traits: Traits) -> None:
        self.traits, self.rows, count = traits, int(traits["rows"]), int(traits["columns"])
        self._lay_out(rng)
        active = ["focal", "driver", "group", *(["active 1", "active 2"] if count > 3 else [])]
        roles = active + [f"idle {k + 1}" for k in range(count - len(active))]
        self.names = {role: f"x{k + 1}" for role, k in zip(roles, rng.permutation(count), strict=True)}
        self.names["y"] = "y"
        self.columns = {
            role: draw_column(
                rng, traits["kind"] if role == "focal" or rng.random() < 0.4 else "normal", self.rows
            )
            for role in roles
        } | {"group": categorical(rng, "few levels", 2)}

        self._correlation = rng.uniform(*CORRELATIONS[traits["correlation"]])
        self._shared = rng.uniform(0.05, 0.4) * self.is_clustered
        self._factor = self._normal_parts(rng, self.cluster)
        everyone = np.arange(self.size)
        self.latent = {role: self._latent(rng, role, everyone) for role in active}
        self.values = {role: self.columns[role].values(self.latent[role]) for role in active}
        self.signal = Signal(rng, traits, self._positions(self.values))
        signal = self.signal(self._positions(self.values))
        self.noise = _blend(self._normal_parts(rng, self.cluster), rng.uniform(0.05, 0.7) * self.is_clustered)
        self.outcome = draw_outcome(rng, traits["outcome"], signal, self.noise, self.rows)
        self._units = self._draw_units(rng) if traits["clutter"] == "odd units" else {}

    def _lay_out(self, rng: np.random.Generator) -> None:
        design = self.traits["design"]
        self.is_clustered = design in CLUSTERED
        if self.is_clustered:
            self.clusters_drawn = min(int(rng.integers(*CLUSTERS[design])), self.rows // 3)
            count = ROWS_PER_SAMPLED_ROW * self.clusters_drawn
            sizes = np.round(rng.uniform(0.5, 1.5, count) * self.rows / self.clusters_drawn).astype(int)
            self.cluster = np.repeat(np.arange(count), sizes)
        else:
            multiple = rng.uniform(1.5, 3) if design == "large fraction" else ROWS_PER_SAMPLED_ROW
            self.cluster = np.zeros(round(multiple * self.rows), dtype=int)
        self.size = len(self.cluster)

    @staticmethod
    def _normal_parts(rng: np.random.Generator, cluster: np.ndarray) -> np.ndarray:
        """One normal value for each row's cluster, and one for the row."""
        return np.array([rng.normal(size=cluster.max() + 1)[cluster], rng.normal(size=len(cluster))])

    def _loading(self, role: str) -> float:
        """Both groups must occur all along the curve, however collinear the rest."""
        return min(self._correlation, 0.1) if role == "group" else self._correlation

    def _latent(self, rng: np.random.Generator, role: str, rows: np.ndarray) -> np.ndarray:
        parts = _blend(
            (self._factor[:, rows], self._normal_parts(rng, self.cluster[rows])), self._loading(role)
        )
        return _blend(parts, 1 if self.columns[role].kind == "cluster-level" else self._shared)

    def _draw_units(self, rng: np.random.Generator) -> dict[str, tuple[float, float]]:
        """A shift and a factor for each measurement."""
        roles = [role for role, column in self.columns.items() if column.kind in CONTINUOUS]
        roles += ["y"] * (self.traits["outcome"] in MEASURED)
        return {role: (rng.choice([0, 1e4]), 10.0 ** rng.integers(-6, 7)) for role in roles}

    def in_units(self, role: str, values: np.ndarray) -> np.ndarray:
        shift, factor = self._units.get(role, (0, 1))
        return (values + shift) * factor

    def _positions(self, values: Values) -> Values:
        return {role: self.columns[role].position(values[role]) for role in self.latent}

    def curve(self, values: Values) -> np.ndarray:
        """The true mean of the outcome at these covariates, or its log hazard."""
        return self.in_units("y", self.outcome.curve(self.signal(self._positions(values))))

    def values_in(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Every covariate, and the outcome."""
        return {
            role: self.values[role][rows]
            if role in self.values
            else column.values(self._latent(rng, role, rows))
            for role, column in self.columns.items()
        } | {"y": self.outcome.values[rows]}

    def along(self, latent: np.ndarray) -> dict[str, np.ndarray]:
        """Points at these latent values of the focal covariate, with the others at their likeliest."""
        slopes = dict.fromkeys(self.columns, self._correlation) | {"focal": 1, "group": 0}
        return {role: column.values(slopes[role] * latent) for role, column in self.columns.items()}

    def frame(self, values: Values) -> pd.DataFrame:
        """The values as a user's table, in the order of its names."""
        table = {}
        for role, numbers in values.items():
            categories = self.outcome.categories if role == "y" else self.columns[role].categories
            table[self.names[role]] = (
                self.in_units(role, numbers)
                if categories is None
                else pd.Categorical.from_codes(numbers, dtype=categories)
            )
        return pd.DataFrame({name: table[name] for name in sorted(table, key=lambda n: (n[0], len(n), n))})


def _blend(pair: np.ndarray | tuple[np.ndarray, np.ndarray], share: float) -> np.ndarray:
    """Standard normal, with this share of its variance from the first of the pair."""
    return np.sqrt(share) * pair[0] + np.sqrt(1 - share) * pair[1]
