import datetime
import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.class_weight import compute_sample_weight

from fastml._data import class_weights, read_groups, read_labels, read_targets, read_weights
from fastml._errors import DataError, ParameterError

CONTAINERS = [list, tuple, np.array, pd.Series, pd.array, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container(container):
    assert_array_equal(read_targets(container([3, 1, 3]), 3), [3.0, 1.0, 3.0], strict=True)
    assert_array_equal(read_weights(container([3, 1, 3]), 3), [3.0, 1.0, 3.0], strict=True)
    for values in (["b", "a", "b"], [7, -7, 7], [True, False, True]):
        (classes,), codes = read_labels(container(values), 3)
        assert repr(classes.tolist()) == repr(values[1:])
        assert_array_equal(codes, np.array([[1], [0], [1]], np.int32), strict=True)
        codes, n_groups = read_groups(container(values), 3)
        assert (codes.tolist(), n_groups) == ([1, 0, 1], 2)


@given(
    arrays.arrays(
        arrays.boolean_dtypes()
        | arrays.integer_dtypes()
        | arrays.unsigned_integer_dtypes()
        | arrays.unicode_string_dtypes(),
        arrays.array_shapes(max_dims=1, max_side=30),
    )
)
def test_labels_equal_a_sort(y):
    (classes,), codes = read_labels(y, len(y))
    native = y.astype(y.dtype.newbyteorder("="))
    assert_array_equal(classes, np.unique(native), strict=True)
    assert_array_equal(classes[codes[:, 0]], native)


def test_several_outputs():
    classes, codes = read_labels(pd.DataFrame({"a": ["y", "x"], "b": [1, 2]}), 2)
    assert [labels.tolist() for labels in classes] == [["x", "y"], [1, 2]]
    assert codes.tolist() == [[1, 0], [0, 1]]
    for y in ([[1, 2], [3, 4]], pl.DataFrame({"a": [1, 3], "b": [2.0, 4.0]})):
        assert read_targets(y, 2).tolist() == [[1, 2], [3, 4]]
        with pytest.raises(DataError, match="1d array"):
            read_targets(y, 2, multi_output=False)


def test_a_declared_class_without_rows_is_left_out():
    (classes,), codes = read_labels(pd.Categorical([2.5, 0.5], [9.5, 2.5, 0.5]), 2)
    assert (classes.tolist(), codes.tolist()) == ([0.5, 2.5], [[1], [0]])


def test_labels_keep_their_objects():
    colour = enum.Enum("Colour", "RED BLUE")
    for y in ([colour.RED, colour.BLUE], list(pd.cut([9, 1], 2)), pd.Series([(2, 1), (1, 2)])):
        (classes,), codes = read_labels(y, 2)
        assert classes[codes[:, 0]].tolist() == list(y)


@pytest.mark.parametrize(
    ("read", "values", "message"),
    [
        (read_targets, None, "y is None"),
        (read_targets, 3.0, "one value for each row"),
        (read_targets, [1, 2, 3], "X has 2 rows, but y has 3"),
        (read_targets, [], "X has 2 rows, but y has 0"),
        (read_targets, np.zeros((2, 0)), "shape"),
        (read_targets, [1, None], "y contains NaN .* row 1"),
        (read_targets, np.ma.array([1, 2], mask=[1, 0]), "y contains NaN .* row 0"),
        (read_targets, np.array([[1, 2], [np.inf, 3]]), "infinity, first in row 1"),
        (read_targets, ["1", "cheap"], "must hold numbers, but holds 'cheap'"),
        (read_targets, np.zeros(2, "M8[s]"), "date-times"),
        (read_labels, ["a", None], "y contains NaN .* row 1"),
        (read_labels, pd.array([None, 1]), "y contains NaN .* row 0"),
        (read_labels, [1, 0.5], "continuous"),
        (read_labels, [1, np.inf], "infinity"),
        (read_labels, [1, "1"], "mixes text"),
        (read_groups, [1, np.nan], "groups contains NaN"),
        (read_groups, [[1, 2], [3, 4]], "one column"),
        (read_weights, [1, -1], "negative, but is -1.0 in row 1"),
        (read_weights, [0, 0], "zero"),
        (read_weights, [1, np.nan], "sample_weight contains NaN"),
        (read_weights, [[1, 2], [3, 4]], "1-D"),
    ],
)
def test_bad_values_name_their_cause(read, values, message):
    with pytest.raises(DataError, match=message):
        read(values, 2)


@pytest.mark.parametrize(
    ("rule", "n_outputs"),
    [("balanced", 1), ("balanced", 2), ({0: 3}, 1), ([{0: 3}, {0: 1, 1: 0, 2: 5, 9: 1}], 2)],
)
def test_class_weights_match_scikit_learn(rule, n_outputs):
    y = np.random.default_rng(0).integers(0, 3, (50, n_outputs))
    assert_allclose(class_weights(rule, *read_labels(y, 50), None), compute_sample_weight(rule, y))


def test_balancing_counts_sample_weights_and_skips_weightless_classes():
    weights = np.array([1.0, 3.0, 8.0, 0.0])
    labels = read_labels(["a", "a", "b", "c"], 4)
    assert class_weights("balanced", *labels, weights).tolist() == [1.5, 4.5, 6, 0]
    assert_allclose(class_weights("balanced", *labels, weights * 2e307), [3e307, 9e307, 12e307, 0])
    assert class_weights(None, *labels, weights).tolist() == [1, 3, 8, 0]


def test_class_weights_of_dates():
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)]
    assert class_weights({days[1]: 3}, *read_labels(days, 2), None).tolist() == [1, 3]


@pytest.mark.parametrize("rule", ["even", 2, {"A": 2}, {"a": -1}, {"a": "2"}, [{}, {}]])
def test_bad_class_weight(rule):
    with pytest.raises(ParameterError, match="class_weight"):
        class_weights(rule, *read_labels(["a", "b"], 2), None)


def test_a_target_in_text_is_read_as_a_feature_is():
    assert read_targets(["1,234.5", " 2e3", "$7"], 3).tolist() == [1234.5, 2000, 7]
    with pytest.raises(DataError, match="'1,234', which could be"):
        read_targets(["1,234", "7"], 2)
