"""Random draws, encoding and walking against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats

from fastml import DecisionTreeRegressor, RandomForestRegressor
from fastml._dispatch import core
from fastml._engine.trees.encoding import encode
from tests.forest import oracles, tables


def test_generator_gives_the_known_splitmix64_stream():
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert core.random_integers(0, 3).tolist() == expected


@pytest.mark.parametrize("n_rows", [7, 1000])
def test_bootstrap_draws_are_uniform_and_independent(n_rows):
    strata = np.array([[n_rows, n_rows]])
    seeds = core.random_integers(1, 2000).tolist()
    counts = np.array([core.RowSampler(n_rows, None, strata).unit_counts(seed) for seed in seeds])
    assert (counts.sum(axis=1) == n_rows).all()
    assert 0.001 < stats.chisquare(counts.sum(axis=0)).pvalue < 0.999
    shares = np.bincount(counts.ravel())[:4] / counts.size
    np.testing.assert_allclose(shares, stats.binom.pmf(range(4), n_rows, 1 / n_rows), atol=0.01)


def test_features_are_drawn_uniformly_without_replacement():
    drawn = np.array(
        [core.tree_features(int(seed), 10, 3) for seed in core.random_integers(2, 3000)]
    )
    assert (np.diff(drawn) > 0).all()
    assert stats.chisquare(np.bincount(drawn.ravel())).pvalue > 0.001


def assert_ranks(X):
    ranks = encode(X, np.zeros(X.shape[1], np.int32), 2).ranks
    np.testing.assert_array_equal(ranks, np.column_stack([oracles.ranks(x) for x in X.T]))


@given(arrays(st.sampled_from(["f4", "f8"]), st.tuples(st.integers(1, 80), st.integers(1, 3))))
def test_ranks_of_any_floats(X):
    assert_ranks(X)


def test_ranks_of_a_wide_table_whose_blocks_need_different_types():
    X = np.random.default_rng(0).normal(size=(1000, 600))
    X[:, :200], X[:, 400:] = X[:, :200].round(), X[:, 400:] > 0
    assert_ranks(X)


@pytest.mark.parametrize("n_rows", [300, 1025, 70_000])
def test_ranks_of_long_columns(n_rows):
    random = np.random.default_rng(0)
    normal = random.normal(size=n_rows)
    columns = [normal, normal.round(2), 1 + normal * 1e-13, np.exp(50 * normal), normal > 0]
    columns += [np.where(normal > 1, np.nan, normal), 1.7e9 + random.permutation(n_rows)]
    assert_ranks(np.column_stack(columns))


def test_fingerprint_depends_on_the_values_alone():
    X = np.random.default_rng(0).integers(3, size=(50, 4)).astype(float)

    def fingerprint(matrix):
        return encode(matrix, np.zeros(4, np.int32), 1).fingerprint

    assert (
        fingerprint(X) == fingerprint(X.astype("f4", order="F")) == fingerprint(sparse.csr_array(X))
    )
    assert (
        len({fingerprint(X), fingerprint(X[::-1]), fingerprint(X[:, ::-1]), fingerprint(-X)}) == 4
    )


@given(st.integers(0, 1000), st.sampled_from([1, 3, 511, 513, 2000]), st.booleans())
def test_walk_equals_numpy(seed, n_rows, has_gaps):
    X, y = tables.regression(300, seed=seed)
    random = np.random.default_rng(seed)
    new = random.normal(size=(n_rows, 5))
    for table in (X, new):
        table[random.random(table.shape) < 0.1 * has_gaps] = np.nan
    forest = RandomForestRegressor(3, random_state=seed).train(X, y)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    leaves = [
        oracles.walk(t.children_left, t.feature, t.threshold, new, t.missing_go_to_left)
        for t in trees
    ]
    np.testing.assert_array_equal(forest.apply(new).T, leaves)
    values = [tree.value[leaf, 0, 0] for tree, leaf in zip(trees, leaves, strict=True)]
    np.testing.assert_array_equal(forest.predict(new), sum(values) / 3)


def test_a_row_on_the_threshold_goes_left():
    model = DecisionTreeRegressor().train([[1.0], [2.0]], [0, 1])
    assert model.predict([[1.5], [np.nextafter(1.5, 2)]]).tolist() == [0, 1]
