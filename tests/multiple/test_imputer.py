import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import gapsmooth as gs


def table(n, seed):
    rng = np.random.default_rng(seed)
    x, home = rng.normal(size=n), np.arange(n) // 4
    columns = {"x": x, "y": x**2 + 0.2 * rng.normal(size=n), "side": np.where(x > 0, "right", "left")}
    return pd.DataFrame(columns | {"home": home, "rent": rng.gamma(4, 100, n)[home]})


@pytest.fixture(scope="module")
def imputer():
    return gs.Imputer(within={"rent": "home"}, derived={"high": lambda f: f.y > 1}).fit(table(400, 0))


def test_columns_that_were_complete_in_training_are_filled_in_new_rows(imputer):
    full = table(200, 1)
    new = full.copy()
    new.loc[:49, "y"], new.loc[50:99, "x"], new.loc[100:149, "side"], new.loc[150:, "rent"] = [np.nan] * 4
    filled = imputer.transform(new)
    assert_frame_equal(filled[list(new)].mask(new.isna()), new)
    assert (filled.y - full.y)[:50].abs().median() < 0.3 and (filled.x - full.x)[50:100].abs().median() < 0.3
    assert (filled.side == full.side)[100:150].mean() > 0.9
    assert (filled.groupby("home").rent.nunique() == 1).all() and filled.high.tolist() == (
        filled.y > 1
    ).tolist()
    assert list(imputer.get_feature_names_out()) == list(filled)


def test_new_rows_change_nothing_that_was_learnt(imputer):
    one = table(8, 2)[:1].assign(y=np.nan, side="middle")
    first = imputer.transform(one)
    imputer.transform(table(100, 3).assign(x=np.nan))
    assert_frame_equal(imputer.transform(one), first)
    assert first.side[0] == "middle" and first.y.notna().all()
    assert imputer.imputations(one, 10).imputed("y").nunique(axis=1)[0] > 3


def test_it_works_in_a_pipeline_and_averaged_draws_predict_better():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3)) + rng.normal(size=(300, 1))
    y, x = x.sum(axis=1), np.where(rng.random(x.shape) < 0.25, np.nan, x)
    pipelines = [make_pipeline(gs.Imputer(draws=draws), LinearRegression()) for draws in (1, 10)]
    one, averaged = (cross_val_score(pipeline, x, y, cv=2).mean() for pipeline in pipelines)
    assert 0.6 < one < averaged - 0.03
    fitted = pipelines[0].fit(x, y)
    assert pickle.loads(pickle.dumps(fitted)).predict(x[:20]) == pytest.approx(fitted.predict(x[:20]))
    with pytest.raises(gs.DataError, match="expecting 3"):
        fitted.predict(x[:, :2])
