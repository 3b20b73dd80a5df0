"""Additive against mgcv's bam and pyGAM's grid search, on one thread.

python -m tests.benchmarks.additive           times and errors with five smooths and no pairs
python -m tests.benchmarks.additive families  the same for yes/no and counts, beside bam and gamrs
python -m tests.benchmarks.additive spike     the default curve's error at a spike, beside mgcv's
python -m tests.benchmarks.additive sparse    errors of four smoothers when few of many predictors matter
python -m tests.benchmarks.additive large     time and memory of the default fit as the table grows
"""

import resource
import sys
import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from pygam import LinearGAM, s
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

import gapsmooth as gs
from tests.benchmarks.timing import best_time, markdown, run_r

BAM = """
suppressMessages(library(mgcv))
lapply(ways, function(discrete) {
  model <- reformulate(sprintf("s(x%d, bs = 'cr', k = %d)", 0:4, k), "y")
  seconds <- Inf
  for (run in 1:3) {
    spent <- system.time(fit <- bam(model, family, train, discrete = discrete))
    seconds <- min(seconds, spent[["elapsed"]])
  }
  list(seconds = seconds, error = mean((predict(fit, test) - test$truth)^2))
})
"""


def five_curves(x):
    bump = 0.2 * x[:, 2] ** 11 * (10 * (1 - x[:, 2])) ** 6 + 1e4 * x[:, 2] ** 3 * (1 - x[:, 2]) ** 10
    return 2 * np.sin(np.pi * x[:, 0]) + np.exp(2 * x[:, 1]) + bump + np.cos(6 * x[:, 3]) + x[:, 4]


def one_index(x):
    index = (x[:, :10] - 0.5).sum(axis=1)
    return 4 * np.tanh(1.5 * index) + index**2


def sample(truth, n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, n_columns))
    return x, truth(x) + rng.normal(0, 1, n_rows)


def named(x, **others):
    return pd.DataFrame(x).add_prefix("x").assign(**others)


def peers():
    queries = sample(five_curves, 5000, 5, 1)[0]
    truth = five_curves(queries)
    for n_rows in (2000, 100_000):
        x, y = sample(five_curves, n_rows, 5, 0)
        fits = {
            "Additive": best_time(lambda x=x, y=y: gs.Additive(interactions=False, n_jobs=1).fit(x, y), 5),
            "pyGAM gridsearch": best_time(
                lambda x=x, y=y: LinearGAM(s(0) + s(1) + s(2) + s(3) + s(4)).gridsearch(x, y, progress=False),
                1,
            ),
        }
        results = {
            name: {"seconds": seconds, "error": np.mean((fit.predict(queries) - truth) ** 2)}
            for name, (seconds, fit) in fits.items()
        }
        for k in (12, 20):
            code = f"k <- {k}; family <- gaussian; ways <- c(plain = FALSE, discrete = TRUE){BAM}"
            from_r = run_r(code, train=named(x, y=y), test=named(queries, truth=truth))
            results |= {f"mgcv bam, {name}, k = {k}": result for name, result in from_r.items()}
        for name, result in results.items():
            ratio = result["seconds"] / results["Additive"]["seconds"]
            yield {"rows": n_rows, "method": name, **result, "time / ours": ratio}


def families():
    """Needs `pip install gamrs`. Each peer is shown with each setting; the error is on the link scale."""
    import gamrs

    gamrs.set_blas_threads(1)
    queries = sample(five_curves, 5000, 5, 1)[0]
    for n_rows, family in product((2000, 100_000), ("binomial", "poisson")):
        rng, x = np.random.default_rng(2), sample(five_curves, n_rows, 5, 0)[0]
        eta, truth = ((five_curves(rows) - 8.4) / 3 for rows in (x, queries))
        y = 1.0 * (rng.random(n_rows) < expit(eta) if family == "binomial" else rng.poisson(np.exp(eta)))
        link = logit if family == "binomial" else np.log
        models = {"Additive": gs.Additive(family=family, interactions=False, n_jobs=1)}
        for k, method in product((10, 14, 20), ("fREML", "efs")):
            models[f"gamrs, {method}, k = {k}"] = gamrs.Gam(family=family, k_default=k, method=method)
        results = {}
        for name, model in models.items():
            seconds, fit = best_time(
                partial(model.fit, x, y), 5 if name == "Additive" or n_rows < 5000 else 2
            )
            predicted = fit.predict(queries)
            results[name] = {"seconds": seconds, "error": np.mean((link(predicted) - truth) ** 2)}
        for k in (10, 14, 20):
            code = f"k <- {k}; family <- {family}; ways <- c(discrete = TRUE){BAM}"
            found = run_r(code, train=named(x, y=y), test=named(queries, truth=truth))
            results[f"bam, discrete, k = {k}"] = found["discrete"]
        for name, result in results.items():
            ratio = result["seconds"] / results["Additive"]["seconds"]
            yield {"rows": n_rows, "family": family, "method": name, **result, "time / ours": ratio}


def spike(replicates=300):
    def truth(x):
        return 1.5 * np.exp(-30 * (x - 0.3) ** 2)

    rng, grid = np.random.default_rng(2027), pd.DataFrame({"x": np.linspace(-1.95, 1.95, 60)})
    rows = pd.DataFrame({"set": np.repeat(range(replicates), 500), "x": rng.uniform(-2, 2, 500 * replicates)})
    rows["y"] = truth(rows.x) + 0.6 * rng.standard_normal(len(rows))
    ours = [gs.regress(own, "y", x=["x"]).predict(grid).estimate for _, own in rows.groupby("set")]
    code = """unname(lapply(split(rows, rows$set), function(own)
      as.vector(predict(mgcv::gam(y ~ s(x, bs = 'ad'), data = own, method = 'REML'), grid))))"""
    errors = 1000 * (
        (np.array([ours, run_r(code, rows=rows, grid=grid)]) - truth(grid.x.to_numpy())) ** 2
    ).mean(axis=2)
    for name, own in zip(
        ["regress", "mgcv, adaptive", "difference"], [*errors, errors[0] - errors[1]], strict=True
    ):
        yield {"method": name, "error x 1000": own.mean(), "standard error": own.std() / np.sqrt(replicates)}


def sparse(replicates=3):
    smoothers = [gs.Additive(n_jobs=1), gs.KernelPLS(), gs.Kernel(n_jobs=1), gs.Linear()]
    for truth in (five_curves, one_index):
        for n_columns in (50, 200):
            queries = sample(truth, 1000, n_columns, 100)[0]
            row = {"truth": truth.__name__, "predictors": n_columns}
            for smoother in smoothers:
                fits = (smoother.fit(*sample(truth, 400, n_columns, seed)) for seed in range(replicates))
                errors = [np.mean((fit.predict(queries) - truth(queries)) ** 2) for fit in fits]
                row[type(smoother).__name__] = np.mean(errors) / truth(queries).var()
            yield row


def large():
    def truth(x):
        return five_curves(x) + 4 * x[:, 0] * x[:, 4]

    gs.Additive().fit(*sample(truth, 100, 5, 0))
    for n_rows, n_columns in [(500, 5), (700, 10), (700, 50), (20_000, 20), (1_000_000, 20)]:
        x, y = sample(truth, n_rows, n_columns, 0)
        started = time.process_time()
        gs.Additive(n_jobs=1).fit(x, y)
        seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        yield {"rows": n_rows, "predictors": n_columns, "CPU seconds": seconds, "peak MB so far": peak}


if __name__ == "__main__":
    tables = {table.__name__: table for table in (peers, families, spike, sparse, large)}
    table = tables[sys.argv[1] if sys.argv[1:] else "peers"]
    with threadpool_limits(1):
        print(markdown(list(table())))
