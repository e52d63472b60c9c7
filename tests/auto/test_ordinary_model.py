"""An auto forest saves, exports and is explained like any other model."""

import _thread
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastml
from fastml import AutoForestClassifier, AutoForestRegressor, explain
from fastml._dispatch import core
from fastml._engine.auto.calendar import cycle_of
from tests.onnx_export.runtime import assert_agrees

TASKS = ["number", "numbers", "two classes", "classes"]


def table(n_rows=1500, seed=0):
    random = np.random.default_rng(seed)
    shop = random.integers(300, size=n_rows)
    X = pd.DataFrame(
        {
            "size": random.normal(size=n_rows),
            "day": pd.to_datetime(random.integers(20_000 * 24, size=n_rows), unit="h"),
            "city": random.choice(["Oslo", "Lima", "Pune"], n_rows),
            "shop": np.minimum(shop, shop[::-1]).astype(str),
            "noise": random.normal(size=n_rows),
        }
    )
    y = X["size"] + 3 * (X["day"].dt.day_of_week > 4) + 2 * (X["city"] == "Oslo")
    return X.mask(random.random(X.shape) < 0.03), y.to_numpy() + 0.3 * random.normal(size=n_rows)


def train(task, X, y, sample_weight=None, groups=None, **parameters):
    y = {"number": y, "numbers": np.c_[y, y * y], "two classes": y > 1}.get(task, y.clip(0, 4) // 2)
    cls = AutoForestClassifier if "class" in task else AutoForestRegressor
    return cls(random_state=0, **parameters).train(X, y, sample_weight, groups), y


X, Y = table()
NEW = table(200, seed=1)[0].replace("Pune", "Graz")


@pytest.fixture(scope="module", params=TASKS)
def trained(request):
    return train(request.param, X, Y)


def scores(model, rows):
    return (model.decision_function if model.is_classifier else model.predict)(rows)


def test_onnx_agrees(trained):
    assert_agrees(trained[0], NEW)


def test_shap_values_add_up_and_credit_the_date(trained):
    values, base = result = explain.shap_values(trained[0], NEW)
    np.testing.assert_allclose(base + values.sum(axis=1), scores(trained[0], NEW), atol=1e-8)
    sizes = np.abs(values).reshape(200, 5, -1).mean(axis=(0, 2))
    assert result.feature_names == list(X) and sizes[1] > 5 * sizes[4]


def test_importances_find_the_causes(trained):
    model, y = trained
    permuted = explain.oob_permutation_importance(model, X, y, random_state=0).importances_mean
    for values in (permuted, model.feature_importances_):
        assert values[:3].min() > 4 * values[3:].max()
    with pytest.raises(ValueError, match="some values differ"):
        explain.oob_permutation_importance(model, X[::-1], y)
    with pytest.raises(ValueError, match="use the default"):
        explain.oob_permutation_importance(model, X, y, measure="error")


def test_a_weak_cause_outranks_correlated_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 3))
    X[:, 2] = X[:, 1] + 0.2 * X[:, 2]
    y = random.random(8000) < 1 / (1 + np.exp(3.2 - 0.8 * X[:, 0]))
    model = AutoForestClassifier(random_state=0).train(X, y)
    cause, *noise = explain.oob_permutation_importance(model, X, y).importances_mean
    assert cause > 10 * max(noise)


@pytest.mark.parametrize("feature", ["size", "day", "city"])
def test_partial_dependence_is_the_mean_prediction(trained, feature):
    model = trained[0]
    result = explain.partial_dependence(model, NEW, feature, grid_resolution=3)
    predict = model.predict_proba if model.is_classifier else model.predict
    expected = [predict(NEW.assign(**{feature: v})).mean(axis=0) for v in result.grid_values[0]]
    np.testing.assert_allclose(result.average, expected, atol=1e-9)


def test_one_row_is_predicted_as_in_a_batch(trained):
    rows = [scores(trained[0], NEW[at : at + 1])[0] for at in range(10)]
    np.testing.assert_array_equal(rows, scores(trained[0], NEW)[:10])


@settings(max_examples=40)
@given(
    task=st.sampled_from(TASKS),
    n_rows=st.sampled_from([1, 2, 9, 40, 600]),
    columns=st.sets(st.sampled_from(list(X)), min_size=1),
    orders=st.sampled_from([0, 1, 20]),
    group_size=st.sampled_from([None, 5, 1000]),
)
def test_any_small_table_gives_one_finite_model_at_any_thread_count(
    task, n_rows, columns, orders, group_size
):
    weights = 10.0 ** np.random.default_rng(0).uniform(-orders, 0, n_rows)
    data = X[sorted(columns)][:n_rows], Y[:n_rows], weights
    groups = group_size and np.arange(n_rows) // group_size
    first, second = (train(task, *data, groups, n_jobs=n_jobs)[0] for n_jobs in (1, 3))
    assert np.isfinite(scores(first, NEW)).all() and first.describe() == second.describe()
    np.testing.assert_array_equal(scores(first, NEW), scores(second, NEW))
    if n_rows > 2:  # or a column may have had no value, and so no type
        assert_agrees(first, NEW[sorted(columns)])


def test_threads_do_not_change_a_large_model():
    X, y = table(40_000)
    first, second = (train("two classes", X, y, n_jobs=n_jobs)[0] for n_jobs in (1, 3))
    np.testing.assert_array_equal(scores(first, NEW), scores(second, NEW))


def test_cycles_follow_the_calendar():
    days = pd.date_range("1901-03-01", "2099-12-31 23:00", freq="31h")
    seconds = days.as_unit("s").asi8.astype(float)
    march = pd.to_datetime({"year": days.year - (days.month < 3), "month": 3, "day": 1})
    np.testing.assert_array_equal(cycle_of("weekday", seconds), days.day_of_week)
    np.testing.assert_array_equal(cycle_of("time of day", seconds), 3600 * days.hour)
    np.testing.assert_array_equal(cycle_of("time of year", seconds), (days - march).dt.days)


@given(seed=st.integers(0, 1000), width=st.integers(1, 3), is_logit=st.booleans())
def test_shrunken_values_equal_a_plain_loop(seed, width, is_logit):
    random = np.random.default_rng(seed)
    X = random.normal(size=(50, 2))
    forest = fastml.RandomForestRegressor(1, random_state=seed).train(X, X[:, 0])
    tree, paths = forest.ensemble.trees[0], forest.decision_path(X)[0].toarray()
    leaves, counts = forest.apply(X).T.astype(np.int32), random.integers(3, size=50, dtype=np.uint8)
    derivatives, sums = random.random((50, 2 * width)), np.zeros((tree.node_count, 2 * width))
    core.sum_nodes(tree.nodes, leaves[0], counts, derivatives, sums)
    np.testing.assert_allclose(sums, (paths.T * counts) @ derivatives)
    expected = np.zeros((tree.node_count, width))
    for node in np.flatnonzero(~tree.is_leaf):
        for child in (tree.children_left[node], tree.children_right[node]):
            gradient, curvature = np.split(sums[child], 2)
            expected[child] = (gradient + 2.5 * expected[node]) / (curvature + 2.5)
    expected = 2 * np.log1p(expected / 2) if is_logit else expected
    values = core.shrink_values(tree.nodes, sums, 2.5, is_logit)
    np.testing.assert_allclose(values, expected, atol=1e-14)


def test_out_of_bag_moments_equal_numpys():
    random = np.random.default_rng(0)
    values, starts = random.normal(size=(150, 2)), np.arange(0, 150, 5)
    leaves, counts = (
        random.integers(5, size=(30, 40), dtype=np.int32),
        random.integers(2, size=(30, 40)),
    )
    found = core.average_out_of_bag(values, starts, leaves, counts.astype(np.uint8), 3, 40, 2)
    reached = np.where(counts[..., None], np.nan, values[leaves + starts[:, None]])[:, 3::2]
    expected = (
        np.nanmean(reached, 0),
        np.nanvar(reached, 0, ddof=1),
        (30 - counts.sum(0))[3::2, None],
    )
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, wanted)


def test_progress_and_ctrl_c(capsys, interruptible):
    model = train("number", X, Y, verbose=True)[0]
    assert "stage" in capsys.readouterr().err
    before, rows = model.predict(NEW), np.random.default_rng(0).normal(size=(400_000, 20))
    timer = threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.train(rows, np.sin(rows[:, 0] * rows[:, 1]))
    np.testing.assert_array_equal(model.predict(NEW), before)


def test_what_it_cannot_do_is_refused_by_name():
    with pytest.raises(ValueError, match="trains on one machine"):
        fastml.dask.train(AutoForestRegressor(), X, Y)
    with pytest.raises(ValueError, match="rows × classes"):
        AutoForestClassifier().train(np.zeros((200_000, 1)), np.arange(200_000) % 1000)
    with pytest.raises(AttributeError, match="cannot be set"):
        train("classes", X, Y)[0].classes_ = [1, 2, 3]
