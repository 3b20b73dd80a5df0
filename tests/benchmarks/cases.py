"""Every public feature as a timed job: its table, our call or command, and its fastest peer."""

import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gapsmooth as gs
from gapsmooth.studies import AtRandom, Scenario, SimpleRandom
from tests.benchmarks import peers
from tests.benchmarks.peers import fit_and_predict
from tests.benchmarks.tables import categorised, coarsened, complete, gappy, sampled, survey

DESIGN = "--weights w --strata stratum --clusters psu"


class Case(NamedTuple):
    """`work` is a function of the table, or a command that reads it from in.csv."""

    table: Callable
    work: Callable | str
    peer: Any = None


def design(frame):
    return gs.Design(frame, weights="w", strata="stratum", clusters="psu")


def in_groups(n):
    return sampled(categorised(complete(n), 2, 10))


def raked(frame):
    margins = {name: dict.fromkeys(frame[name].cat.categories, len(frame)) for name in ("x0", "x1")}
    return design(frame).calibrate(margins).mean("y")


def total(data):
    return gs.impute(data, "y").total()


def distribution(frame):
    fit = gs.impute(frame, "y")
    return fit.quantile([0.1, 0.5, 0.9]), fit.completed(draws=True)


def five_levels(n):
    frame = survey(n)
    return frame.assign(y=(frame.y // 6).clip(0, 4).map("c{:.0f}".format, na_action="ignore"))


def pooled_means(frame):
    imputations = gs.multiple_impute(frame, m=5, method="pmm")
    return gs.pool([completed.mean("x0") for completed in imputations.designs()])


def curve(data, **options):
    return gs.regress(data, "y", **options).effect("x0", simultaneous=True)


def described_curve(frame):
    fitted = gs.regress(frame, "y")
    fitted.plot().savefig(io.BytesIO())
    return fitted.summary()


def study(frame):
    scenario = Scenario(frame, "y", sampling=SimpleRandom(200), missing=AtRandom(0.3, {"x0": 2}))
    return gs.simulate(scenario, replicates=20, n_jobs=1)


def saved_and_read(suffix, frame):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table.{suffix}")
        {"parquet": frame.to_parquet, "dta": frame.to_stata}[suffix](path)
        return gs.read(path)


CASES = {
    "design: means by domain": Case(
        in_groups, lambda f: design(f).mean("y", by="x0"), peers.survey("svyby(~y, ~x0, design, svymean)")
    ),
    "design: quantiles": Case(
        in_groups,
        lambda f: design(f).quantile("y", [0.1, 0.5, 0.9]),
        peers.survey("svyquantile(~y, design, c(0.1, 0.5, 0.9))"),
    ),
    "design: 160 replicates": Case(
        in_groups,
        lambda f: design(f).as_replicates().mean("y"),
        peers.survey("svymean(~y, as.svrepdesign(design))"),
    ),
    "design: raking": Case(
        in_groups,
        raked,
        peers.survey(
            "svymean(~y, calibrate(design, ~x0 + x1, nrow(frame) * c(10, rep(1, 18)), calfun = 'raking'))"
        ),
    ),
    "impute": Case(survey, total, peers.RANGER),
    "impute: a stratified cluster design": Case(lambda n: sampled(survey(n)), lambda f: total(design(f))),
    "impute: 18 categories": Case(lambda n: categorised(survey(n), 18, 6), total, peers.RANGER),
    "impute: a 1,000-level category": Case(lambda n: categorised(survey(n), 1, 1000), total, peers.RANGER),
    "impute: heavy ties": Case(lambda n: coarsened(survey(n), 20, 5), total, peers.RANGER),
    "impute: 200 columns": Case(partial(survey, p=200), total, peers.RANGER),
    "impute: 80% missing": Case(partial(survey, response=-1.6), total, peers.RANGER),
    "impute: 5,000 domains": Case(
        lambda n: coarsened(survey(n), 1, 5000), lambda f: gs.impute(f, "y").mean(by="x0")
    ),
    "impute: 160 replicates": Case(lambda n: sampled(survey(n)), lambda f: total(design(f).as_replicates())),
    "impute: quantiles and draws": Case(survey, distribution),
    "impute: an item of five levels": Case(five_levels, lambda f: gs.impute(f, "y").proportion()),
    "Forest": Case(
        complete, fit_and_predict(gs.Forest(150, min_samples_leaf=5, max_features=3)), peers.FOREST
    ),
    "Additive": Case(complete, fit_and_predict(gs.Additive()), peers.BAM),
    "Kernel": Case(lambda n: complete(n)[["x0", "x1", "x2", "y"]], fit_and_predict(gs.Kernel()), peers.NP),
    "Linear": Case(complete, fit_and_predict(gs.Linear()), peers.LINEAR),
    "Neighbors: k = 10": Case(
        partial(complete, p=5), fit_and_predict(gs.Neighbors(10, metric="standard")), peers.NEIGHBORS
    ),
    "Neighbors": Case(partial(complete, p=5), fit_and_predict(gs.Neighbors())),
    "KernelPLS: linear": Case(complete, fit_and_predict(gs.KernelPLS(3, kernel="linear")), peers.PLS),
    "KernelPLS": Case(complete, fit_and_predict(gs.KernelPLS())),
    "multiple_impute: forest, m = 2": Case(
        gappy, partial(gs.multiple_impute, m=2, method="forest"), peers.mice("rf", 2)
    ),
    "multiple_impute: pmm, m = 5, pooled": Case(gappy, pooled_means, peers.mice("pmm", 5)),
    "regress": Case(gappy, curve, peers.mice_mgcv("pmm")),
    "regress: 4 categories in 5": Case(lambda n: categorised(gappy(n, 5), 4, 4), curve),
    "regress: a design": Case(lambda n: sampled(gappy(n, 5)), lambda f: curve(design(f))),
    "regress: EM": Case(partial(gappy, p=5), partial(curve, missing="em")),
    "regress: Forest": Case(partial(gappy, p=5), partial(curve, learner=gs.Forest())),
    "regress: Kernel": Case(lambda n: gappy(n)[["x0", "x1", "x2", "y"]], partial(curve, learner=gs.Kernel())),
    "regress: summary and plot": Case(partial(gappy, p=5), described_curve),
    "simulate: 20 samples of 200": Case(complete, study),
    "read: parquet, with saving": Case(survey, partial(saved_and_read, "parquet")),
    "read: dta, with saving": Case(survey, partial(saved_and_read, "dta")),
    "gapsmooth estimate": Case(survey, "estimate in.csv --y y --completed out.csv"),
    "gapsmooth estimate: design, report": Case(
        lambda n: sampled(survey(n)), f"estimate in.csv --y y {DESIGN} --report out.html"
    ),
    "gapsmooth curve": Case(partial(gappy, p=5), "curve in.csv --y y --plot out.png"),
}
