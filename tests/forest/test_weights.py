"""Weights move a fully grown forest, and never take it out of the targets' range."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fastml
from fastml import RandomForestClassifier, RandomForestRegressor
from fastml._dispatch import core


def rare_class(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, (X[:, 0] + random.normal(size=n_rows) > 2).astype(int)


@pytest.mark.parametrize("groups", [None, np.arange(1500) // 5])
def test_class_weights_raise_the_rare_classs_recall(groups):
    (X, y), (new, truth) = rare_class(1500, 0), rare_class(20_000, 1)

    def recall(class_weight, sample_weight=None):
        model = RandomForestClassifier(class_weight=class_weight, oob_score=True, random_state=0)
        model.train(X, y, sample_weight, groups)
        assert np.isfinite(model.oob_decision_function_).all()
        return model.predict(new[truth == 1]).mean()

    plain, heavy = recall(None), recall({0: 1, 1: 50})
    assert min(recall("balanced"), recall("balanced_subsample")) > plain + 0.1
    assert heavy > plain + 0.3
    assert recall(None, 1 + 49 * y) == heavy


def test_recent_rows_outweigh_old_ones():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = X[:, 0] + 5 * (np.arange(2000) >= 1000)
    model = RandomForestRegressor(30, random_state=0).train(X, y, 0.99 ** np.arange(2000))
    assert abs(np.mean(model.predict(X[1000:]) - X[1000:, 0])) < 0.1


def test_one_huge_weight_does_not_crowd_out_the_other_rows():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    model = RandomForestRegressor(30, random_state=0).train(X, X[:, 0], np.r_[1e9, np.ones(999)])
    assert model.score(X, X[:, 0]) > 0.99


def test_rows_are_drawn_at_their_rates():
    rates = np.linspace(0.1, 2, 40, dtype=np.float32)
    sampler = core.RowSampler(40, None, np.array([[40, 42]]), rates)
    counts = np.array([sampler.row_counts(seed) for seed in core.random_integers(0, 3000).tolist()])
    assert (counts.sum(axis=1) == 42).all()
    expected = rates.astype(float) / rates.astype(float).sum() * counts.sum()
    assert stats.chisquare(counts.sum(axis=0), expected).pvalue > 0.001


@pytest.mark.parametrize("groups", [None, np.arange(600) // 3])
def test_a_trees_weights_are_those_of_its_sample_on_average(groups):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(600, 1)), random.lognormal(0, 1, 600) * (np.arange(600) > 9)
    y = X[:, 0] + np.log1p(weights)
    model = RandomForestRegressor(400, max_depth=1, random_state=0).train(X, y, weights, groups)
    roots = [
        (t.tree_.value[0, 0, 0], t.tree_.weighted_n_node_samples[0]) for t in model.estimators_
    ]
    expected = np.average(y, weights=weights), weights.sum()
    assert np.mean(roots, axis=0) == pytest.approx(expected, rel=0.02)
    whole = RandomForestRegressor(3, random_state=0).train(X, y, weights, groups)
    for tree, rows in zip(whole.estimators_, whole.estimators_samples_, strict=True):
        assert set(tree.predict(X)) == set(y[rows])


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["DecisionTree", "RandomForest", "SelectionForest"]),
    has_classes=st.booleans(),
    spread=st.sampled_from(["decay", "random", "two sizes"]),
    constraints=st.lists(st.sampled_from([-1, 0, 1]), min_size=2, max_size=2),
    search=st.sampled_from(["exact", "histogram"]),
    other_criterion=st.booleans(),
    has_gaps=st.booleans(),
    n_levels=st.sampled_from([3, 60]),
)
def test_predictions_stay_within_the_targets_range(
    seed, kind, has_classes, spread, constraints, search, other_criterion, has_gaps, n_levels
):
    random, n = np.random.default_rng(seed), 700
    X = pd.DataFrame(random.normal(size=(n, 2)), columns=["a", "b"])
    codes = random.integers(n_levels, size=n)
    y = np.exp(X["a"] + X["b"] / 2 + codes % 3 + random.normal(size=n)).to_numpy()
    y = (y > 3).astype(int) if has_classes else y
    X = X.assign(level=codes.astype(str)).mask(random.random((n, 3)) < 0.1 * has_gaps)
    orders = {"decay": np.linspace(0, 20, n), "random": random.uniform(0, 20, n)}
    weights = 10.0 ** -orders.get(spread, 20 * (random.random(n) < 0.7))
    model = getattr(fastml, kind + ("Classifier" if has_classes else "Regressor"))(
        monotonic_cst=[*constraints, 0], split_search=search, random_state=seed
    )
    if other_criterion:
        model.criterion = "entropy" if has_classes else "poisson"
    if kind != "DecisionTree":
        model.n_estimators = 4
    model.train(X, y, weights)

    def predict(rows):
        return model.predict_proba(rows)[:, 1] if has_classes else model.predict(rows)

    predicted = predict(X)
    assert y.min() * (1 - 1e-14) <= predicted.min() <= predicted.max() <= y.max() * (1 + 1e-14)
    for name, direction in zip("ab", constraints, strict=True):
        assert (direction * (predict(X.assign(**{name: X[name] + 0.5})) - predicted) >= 0).all()


@pytest.mark.parametrize("bootstrap", [False, True])
def test_decaying_weights_keep_a_monotone_forest_in_range(bootstrap):
    random = np.random.default_rng(1)
    X = random.normal(size=(5000, 5))
    y = X[:, 0] + X[:, 1] + random.normal(size=5000) > 0
    model = RandomForestClassifier(10, monotonic_cst=[1, 1, 0, 0, 0], bootstrap=bootstrap)
    model.set_params(random_state=0).train(X, y, 0.99 ** np.arange(5000))
    values = np.concatenate([tree.leaf_values() for tree in model.ensemble.trees])
    assert values.min() >= 0 and values.max() <= 1
