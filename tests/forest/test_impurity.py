"""Every node's impurity and number of rows, against their definitions on the rows that reach it."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import entr, kl_div

import fastml
from tests.forest import tables

SAVED = Path(__file__).parents[1] / "model_file" / "saved"
LIMITS = [
    {},
    {"max_depth": 3},
    {"max_leaf_nodes": 7},
    {"ccp_alpha": 0.01},
    {"min_samples_leaf": 9, "splitter": "random"},
]


def impurity(criterion, y, weights):
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, weights) / weights.sum()
        return shares @ (1 - shares) if criterion == "gini" else entr(shares).sum() / np.log(2)
    if criterion == "poisson":
        return np.average(kl_div(y, np.average(y, weights=weights)), weights=weights)
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ weights).min() / weights.sum()
    y = y - y[0]
    return np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)


def assert_measured(model, X, y, weights):
    reached = tables.rows_by_node(model, X) & (weights > 0)
    outputs = y.reshape(len(y), -1).T
    expected = [
        np.mean([impurity(model.criterion, each[rows], weights[rows]) for each in outputs])
        for rows in reached
    ]
    assert_array_equal(model.tree_.n_node_samples, reached.sum(axis=1))
    assert_allclose(model.tree_.impurity, expected, rtol=2e-5, atol=1e-12 * expected[0])


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_numbers(criterion, limits):
    for seed in range(6):
        X, y, weights = tables.awkward(seed, 150)
        model = fastml.DecisionTreeRegressor(criterion=criterion, random_state=0, **limits)
        assert_measured(model.train(X, abs(y), weights), X, abs(y), weights)


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_classes(criterion, limits):
    for seed in range(6):
        X, y, weights = tables.awkward(seed, 150)
        y = np.digitize(y, [0, 1, -1][: 1 + seed % 2])
        y = np.column_stack([y, X[:, 1] > 0]) if seed > 3 else y
        model = fastml.DecisionTreeClassifier(criterion=criterion, random_state=0, **limits)
        assert_measured(model.train(X, y, weights), X, y, weights)


@pytest.mark.parametrize(("scale", "offset"), [(1e-140, 0), (1e140, 0), (1, 1e15), (1e-9, -1e3)])
def test_any_scale_or_offset(scale, offset):
    X, y = tables.regression()
    y = y * scale + offset
    assert_measured(fastml.DecisionTreeRegressor(max_depth=5).train(X, y), X, y, np.ones(len(y)))


def test_pure_nodes_stay_pure_where_squares_overflow():
    model = fastml.DecisionTreeRegressor().train([[0], [1]], [0, 1e200])
    assert_array_equal(model.tree_.impurity, [np.inf, 0, 0])


def test_categories_sparse_input_and_constraints():
    X, y = tables.regression()
    frame, target = tables.messy()
    for features, outputs, options in [
        (frame, target, {}),
        (csr_array(X * (X > 0)), np.column_stack([y, X[:, 2]]), {}),
        (X, y, {"monotonic_cst": [1, -1, 1, 0, 0]}),
    ]:
        model = fastml.DecisionTreeRegressor(max_depth=6, **options).train(features, outputs)
        assert_measured(model, features, outputs, np.ones(len(outputs)))


def test_a_row_that_is_drawn_twice_counts_once_and_weighs_twice():
    X, y = tables.regression(2000)
    forest = fastml.RandomForestRegressor(3, max_depth=4, random_state=0).train(X, y)
    forest = pickle.loads(pickle.dumps(forest))
    for tree, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        assert_measured(tree, X, y, np.bincount(rows, minlength=len(y)))


def test_pure_leaves_take_a_byte_each():
    tree = fastml.DecisionTreeRegressor().train(*tables.regression()).tree_
    assert tree.leaf_rows.nbytes + tree.leaf_impurities.nbytes == tree.n_leaves


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
@pytest.mark.parametrize("name", ["impurity", "n_node_samples"])
def test_earlier_formats_say_why_they_have_none(folder, name, tmp_path):
    fastml.load(SAVED / folder / "tree_regressor.fastml").save(tmp_path / "again")
    with pytest.raises(AttributeError, match=f"no {name}: models saved in formats 1 and 2"):
        getattr(fastml.load(tmp_path / "again").tree_, name)


@pytest.mark.parametrize("kind", [fastml.RandomForestRegressor, fastml.RandomForestClassifier])
def test_large_nodes_of_repeated_rows(kind):
    random = np.random.default_rng(0)
    X = random.integers(4, size=(20_000, 3)).astype(float)
    y = (X[:, 0] + X[:, 1] * random.random(len(X)) > 2).astype(int)
    forest = kind(1, random_state=0).train(X, y)
    assert_measured(forest[0], X, y, np.bincount(forest.estimators_samples_[0], minlength=len(y)))
