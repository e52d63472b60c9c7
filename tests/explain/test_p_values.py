"""The p-values of permutation importance, on data whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control

import fastml
from fastml.explain import oob_permutation_importance
from tests.forest import tables


def explained(X, y, seed=0, n_trees=40, groups=None, n_jobs=1, **options):
    kind = fastml.RandomForestClassifier if y.dtype == bool else fastml.RandomForestRegressor
    forest = kind(n_trees, random_state=seed, n_jobs=n_jobs).train(X, y, groups=groups)
    return oob_permutation_importance(forest, X, y, random_state=seed, **options)


@pytest.mark.parametrize(("n_rows", "repeats"), [(20, 1), (400, 1), (30, 8)])
def test_correlated_noise_seldom_raises_an_alarm(n_rows, repeats):
    found, groups = [], np.arange(n_rows).repeat(repeats)
    for seed in range(15):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n_rows, 1)) + 0.3 * random.normal(size=(n_rows, 12))
        y = random.normal(size=n_rows)
        found.append(explained(X[groups], (y > 1 if seed % 2 else y)[groups], seed, 30, groups))
    assert np.mean([result.p_values < 0.05 for result in found]) <= 0.05
    assert sum(result.adjusted_p_values.min() < 0.05 for result in found) <= 1


def test_a_few_genes_are_found_among_many_and_none_with_shuffled_labels():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 500)), np.arange(100) % 2 == 0
    X[:, :4] += 2 * y[:, None]
    result = explained(X, y, n_trees=400)
    assert_array_equal(np.flatnonzero(result.adjusted_p_values < 0.05), range(4))
    assert_allclose(result.adjusted_p_values, false_discovery_control(result.p_values))
    assert explained(X, random.permutation(y), n_trees=400).adjusted_p_values.min() > 0.05


def test_threads_and_units_change_nothing_and_an_unused_column_has_no_evidence():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(3000, 2)), np.ones(3000)]
    y = X[:, 0] + random.normal(size=3000)
    found = explained(X, y, n_trees=8).p_values
    assert found[0] < 1e-10 and found[2] == 1
    assert_array_equal(explained(X, y * 2.0**300, n_trees=8, n_jobs=2).p_values, found)
    assert explained(X, y, n_trees=2, measure="error").p_values is None


def test_the_column_that_shortens_survival_is_found():
    X, y = tables.survival(4000)
    forest = fastml.RandomSurvivalForest(60, min_samples_leaf=30, random_state=0).train(X, y)
    result = oob_permutation_importance(forest, X, y, random_state=0)
    assert result.importances_mean[0] > 20 * np.abs(result.importances_mean[1:]).max()
    assert_array_equal(result.adjusted_p_values < 0.01, [1, 0, 0, 0, 0])
    with pytest.raises(ValueError, match="does not apply to censored"):
        oob_permutation_importance(forest, X, y, measure="error")
