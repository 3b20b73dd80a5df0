"""Coverage of pooled 95% intervals after `multiple_impute`, and Deng and Lumley's design.

python -m tests.benchmarks.imputation_coverage [NAME...] [--rows 500] [--replicates 200] [--seed 0]
python -m tests.benchmarks.imputation_coverage --deng-lumley [--replicates 5] [--sweeps N]

The truth is the analysis of 400,000 full rows. "bias" is the mean difference from the same sample's full-data
estimate, in pooled standard errors. "error" is that difference's mean square over the between-imputation
variance, about 1 if the draws are proper. "width" is the standard error over that of the full data.
"""

import argparse
import time

import numpy as np
import pandas as pd

import gapsmooth as gs
from tests.benchmarks import imputation_problems as problems
from tests.benchmarks.timing import markdown

M, TRUTH_ROWS = 10, 400_000


def study(problem, rows, replicates, seed):
    truth = problem.truth or problem.analyse(problem.draw(np.random.default_rng(10**6), TRUTH_ROWS)[0])[0]
    truth, records, seconds = np.asarray(truth), [], 0.0
    for replicate in range(seed, seed + replicates):
        full, gappy = problem.draw(np.random.default_rng([replicate, rows]), rows)
        data = gs.Design(gappy, clusters=problem.clusters) if problem.clusters else gappy
        started = time.process_time()
        imputations = gs.multiple_impute(data, M, random_state=replicate, n_jobs=1, **problem.options)
        seconds += time.process_time() - started
        fits, (ideal, ideal_variance) = [problem.analyse(one) for one in imputations], problem.analyse(full)
        pooled = gs.pool([gs.Estimate(estimates, np.diag(variances)) for estimates, variances in fits])
        between = np.var([estimates for estimates, _ in fits], axis=0, ddof=1) * (1 + 1 / M)
        shift, se = np.asarray(pooled.estimate) - ideal, np.asarray(pooled.se)
        held = (np.asarray(pooled.lower) <= truth) & (truth <= np.asarray(pooled.upper))
        figures = {"coverage": 100 * held, "bias": shift / se, "square": shift**2, "between": between}
        records.append(pd.DataFrame(figures | {"width": se / np.sqrt(ideal_variance)}))
    table = pd.concat(records).groupby(level=0, sort=False).mean()
    table["error"] = table.pop("square") / table.pop("between")
    return table, seconds / replicates


def deng_lumley(replicates, seed, sweeps):
    table = problems.deng_lumley_table(np.random.default_rng(seed))
    truth, rows = problems.deng_lumley_analysis(table)[0], []
    for outcome in (None, "y"):
        errors, held, started = [], [], time.process_time()
        for replicate in range(seed, seed + replicates):
            gappy = problems.deng_lumley_gaps(np.random.default_rng([replicate, 1]), table)
            imputations = gs.multiple_impute(gappy, 5, sweeps, outcome, random_state=replicate, n_jobs=1)
            estimates = np.array([problems.deng_lumley_analysis(frame)[0] for frame in imputations])
            errors.append(estimates.mean(axis=0) - truth)
            # Student's t on 4 degrees of freedom, with the between variance alone.
            held.append(np.abs(errors[-1]) <= 2.776 * estimates.std(axis=0, ddof=1) * np.sqrt(1.2))
        seconds, bias = (time.process_time() - started) / replicates, np.abs(np.mean(errors, axis=0)).mean()
        rows.append(
            {
                "outcome": str(outcome),
                "mean absolute bias": bias,
                "coverage": 100 * np.mean(held),
                "CPU s": seconds,
            }
        )
    print(markdown(rows))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deng-lumley", action="store_true")
    parser.add_argument("--sweeps", type=int, help="n_iter, for Deng and Lumley's design")
    options = parser.parse_args()
    if options.deng_lumley:
        return deng_lumley(options.replicates, options.seed, options.sweeps)
    for name in options.names or problems.PROBLEMS:
        table, seconds = study(problems.PROBLEMS[name], options.rows, options.replicates, options.seed)
        print(f"\n{name}: {table.coverage.mean():.1f}% on average, {seconds:.2f} CPU s for each table")
        print(table.T.round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
