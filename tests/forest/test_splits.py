"""The split search against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import tree as reference

from fastml import DecisionTreeClassifier, DecisionTreeRegressor
from tests.forest import oracles, tables

seeds = st.integers(0, 2**32)
sizes = st.sampled_from([2, 3, 5, 9, 24, 25, 64, 65, 150, 400])
criteria = st.sampled_from(["squared_error", "poisson", "gini", "entropy"])


def make_problem(random, n_rows, criterion, n_classes, is_weighted):
    """Return an estimator class, y, y as channels, and weights."""
    weights = random.lognormal(0, 2, n_rows) if is_weighted else np.ones(n_rows)
    if criterion in ("gini", "entropy"):
        y = random.integers(n_classes, size=n_rows)
        return DecisionTreeClassifier, y, oracles.indicators(y), weights
    y = random.normal(size=n_rows)
    if criterion == "poisson":
        y = random.poisson(1.0, n_rows) + (np.arange(n_rows) == 0)
    return DecisionTreeRegressor, y, y[:, None].astype(float), weights


def assert_best_stump(model, X, targets, weights, **options):
    expected = oracles.least_split_loss(X, targets, weights, model.criterion, **options)
    if expected is None or (targets == targets[0]).all():
        assert model.get_n_leaves() == 1
        return
    actual = oracles.split_loss(model.apply(X) == 1, targets, weights, model.criterion)
    whole = oracles.loss(targets, weights, model.criterion)
    is_float = model.split_search == "histogram"
    assert actual == pytest.approx(expected, abs=whole * (1e-4 if is_float else 1e-9))


@settings(max_examples=200)
@given(
    seeds, sizes, criteria, st.integers(2, 5), st.booleans(), st.booleans(), st.booleans(),
    st.sampled_from([1, 1, 3]), st.sampled_from([0, 1, 6]),
)  # fmt: skip
def test_exact_split_equals_brute_force(
    seed, n_rows, criterion, n_classes, is_weighted, has_gaps, is_sparse, leaf, decimals
):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, random.integers(1, 11 if n_rows < 100 else 4))).round(decimals)
    X[random.random(X.shape) < 0.6 * is_sparse] = 0
    X[random.random(X.shape) < 0.2 * has_gaps] = np.nan
    cls, y, targets, weights = make_problem(random, n_rows, criterion, n_classes, is_weighted)
    model = cls(criterion=criterion, max_depth=1, min_samples_leaf=leaf, random_state=seed)
    model.train(sparse.csr_array(X) if is_sparse else X, y, weights)
    assert_best_stump(model, X, targets, weights, min_samples_leaf=leaf)


@given(seeds, sizes, criteria, st.integers(2, 5), st.booleans(), st.booleans())
def test_histogram_is_exact_on_few_values(
    seed, n_rows, criterion, n_classes, is_weighted, has_gaps
):
    random = np.random.default_rng(seed)
    X = random.integers(12, size=(n_rows, 10)).astype(float)
    X[random.random(X.shape) < 0.2 * has_gaps] = np.nan
    cls, y, targets, weights = make_problem(random, n_rows, criterion, n_classes, is_weighted)
    model = cls(criterion=criterion, max_depth=1, split_search="histogram", random_state=seed)
    assert_best_stump(model.train(X, y, weights), X, targets, weights)


@given(seeds, sizes, criteria, st.integers(2, 6), st.booleans(), st.booleans())
def test_category_split_equals_brute_force(
    seed, n_rows, criterion, n_levels, is_weighted, has_gaps
):
    """With one column, the discount for chance cannot change which split is best."""
    random = np.random.default_rng(seed)
    X = random.integers(n_levels, size=(n_rows, 1)).astype(float)
    X[1:][random.random(n_rows - 1) < 0.2 * has_gaps] = np.nan
    cls, y, targets, weights = make_problem(random, n_rows, criterion, 2, is_weighted)
    if criterion == "poisson":  # its rule against empty sides can forbid the best ordered cut
        y, targets = y + 1, targets + 1
    model = cls(criterion=criterion, max_depth=1, categorical_features=[0], random_state=seed)
    assert_best_stump(model.train(X, y, weights), X, targets, weights, is_category=True)


@given(seeds, sizes)
def test_split_for_several_outputs_equals_brute_force(seed, n_rows):
    random = np.random.default_rng(seed)
    X, weights = random.normal(size=(n_rows, 2)), random.random(n_rows) + 0.1
    numbers, labels = random.normal(size=(n_rows, 3)), random.integers(3, size=(n_rows, 2))
    model = DecisionTreeRegressor(max_depth=1).train(X, numbers, weights)
    assert_best_stump(model, X, numbers, weights)
    targets = np.hstack([oracles.indicators(column) for column in labels.T])
    for criterion in ("gini", "entropy"):
        model = DecisionTreeClassifier(max_depth=1, criterion=criterion).train(X, labels, weights)
        assert_best_stump(model, X, targets, weights)


@given(seeds, st.sampled_from([50, 700, 3000]))
@settings(max_examples=15)
def test_whole_tree_equals_the_numpy_tree(seed, n_rows):
    X, y = tables.regression(n_rows, seed=seed)
    left, features, thresholds, values = oracles.grow_tree(X, y, min_samples_split=12)
    expected = values[oracles.walk(left, features, thresholds, X)]
    actual = DecisionTreeRegressor(min_samples_split=12).train(X, y).predict(X)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@given(
    seeds, st.sampled_from([70, 300, 2000]), st.sampled_from([0, 2, 4]), st.sampled_from([0, 1, 8])
)
@settings(max_examples=40)
def test_bounds_never_hide_the_best_cut(seed, n_rows, n_classes, weight_spread):
    """Against scikit-learn's exhaustive search, with outliers and uneven weights."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 9)).astype(np.float32)
    y = 0.1 * X[:, 0] + random.standard_t(2, n_rows)
    weights = random.lognormal(0, weight_spread / 2, n_rows)
    cls, targets, criterion = DecisionTreeRegressor, y[:, None], "squared_error"
    if n_classes:
        y = np.digitize(y, [2] if n_classes == 2 else [-1, 0, 2])
        cls, targets, criterion = DecisionTreeClassifier, oracles.indicators(y), "gini"
    ours, theirs = (
        oracles.split_loss(
            kind(max_depth=1).fit(X, y, weights).apply(X) == 1, targets, weights, criterion
        )
        for kind in (cls, getattr(reference, cls.__name__))
    )
    assert ours <= theirs * (1 + 1e-9)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_weights_equal_repeated_rows(n_classes):
    X, y = tables.classification(900, n_classes) if n_classes else tables.regression(900)
    cls = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    repeats = np.random.default_rng(0).integers(4, size=900)
    weighted = cls(random_state=0).train(X, y, repeats)
    repeated = cls(random_state=0).train(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-12)


@pytest.mark.parametrize("n_rows", [200, 5000, 150_000])
@pytest.mark.parametrize("share", [0.0003, 0.3337, 0.9991])
def test_histogram_cuts_a_step_in_the_right_place(n_rows, share):
    x = np.random.default_rng(0).permutation(n_rows).astype(float)
    y = x > share * (n_rows - 1)
    model = DecisionTreeClassifier(max_depth=1, split_search="histogram").train(x[:, None], y)
    assert model.tree_.threshold[0] == int(share * (n_rows - 1)) + 0.5


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 40},
        {"min_weight_fraction_leaf": 0.05},
        {"min_impurity_decrease": 0.004},
        {"max_leaf_nodes": 17},
        {"ccp_alpha": 0.004},
        {"max_depth": 4, "monotonic_cst": [1, -1, 0, 0, 0]},
    ],
    ids=str,
)
@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_parameters_mean_what_they_do_in_scikit_learn(parameters, criterion):
    X, y = tables.regression(600, noise=1.5)
    X, weights = X.astype(np.float32), np.random.default_rng(1).random(600) + 0.2
    name, method, y = "DecisionTreeRegressor", "predict", np.exp(y / 4)
    cls = DecisionTreeRegressor
    if criterion in ("gini", "entropy"):
        name, method, y, cls = (
            "DecisionTreeClassifier",
            "predict_proba",
            y > 1,
            DecisionTreeClassifier,
        )
    parameters = {"criterion": criterion, "random_state": 0, "min_samples_leaf": 4} | parameters
    ours = cls(**parameters).train(X, y, weights)
    theirs = getattr(reference, name)(**parameters).fit(X, y, weights)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_pruning_path_matches_scikit_learn(criterion):
    X, y = tables.regression(300)
    X, is_class = X.astype(np.float32), criterion in ("gini", "entropy")
    cls, y = (DecisionTreeClassifier, y > 0) if is_class else (DecisionTreeRegressor, np.exp(y / 3))
    parameters = {"criterion": criterion, "min_samples_leaf": 10}
    ours = cls(**parameters).cost_complexity_pruning_path(X, y)
    theirs = getattr(reference, cls.__name__)(**parameters).cost_complexity_pruning_path(X, y)
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, rtol=1e-5)
    np.testing.assert_allclose(ours["impurities"], theirs.impurities, rtol=1e-5)
    assert cls(**parameters, ccp_alpha=ours.ccp_alphas[-1]).train(X, y).get_n_leaves() == 1


def test_levels_are_grouped_for_many_classes():
    level = np.arange(600) % 12
    y = np.array([0, 1, 2, 3, 2, 0, 3, 1, 1, 3, 0, 2])[level]
    model = DecisionTreeClassifier(categorical_features=[0]).train(level[:, None], y)
    assert model.get_n_leaves() == 4
    assert model.score(level[:, None], y) == 1
