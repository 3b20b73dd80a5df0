"""Curves with missing covariates: ways to handle the gaps, each learner's intervals, harder data."""

from functools import partial
from pathlib import Path
from typing import Any

import gapsmooth as gs
from gapsmooth.studies.builtin.plan import Plan
from gapsmooth.studies.curves_outcomes import OUTCOME_SCENARIOS
from gapsmooth.studies.curves_scenarios import SCENARIOS, SHARP_SCENARIOS
from gapsmooth.studies.mice import MiceMgcv
from gapsmooth.studies.regression import CurveSample, CurveScenario
from gapsmooth.studies.smcfcs import Smcfcs


def _imputed_by(method: str, sample: CurveSample) -> Any:
    return sample.fit(
        gs.multiple_impute(sample.data, method=method, random_state=sample.random_state, n_jobs=sample.n_jobs)
    )


# Every curve study offers all of these by name.
CURVE_METHODS: dict[str, Any] = {
    "default": None,
    "em": {"missing": "em"},
    "forest-donors": partial(_imputed_by, "forest"),
    "pmm": partial(_imputed_by, "pmm"),
    "complete-case": {"missing": "complete_case"},
    "dropna": lambda sample: sample.fit(sample.frame.dropna()),
    "conditional-mean": {"missing": "conditional_mean"},
    "kernel": gs.Kernel(),
    "em-kernel": {"missing": "em", "learner": gs.Kernel()},
    "forest": gs.Forest(),
    "neighbors": gs.Neighbors(),
    "kernel-pls": gs.KernelPLS(),
    "stack": gs.Stack([gs.Forest(), gs.Additive()]),
    "mice-rf": MiceMgcv("rf"),
    "mice-cart": MiceMgcv("cart"),
    "mice-pmm": MiceMgcv("pmm"),
    "smcfcs": Smcfcs(),
}


def _scenario(name: str, folder: Path | None) -> CurveScenario:
    return CurveScenario((SCENARIOS | SHARP_SCENARIOS | OUTCOME_SCENARIOS)[name], name=name)


def _plan(title: str, scenarios: list[str], methods: list[str]) -> Plan:
    chosen = {name: CURVE_METHODS[name] for name in methods}
    return Plan(title, dict.fromkeys(scenarios, _scenario), chosen, CURVE_METHODS, replicates=300)


COMPARISON = _plan(
    "Curves with missing covariates",
    ["A", "B", "C", "E", "G", "H"],
    ["default", "em", "forest-donors", "pmm", "dropna", "conditional-mean"],
)
LEARNERS = _plan(
    "Curves by learner",
    ["A", "B", "C", "G"],
    ["default", "em", "kernel", "em-kernel", "forest", "neighbors", "kernel-pls", "stack"],
)
AGAINST_R = _plan("Curves beside mice and mgcv", ["B", "C"], ["default", "mice-rf", "mice-cart", "mice-pmm"])
HARDER_DATA = _plan(
    "Curves on harder data",
    ["small", "large", "categorical", "lognormal", "clustered", "whole-clusters", "bump", "faint"],
    ["default"],
)
SHAPES = _plan("Bands for sharp and faint shapes", list(SHARP_SCENARIOS), ["default"])
FAMILIES = _plan("Curves of a yes or no, a count and a time", list(OUTCOME_SCENARIOS), ["default"])
