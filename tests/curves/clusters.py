"""Coverage of a curve with few clusters and nothing missing: python -m tests.curves.clusters [REPLICATES]

600 rows lie in 15 or 40 clusters of unequal weight. One covariate is shared by whole clusters, and its
effect is a line or a wave in turn. A sixth of the noise's variance is the cluster's.
"""

import sys

import numpy as np
import pandas as pd

import gapsmooth as gs
from tests.benchmarks.timing import markdown


def scores(n_clusters, seed):
    rng, psu = np.random.default_rng([seed, n_clusters, 1]), np.arange(600) % n_clusters

    def truth(rows):
        return (0.4 * rows.shared if seed % 2 else 0.7 * np.sin(1.5 * rows.shared)) + 0.7 * np.sin(
            2 * rows.own
        )

    frame = pd.DataFrame({"shared": rng.uniform(-2, 2, n_clusters)[psu], "own": rng.uniform(-2, 2, 600)})
    noise = 0.4 * rng.normal(size=n_clusters)[psu] + 0.9 * rng.normal(size=600)
    frame = frame.assign(y=truth(frame) + noise, psu=psu, w=np.exp(0.3 * rng.normal(size=n_clusters))[psu])
    curve = gs.regress(gs.Design(frame, weights="w", clusters="psu"), "y", n_jobs=1)
    grid = pd.DataFrame({"shared": np.linspace(*np.quantile(frame.shared, [0.05, 0.95]), 15), "own": 0.0})
    points, band = (curve.predict(grid, simultaneous=joint) for joint in (False, True))
    return {
        "coverage %": 100 * truth(grid).between(points.lower, points.upper).mean(),
        "band %": 100 * truth(grid).between(band.lower, band.upper).all(),
        "error": 1000 * np.mean((points.estimate - truth(grid)) ** 2),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    means = {size: pd.DataFrame([scores(size, seed) for seed in range(count)]).mean() for size in (15, 40)}
    print(markdown([{"clusters": size, **own} for size, own in means.items()]))
