"""Partial dependence against predicting for every cell of the grid."""

import itertools

import numpy as np
import pytest
from sklearn import inspection

import fastml
from fastml._errors import DataError, ParameterError
from fastml.explain import partial_dependence
from tests.explain import cases
from tests.forest import tables


@pytest.mark.parametrize("feature", [(0,), (1, 0), (2, 4)])
@pytest.mark.parametrize("name", [name for name in cases.ALL if name != "messy"])
def test_equals_predicting_every_cell(name, feature):
    model, X, y = cases.trained(name)
    weights = np.arange(len(y)) % 3 if feature == (1, 0) else None
    result = partial_dependence(model, X, feature, grid_resolution=6, sample_weight=weights)
    matrix, expected = cases.dense(model, X), []
    for cell in itertools.product(*result.grid_values):
        matrix[:, feature] = cell
        expected.append(np.average(cases.response(model, matrix), axis=0, weights=weights))
    shape = (6,) * len(feature) + np.shape(expected)[1:]
    np.testing.assert_allclose(result.average, np.reshape(expected, shape), atol=1e-11)


@pytest.mark.parametrize("feature", [["city"], ["shop"], ["day"], ["is_new", "city"]])
def test_grids_are_in_the_users_own_values(feature):
    model, frame, _ = cases.trained("messy")
    frame = frame[:50]
    result = partial_dependence(model, frame, feature, grid_resolution=5)
    cells = list(itertools.product(*result.grid_values))[:12]
    expected = [
        model.predict(frame.assign(**dict(zip(feature, cell, strict=True)))).mean()
        for cell in cells
    ]
    np.testing.assert_allclose(result.average.ravel()[:12], expected)
    assert result.feature_names == feature


def test_custom_values_may_be_unsorted_or_missing():
    model, frame, _ = cases.trained("messy")
    values = {"size": [1.0, np.nan, -2.0], "city": ["Lima", None, "Atlantis"]}
    result = partial_dependence(model, frame, ("size", "city"), custom_values=values)
    for (i, size), (j, city) in itertools.product(*map(enumerate, values.values())):
        expected = model.predict(frame.assign(size=size, city=city)).mean()
        assert result.average[i, j] == pytest.approx(expected)


def test_agrees_with_scikit_learn_over_several_blocks():
    X, y = tables.regression(20_000, 30)
    model = fastml.RandomForestRegressor(12, random_state=0).train(X[:300], y[:300])
    options = {"custom_values": {1: [-1.0, 0.0, 2.0]}, "sample_weight": np.arange(20_000.0)}
    expected = inspection.partial_dependence(model, X, [1], method="brute", **options)
    np.testing.assert_allclose(
        partial_dependence(model, X, 1, **options).average, expected.average[0]
    )


def test_very_large_integers_stay_whole():
    X = 2**62 + np.arange(300)[:, None]
    model = fastml.DecisionTreeRegressor().train(X, np.arange(300.0))
    result = partial_dependence(model, X, 0, grid_resolution=7)
    np.testing.assert_allclose(result.average, result.grid_values[0] - 2**62)


def test_a_nearly_constant_column_is_spanned():
    X, y = tables.regression(4000)
    X[150:, 0] = 0
    model = fastml.DecisionTreeRegressor(max_depth=3).train(X, y)
    (grid,) = partial_dependence(model, X, 0).grid_values
    assert (grid[0], grid[-1], len(grid)) == (X[:, 0].min(), X[:, 0].max(), 100)


@pytest.mark.parametrize(
    ("feature", "options", "message"),
    [
        ("town", {}, "no column 'town'"),
        (5, {}, "from 0 to 4"),
        (("size", 2), {}, "two different"),
        ((0, 1, 2), {}, "two different"),
        ("size", {"percentiles": (0.9, 0.1)}, "lower and a higher"),
        ("size", {"custom_values": [1]}, "must be a dict"),
        ("size", {"custom_values": {"day": [1]}}, "not in feature"),
        ("size", {"custom_values": {"size": []}}, "list of values"),
        ((2, 1), {"custom_values": {2: np.arange(1e5)}}, "cells"),
    ],
)
def test_bad_arguments(feature, options, message):
    model, frame, _ = cases.trained("messy")
    with pytest.raises(ParameterError, match=message):
        partial_dependence(model, frame, feature, **options)


def test_an_empty_column_has_no_grid():
    model, frame, _ = cases.trained("messy")
    with pytest.raises(DataError, match="'size' has no finite value"):
        partial_dependence(model, frame.assign(size=np.nan), "size")
