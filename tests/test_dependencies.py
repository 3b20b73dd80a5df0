"""What we rely on in other libraries, and that they are declared."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gapsmooth as gs
from gapsmooth.runtime import compiling

ROOT = Path(__file__).parents[1]


def imported_names():
    """Dotted names that the package imports, by a statement or through `library`."""
    for path in (ROOT / "pkg").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        yield from re.findall(r'\blibrary\("(\w+)"\)', source)
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_package_declares_just_what_it_imports_and_imports_no_private_name():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = {
        re.match(r"[\w-]+", each)[0] for each in project["dependencies"] + extras["files"] + extras["r"]
    }
    foreign = {n for n in imported_names() if n.split(".")[0] not in {"gapsmooth", *sys.stdlib_module_names}}
    providers = packages_distributions() | {"rpy2": ["rpy2"], "pygam": ["pygam"]}
    assert {providers[name.split(".")[0]][0].lower().replace("_", "-") for name in foreign} == declared
    assert not [name for name in foreign if re.search(r"\._[a-z]", name)]


def test_other_peoples_generated_functions_still_compile():
    for_others = compiling._Notice()
    exec("def increment(x): return x + 1", generated := {})
    with numba.core.event.install_listener("numba:compile", for_others):
        assert numba.njit(generated["increment"])(1) == 2
    assert not for_others.given


@pytest.fixture(scope="module")
def pupils():
    rng, school = np.random.default_rng(0), np.arange(120) % 12
    x, noise = rng.normal(size=(2, 120))
    return pd.DataFrame({"x": x, "school": school, "y": x + 3 * (noise + rng.normal(size=12)[school])})


def test_a_mixed_model_gives_its_variances_as_ratios(pupils):
    fit = smf.mixedlm("y ~ x", pupils, groups="school").fit()
    assert fit.params.iloc[-1] == pytest.approx(fit.cov_re.iloc[0, 0] / fit.scale)  # Named "school Var".
    pooled = gs.pool([fit, fit])
    assert_allclose(pooled.estimate, [*fit.fe_params, fit.cov_re.iloc[0, 0], fit.scale])
    assert_allclose(pooled.se[:2], fit.bse_fe)


def test_clustered_errors_have_the_degrees_of_freedom_of_their_clusters(pupils):
    fits = [
        smf.gee("y ~ x", "school", pupils).fit(),
        smf.glm("y ~ x", pupils).fit(cov_type="cluster", cov_kwds={"groups": pupils.school}),
        smf.ols("y ~ x", pupils).fit().get_robustcov_results("cluster", groups=pupils.school),
    ]
    for fit in fits:
        pooled = gs.pool([fit, fit])
        assert pooled.to_frame().df.to_dict() == {"Intercept": 11, "x": 11}
        assert_allclose(pooled.se, fit.bse)


def test_cox_models_are_matched_by_name(pupils):
    fits = [smf.phreg(f"np.exp(y) ~ {terms}", pupils).fit() for terms in ("x + school", "school + x")]
    assert_allclose(gs.pool(fits).estimate, fits[0].params)


def test_a_fit_without_a_covariance_is_named(pupils):
    fit = smf.logit("I(1 * (y > 0)) ~ x", pupils).fit(method="bfgs", skip_hessian=True, disp=False)
    with pytest.raises(gs.DataError, match="no covariance"):
        gs.pool([fit, fit])
