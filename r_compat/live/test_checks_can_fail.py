"""Each figure, moved by one part in a million, is reported."""

import numpy as np
import pytest

import gapsmooth as gs
from gapsmooth.curves.model_fits import ModelFits
from gapsmooth.design.stages import Stage
from gapsmooth.multiple.rubin import Combined
from r_compat.live.designs import DESIGNS, stratified
from r_compat.live.test_imputed_fits import imputed

NUDGE = 1 + 1e-6


def reported(obj):
    result = gs.r.check(obj)
    assert not result and "DISAGREE" in repr(result)
    return set(result.disagreements.index.get_level_values("quantity"))


def air():
    return gs.multiple_impute(gs.datasets.load("airquality"), m=3, n_iter=1, method="pmm", n_jobs=1)


MAKERS = {
    "mean": lambda: stratified().mean("api00"),
    "proportion": lambda: stratified().proportion("awards"),
    "quantile": lambda: stratified().quantile("api00", interval="survey"),
    "pooled": lambda: gs.pool([design.mean("Ozone") for design in air().designs()]),
}


@pytest.mark.parametrize("figure", ["estimate", "se", "lower", "upper", "df"])
@pytest.mark.parametrize("kind", MAKERS)
def test_a_moved_figure_is_reported(kind, figure):
    estimate = MAKERS[kind]()
    getattr(estimate, figure)[-1] *= NUDGE
    assert reported(estimate) - {"deff"} == {figure}


def test_a_moved_covariance_or_contrast_is_reported():
    means = stratified().mean("api00", by="awards")
    contrast = means.contrast("No", "Yes")
    contrast.se *= NUDGE
    assert reported(contrast) == {"se"}
    means.cov = means.cov + 1e-4 * (1 - np.eye(2))
    assert reported(means) == {"covariance"}


def test_rows_under_the_wrong_labels_are_reported():
    means = stratified().mean("api00", by="awards")
    means.index = means.index[::-1]
    assert "estimate" in reported(means)


def test_a_wrong_weight_or_variance_formula_is_reported(monkeypatch):
    design = DESIGNS["raked"]()
    design.weights = design.weights * NUDGE
    assert "weight" in reported(design)
    monkeypatch.setattr(Stage, "share", property(lambda stage: stage.reach))
    assert "se" in reported(stratified())


@pytest.mark.parametrize(
    ("figure", "quantity"), [("estimate", "estimate"), ("naive_se", "naive_se"), ("se", "sampling variance")]
)
def test_a_moved_imputed_figure_is_reported(figure, quantity):
    total = imputed("stratified").total()
    getattr(total, figure)[0] *= NUDGE
    assert reported(total) == {quantity}


def test_a_completed_file_that_misses_the_total_is_reported(monkeypatch):
    fit = imputed("stratified")
    completed = fit.completed()
    monkeypatch.setattr(fit, "completed", lambda: completed.assign(api00=completed.api00 * NUDGE))
    assert reported(fit) == {"estimate"}


def test_wrong_pooling_is_reported(monkeypatch):
    monkeypatch.setattr(Combined, "total", property(lambda self: self.within + self.between))
    pooled = gs.pool([design.mean("Ozone", by="Month") for design in air().designs()])
    assert {"se", "df", "fmi", "covariance"} <= reported(pooled)
    assert "se" in reported(gs.regress(air(), "Temp", x=["Ozone"], n_jobs=1))


@pytest.mark.parametrize(("field", "quantity"), [("estimates", "fit"), ("variance", "sampling variance")])
def test_a_moved_curve_is_reported(monkeypatch, field, quantity):
    curve, at = gs.regress(air(), "Temp", x=["Ozone"], n_jobs=1), ModelFits.at

    def moved(*arguments):
        values = at(*arguments)
        return values._replace(**{field: getattr(values, field) * NUDGE})

    monkeypatch.setattr(ModelFits, "at", moved)
    assert quantity in reported(curve)


def test_imputations_that_complete_wrongly_are_reported(monkeypatch):
    imputations, completed = air(), gs.Imputations.__getitem__
    monkeypatch.setattr(
        gs.Imputations, "__getitem__", lambda self, number: completed(self, range(self.m)[number] - 1)
    )
    assert reported(imputations) == {"completed mean"}
