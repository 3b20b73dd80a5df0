"""A logistic model against svyglm, in CPU-seconds: python -m tests.benchmarks.glm [rows] [replicates for R].

svyglm fits each replicate in turn. Given fewer than 80 for R, its time is extended in proportion.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import gapsmooth as gs
from tests.benchmarks.timing import markdown, run_r

REPLICATES = 80
FORMULA = "y ~ " + " + ".join(f"x{k}" for k in range(10))


def survey(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 10)).round(3)).add_prefix("x")
    frame["y"] = 1 * (rng.random(rows) < expit(frame.to_numpy() @ np.linspace(-0.5, 0.5, 10) - 1))
    psu = rng.integers(2000, size=rows)
    factors = rng.choice([0.3, 1, 1, 1.7], (2000, REPLICATES))
    return frame.assign(w=rng.integers(20, 200, rows), psu=psu, stratum=psu // 20), factors


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def main(rows=200_000, in_r=REPLICATES):
    frame, factors = survey(rows)
    script = f"""suppressMessages(library(survey))
        timed <- function(design) {{
          seconds <- system.time(fit <- svyglm({FORMULA}, design, family = quasibinomial))
          list(seconds = sum(seconds[1:2]), se = unname(SE(fit)))
        }}
        weights <- as.matrix(factors)[frame$psu + 1, ] * frame$w
        list(
          timed(svydesign(~psu, strata = ~stratum, weights = ~w, data = frame)),
          timed(svrepdesign(frame, weights, frame$w, type = "successive-difference", mse = TRUE))
        )"""
    linearised, replicated = run_r(script, frame=frame, factors=pd.DataFrame(factors[:, :in_r]))
    replicated["seconds"] *= (REPLICATES + 1) / (in_r + 1)

    def with_replicates(count):
        weights = factors[frame.psu, :count] * frame.w.to_numpy()[:, None]
        return gs.Design(frame, "w", replicate_weights=weights, replicate_type="successive-difference")

    # Imports are not counted, on either side.
    gs.Design(frame[:500]).glm(FORMULA, family="binomial")
    table = []
    for name, design, same, theirs in [
        ("linearised", *[gs.Design(frame, "w", "stratum", "psu")] * 2, linearised),
        ("80 replicates", with_replicates(REPLICATES), with_replicates(in_r), replicated),
    ]:
        _, seconds = timed(lambda design=design: design.glm(FORMULA, family="binomial"))
        gap = np.abs(same.glm(FORMULA, family="binomial").se / theirs["se"] - 1).max()
        row = {"design": name, "gapsmooth, s": seconds, "svyglm, s": theirs["seconds"]}
        table.append(row | {"times faster": theirs["seconds"] / seconds, "largest gap in se": gap})
    print(markdown(table))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
