"""Merging repeated rows changes what training costs, and not what a tree knows of its rows."""

import itertools

import numpy as np
import pandas as pd
import pytest

from fastml import RandomForestClassifier, RandomForestRegressor
from fastml._engine.trees import growing
from fastml._engine.trees.repeats import find_repeats


def survey(seed, n_classes, offset=0.0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {name: random.integers(size, size=3000) for name, size in [("a", 6), ("b", 3)]}
    )
    y = X["a"] % 3 + X["b"] * (X["a"] > 2) + random.normal(size=len(X))
    X["gappy"] = np.where(random.random(len(X)) < 0.2, np.nan, random.integers(2, size=len(X)))
    X["city"] = random.choice(["Lima", "Oslo", "Pune", "Rome"], len(X))
    y = (y + (X["city"] == "Oslo")).to_numpy()
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]), y)
    return X, y + offset if offset else y, random.uniform(0.5, 1.5, len(X))


def forest(n_classes, **parameters):
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    return kind(3, random_state=0, **parameters)


@pytest.mark.parametrize("has_labels", [False, True])
def test_rows_are_merged_only_with_their_equals(has_labels):
    random = np.random.default_rng(0)
    ranks = random.integers(1, 3, (20_000, 11)).astype(np.uint16) * 256
    labels = random.integers(3, size=(len(ranks), 1)).astype(float) if has_labels else None
    order = random.permutation(len(ranks)).astype(np.int32)
    repeats = find_repeats(ranks, labels, order)
    table = np.hstack([ranks, labels]) if has_labels else ranks
    assert np.array_equal(table[repeats.first_rows][repeats.distinct_rows], table)
    firsts = np.sort(np.unique(table[order], axis=0, return_index=True)[1])
    assert np.array_equal(repeats.first_rows, order[firsts])


def test_a_table_with_few_repeats_is_left_alone():
    ranks = np.random.default_rng(0).integers(200, size=(20_000, 2)).astype(np.uint8)
    assert find_repeats(ranks, None, None) is None


@pytest.mark.parametrize(
    ("n_classes", "leaf", "is_weighted"), list(itertools.product([0, 2, 4], [1, 40], [False, True]))
)
def test_leaves_hold_the_figures_of_their_rows(n_classes, leaf, is_weighted):
    X, y, weights = survey(leaf, n_classes, offset=0 if n_classes else 1e6)
    parameters = {"bootstrap": False} if is_weighted else {}
    model = forest(n_classes, min_samples_leaf=leaf, min_samples_split=25, **parameters)
    model.train(X, y, weights if is_weighted else None)
    truth = np.eye(n_classes)[y] if n_classes else y[:, None]
    for leaves, drawn, tree in zip(
        model.apply(X).T, model.estimators_samples_, model.ensemble.trees, strict=True
    ):
        drawn = weights if is_weighted else np.bincount(drawn, minlength=len(y))
        sizes, values, impurities = tree.n_node_samples, tree.value[:, 0], tree.impurity
        assert sizes[tree.is_leaf].min() >= leaf and sizes[~tree.is_leaf].min() >= 25
        for node in np.flatnonzero(tree.is_leaf):
            rows = (leaves == node) & (drawn > 0)
            mean = np.average(truth[rows], 0, drawn[rows])
            variance = np.average((truth[rows] - mean) ** 2, 0, drawn[rows]).sum()
            assert sizes[node] == rows.sum()
            assert values[node] == pytest.approx(mean, rel=1e-13, abs=1e-13)
            assert impurities[node] == pytest.approx(variance, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize(
    ("n_classes", "leaf", "is_weighted"), list(itertools.product([0, 2, 4], [1, 90], [False, True]))
)
def test_merged_rows_give_the_same_splits(monkeypatch, n_classes, leaf, is_weighted):
    X, y, weights = survey(7, n_classes)
    found = []

    def train():
        model = forest(n_classes, max_features=None, max_depth=4, min_samples_leaf=leaf)
        model.train(X, y, weights if is_weighted else None)
        return (model.predict_proba if n_classes else model.predict)(X), model.feature_importances_

    monkeypatch.setattr(growing, "find_repeats", lambda *a: found.append(find_repeats(*a)))
    apart = train()
    monkeypatch.undo()
    assert found[0] is not None
    for merged, expected in zip(train(), apart, strict=True):
        np.testing.assert_allclose(merged, expected, rtol=1e-5, atol=1e-9)
