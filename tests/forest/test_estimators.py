"""The forests' features, as users meet them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble as reference
from sklearn.datasets import load_diabetes, load_digits
from sklearn.metrics import f1_score, recall_score

from fastml import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.forest import oracles, tables


@pytest.mark.parametrize(
    ("cls", "load"), [(RandomForestClassifier, load_digits), (RandomForestRegressor, load_diabetes)]
)
def test_as_accurate_as_scikit_learn(cls, load):
    X, y = load(return_X_y=True)
    ours, theirs = (
        kind(100, oob_score=True, random_state=0).fit(X, y).oob_score_
        for kind in (cls, getattr(reference, cls.__name__))
    )
    assert ours > theirs - 0.02


@pytest.mark.parametrize(
    "labels", [["only"], [False, True], [-5, 7], ["b", "a", "c"], [1.0, 4.0, 2.0], range(100)]
)
def test_any_labels_come_back(labels):
    X, y = np.arange(300)[:, None], np.array(labels)[np.arange(300) % len(labels)]
    model = RandomForestClassifier(3, bootstrap=False).train(X, y)
    assert model.predict(X).dtype == y.dtype
    np.testing.assert_array_equal(model.predict(X), y)
    np.testing.assert_array_equal(model.predict_proba(X), y[:, None] == model.classes_)


def test_several_outputs():
    X, y = tables.regression()
    numbers = np.column_stack([y, X[:, 3]])
    labels = pd.DataFrame({"a": np.where(y > 0, "up", "down"), "b": np.digitize(X[:, 3], [-1, 1])})
    np.testing.assert_array_equal(DecisionTreeRegressor().train(X, numbers).predict(X), numbers)
    model = RandomForestClassifier(50, oob_score=True, random_state=0).train(X, labels)
    assert model.predict(X).tolist() == labels.to_numpy().tolist()
    assert [shares.shape for shares in model.predict_proba(X)] == [(400, 2), (400, 3)]
    assert model.oob_decision_function_.shape == (400, 3, 2)
    assert 0.8 < model.oob_score_ < 1


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_out_of_bag_results_equal_numpy(n_classes):
    X, y = tables.classification(2500, n_classes) if n_classes else tables.regression(2500)
    cls = RandomForestClassifier if n_classes else RandomForestRegressor
    model = cls(8, oob_score=True, min_samples_leaf=3, random_state=0).train(X, y)
    is_out = oracles.out_of_bag_mask(model.estimators_samples_, len(y))[:, :, None]
    values = [
        tree.predict_proba(X) if n_classes else tree.predict(X)[:, None]
        for tree in model.estimators_
    ]
    with np.errstate(invalid="ignore"):
        means = np.cumsum(values * is_out, axis=0) / np.cumsum(is_out, axis=0)
    errors = means.argmax(axis=2) != y if n_classes else (means[:, :, 0] - y) ** 2
    curve = np.nanmean(np.where(np.isnan(means[:, :, 0]), np.nan, errors), axis=1)
    np.testing.assert_allclose(model.oob_curve_, curve, atol=1e-3 if n_classes else 1e-12)
    actual = model.oob_decision_function_ if n_classes else model.oob_prediction_[:, None]
    np.testing.assert_allclose(actual, means[-1], atol=1e-12)


def test_out_of_bag_score_may_be_any_metric():
    X, y = tables.classification(n_classes=2)
    model = RandomForestClassifier(40, oob_score=f1_score, random_state=0).train(X, y)
    assert model.oob_score_ == f1_score(y, model.oob_decision_function_.argmax(axis=1))


@pytest.mark.parametrize(
    ("max_samples", "n_drawn"), [(None, 400), (0.25, 100), (30, 30), (1.5, 600)]
)
def test_trees_train_on_the_samples_that_they_report(max_samples, n_drawn):
    X, y = tables.regression()
    model = RandomForestRegressor(3, max_samples=max_samples, random_state=0).train(X, y)
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert len(rows) == tree.tree_.weighted_n_node_samples[0] == n_drawn
        assert tree.tree_.value[0, 0, 0] == pytest.approx(y[rows].mean())
        np.testing.assert_array_equal(np.flatnonzero(tree.predict(X) == y), np.unique(rows))


@pytest.mark.parametrize("change", ["X", "y", "sample_weight"])
def test_warm_start_on_new_data_must_ask_for_a_tree(change):
    X, y = tables.regression(100)
    data = {"X": X, "y": y, "sample_weight": 1 + np.arange(100) % 3}
    model = RandomForestRegressor(3, warm_start=True).train(**data)
    with pytest.raises(ValueError, match="asked for no tree"):
        model.train(**data | {change: data[change] + 1})


@pytest.mark.parametrize(
    "name", ["estimators_", "classes_", "n_classes_", "oob_score_", "ensemble"]
)
def test_what_was_learned_cannot_be_assigned(name):
    model = RandomForestClassifier(3, oob_score=True).train(*tables.classification())
    with pytest.raises(AttributeError, match=name):
        setattr(model, name, ())


def test_labels_of_many_classes_take_memory_by_the_block():
    X = np.arange(40_000.0)[:, None] % 1000
    model = RandomForestClassifier(2, bootstrap=False).train(X[:3000], X[:3000, 0].astype(int))
    tracemalloc.start()
    labels = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(labels, X[:, 0])
    assert peak < 50e6  # every row's shares would take 320 MB


def test_warm_start_equals_one_training():
    frame, y = tables.messy()
    options = {"oob_score": True, "random_state": 3}
    model = RandomForestRegressor(4, warm_start=True, **options).train(frame, y)
    model.set_params(n_estimators=9).train(frame, y).train(frame, y)
    whole = RandomForestRegressor(9, **options).train(frame, y)
    assert tables.same_trees(model, whole)
    assert model.oob_score_ == whole.oob_score_
    with pytest.raises(ValueError, match="same rows"):
        model.set_params(n_estimators=12).train(frame, y[::-1])
    with pytest.raises(ValueError, match="n_estimators"):
        model.set_params(n_estimators=2).train(frame, y)
    assert (
        len(
            model.set_params(n_estimators=12, oob_score=False).train(frame[:99], y[:99]).estimators_
        )
        == 12
    )


@pytest.mark.parametrize(
    "choice", ["balanced", "balanced_subsample", "balanced_bootstrap", {1: 19}]
)
def test_class_weights_balance_the_classes(choice):
    X, y = tables.regression(4000, noise=2)
    y = (y > np.quantile(y, 0.95)).astype(int)
    plain, model = (
        RandomForestClassifier(20, max_depth=3, class_weight=weight, random_state=0).train(X, y)
        for weight in (None, choice)
    )
    assert recall_score(y, model.predict(X)) > recall_score(y, plain.predict(X)) + 0.4
    shares = [tree.tree_.value[0, 0, 1] for tree in model.estimators_]
    np.testing.assert_allclose(shares, 0.5, atol=1e-12 if "_" in str(choice) else 0.06)


@pytest.mark.parametrize("cls", [RandomForestRegressor, RandomForestClassifier])
def test_monotonic_constraints_hold_with_gaps(cls):
    X, y = tables.regression(3000, noise=2)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    frame, is_class = pd.DataFrame(X, columns=list("abcde")), cls is RandomForestClassifier
    model = cls(10, monotonic_cst={"a": 1, "b": -1}, random_state=0)
    model.train(frame, y > 0 if is_class else y)
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if is_class else model.predict
    for name, direction in (("a", 1), ("b", -1)):
        curves = [predict(frame[:200].assign(**{name: x})) for x in np.linspace(-3, 3, 40)]
        assert (np.diff(curves, axis=0) * direction >= 0).all()
    assert model.score(frame, y > 0 if is_class else y) > 0.4


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("search", ["exact", "histogram"])
def test_sparse_input_gives_the_dense_forest(form, n_classes, search):
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 30)) * (random.random((700, 30)) < np.linspace(0.01, 0.9, 30))
    y = X.sum(axis=1)
    y = np.digitize(y, np.linspace(-2, 2, n_classes - 1)) if n_classes else y
    cls = RandomForestClassifier if n_classes else RandomForestRegressor
    model = cls(5, split_search=search, min_samples_leaf=2, oob_score=True, random_state=0)
    expected, score = model.train(X, y).predict(X + 0.1 * (X != 0)), model.oob_score_
    np.testing.assert_array_equal(
        model.train(form(X), y).predict(form(X + 0.1 * (X != 0))), expected
    )
    assert model.oob_score_ == score


def test_very_wide_sparse_input_stays_sparse():
    rows = np.arange(2000)
    X = sparse.csr_array((np.ones(2000), (rows, rows % 4 * 250_000)), shape=(2000, 1_000_000))
    assert DecisionTreeClassifier().train(X, rows % 4).score(X, rows % 4) == 1


def test_rules_name_columns_and_categories():
    frame = pd.DataFrame(
        {
            "city": ["Oslo", "Oslo", "Lima", "Pune", "Pune", "Graz", "Oslo"],
            "day": pd.to_datetime(["2020-01-01"] * 6 + ["2020-01-03"]),
        }
    )
    model = DecisionTreeClassifier().train(pd.concat([frame] * 10), list("aabaabc") * 10)
    assert model.rules().splitlines() == [
        "city not in {Oslo, Pune}: b (100%)  [weight 20]",
        "city in {Oslo, Pune}",
        "|   day <= 2020-01-02: a (100%)  [weight 40]",
        "|   day > 2020-01-02: c (100%)  [weight 10]",
    ]
    assert model.rules(0) == "a (57%)  [weight 70] ..."
    model.train({"x": [1, 2, np.nan]}, list("abb"))
    assert model.tree_.describe(0) == ("x <= 1.5", "x > 1.5 or missing")


def test_decision_path_ends_at_the_leaf():
    X, y = tables.regression(50)
    model = RandomForestRegressor(2, random_state=0).train(X, y)
    paths, starts = model.decision_path(X)
    for tree, start, leaves in zip(model.estimators_, starts, model.apply(X).T, strict=False):
        passed = paths[:, start : start + tree.tree_.node_count].toarray()
        np.testing.assert_array_equal(passed.sum(axis=1), tree.tree_.depths[leaves] + 1)
        assert passed[np.arange(50), leaves].all()


def test_verbose_shows_progress(capsys):
    RandomForestRegressor(3, verbose=True).train(*tables.regression())
    assert "0/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0}, {"n_estimators": 10**12}, {"criterion": "gini"}, {"max_depth": 0},
        {"max_features": "auto"}, {"max_features": 1.5}, {"min_samples_leaf": 0},
        {"min_samples_split": 1}, {"max_samples": 0.0}, {"max_samples": 10**12},
        {"max_leaf_nodes": 1}, {"ccp_alpha": -1}, {"min_impurity_decrease": np.nan},
        {"split_search": "fast"}, {"n_jobs": 0}, {"random_state": "a"}, {"bootstrap": "no"},
        {"monotonic_cst": [1]}, {"monotonic_cst": {"z": 1}}, {"criterion": "poisson"},
        {"oob_score": True, "bootstrap": False}, {"max_samples": 5, "bootstrap": False},
    ],
    ids=str,
)  # fmt: skip
def test_invalid_parameter_is_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        RandomForestRegressor(**parameters).train(*tables.regression(20))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((3, 2)), [1, 2], "3 rows, but y has 2"),
        (np.ones((0, 2)), [], "0 sample"),
        (np.ones(3), [1, 2, 3], "rows and columns"),
        (np.ones((2, 2)), [1, np.nan], "NaN"),
        (np.ones((2, 2)), [-1e308, 1e308], "too large"),
    ],
)
def test_bad_data_is_named(X, y, message):
    model = RandomForestRegressor()
    with pytest.raises(ValueError, match=message):
        model.train(X, y)
    with pytest.raises(ValueError, match=r"not (fitted|trained)"):
        model.predict([[1, 2]])
