import datetime
import decimal
import enum

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from fastml._data import learn_schema
from fastml._errors import DataError, ParameterError

NAN = np.nan


def kinds(schema):
    return [column.kind for column in schema.columns]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arrays_are_not_copied(dtype, tmp_path):
    array = np.arange(24, dtype=dtype).reshape(6, 4)
    np.save(tmp_path / "X.npy", array)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for X in (array, array.T, array[::-2, 1:], mapped, np.ma.array(array)):
        schema, matrix = learn_schema(X, exact_integers=True)
        for result in (matrix, schema.read(X, "M")):
            assert type(result) is np.ndarray and np.shares_memory(result, X)
    assert not schema.named and schema.names == ["x0", "x1", "x2", "x3"]


@given(
    arrays.arrays(
        arrays.boolean_dtypes()
        | arrays.integer_dtypes()
        | arrays.unsigned_integer_dtypes()
        | arrays.floating_dtypes(),
        arrays.array_shapes(min_dims=2, max_dims=2),
    )
)
def test_any_real_dtype_keeps_its_values(array):
    unaligned = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    for X in (array, unaligned, array.astype(object), array.tolist(), dict(enumerate(array.T))):
        schema, matrix = learn_schema(X)
        for result in (matrix, schema.read(X, "M")):
            assert result.dtype in (np.float32, np.float64) and result.flags.aligned
            assert_array_equal(result, array.astype(np.float64))


def test_float32_is_used_only_when_exact():
    assert learn_schema([[2**24]])[1].dtype == np.float32
    assert learn_schema([[2**24 + 1]])[1].dtype == np.float64
    assert learn_schema({"a": [1], "b": ["x"]})[1].dtype == np.float32
    assert learn_schema({"a": [0.1], "b": ["x"]})[1].dtype == np.float64


@pytest.mark.parametrize("dtype", ["f8", ">i4", "U1", "O", "M8[s]"])
def test_masked_cells_are_missing(dtype):
    X = np.ma.array(np.array([[1, 2], [3, 4]]).astype(dtype), mask=[[0, 1], [0, 0]])
    assert_array_equal(learn_schema(X)[1], [[1, NAN], [3, 4]])


def test_rows_keep_the_type_of_each_column():
    day = datetime.date(1970, 1, 2)
    rows = [[1.5, None, True, day, decimal.Decimal("0.1")], [2, "b", NAN, None, None]]
    for X in (rows, rows[::-1], [dict(zip("abcde", row, strict=True)) for row in rows]):
        schema, _ = learn_schema(X)
        assert kinds(schema) == ["number", "category", "boolean", "datetime", "number"]
        assert_array_equal(schema.read(rows, "M"), [[1.5, NAN, 1, 86400, 0.1], [2, 0, *[NAN] * 3]])


@pytest.mark.parametrize("dtype", ["U", "S", "T"])
def test_numbers_in_a_string_array_are_numbers_but_codes_are_not(dtype):
    X = np.array([["1.5", "b", "01"], ["", "a", "2"], ["10", "b", "2"]], dtype)
    schema, matrix = learn_schema(X)
    assert kinds(schema) == ["number", "category", "category"]
    assert_array_equal(matrix, [[1.5, 1, 0], [NAN, 0, 1], [10, 1, 1]])
    assert_array_equal(schema.read(X, "M"), matrix)


def test_structured_arrays_and_single_rows_have_names():
    schema, _ = learn_schema(np.array([(1.0, "a"), (2.0, "b")], [("x", "f8"), ("c", "U1")]))
    assert_array_equal(schema.read({"c": "b", "x": np.float64(3)}, "M"), [[3, 1]])


def test_other_objects_are_categories_by_their_text():
    colour = enum.Enum("Colour", "RED BLUE")
    schema, matrix = learn_schema({"c": [colour.RED, None, colour.BLUE], "t": ["a\0", "a", ""]})
    assert schema.columns[0].levels.tolist() == ["Colour.BLUE", "Colour.RED"]
    assert_array_equal(matrix, [[1, 2], [NAN, 1], [0, 0]])


def test_text_among_numbers_is_an_error_unless_declared():
    X = {"km": [10, "12 km", 3.0]}
    with pytest.raises(DataError, match=r"column 'km' mixes text such as '12 km'"):
        learn_schema(X)
    schema, _ = learn_schema(X, ["km"])
    assert schema.columns[0].levels.tolist() == ["10", "12 km", "3"]
    assert_array_equal(schema.read({"km": [3, 10]}, "M"), [[2], [0]])


@given(
    st.sampled_from([-(2**63), 2**53, 2**60, 2**63 - 50, 2**64 - 101]),
    st.lists(st.integers(0, 100), min_size=1),
)
def test_large_integers_stay_distinct(base, offsets):
    values = [base + offset for offset in offsets]
    for X in ({"id": values}, [[value, 0.5] for value in values], {"id": [*values, None]}):
        schema, matrix = learn_schema(X, exact_integers=True)
        origin = schema.columns[0].origin
        assert [int(value) + origin for value in matrix[: len(values), 0]] == values
        assert_array_equal(schema.read(X, "M"), matrix)
    assert learn_schema({"id": values})[0].columns[0].origin == 0


def test_an_origin_serves_the_crowd_and_never_overflows():
    schema, matrix = learn_schema({"id": [0, 2**62, 2**62 + 1, 2**62 + 2]}, exact_integers=True)
    assert (np.diff(matrix[:, 0]) > 0).all()
    assert schema.read(np.array([[-(2**63)]]), "M") == -(2.0**63) - 2.0**62
    assert schema.read(np.array([[2.0**62]]), "M") == matrix[1]
    small = learn_schema({"id": [0, 1, 2**62]}, exact_integers=True)[1]
    assert (np.diff(small[:, 0]) > 0).all()


def test_times_have_the_same_bits_in_any_unit():
    times = np.array(["2024-05-06T07:08:09.123", "NaT", "1931-01-01T00:00:00.001"], "M8[ms]")
    schema, matrix = learn_schema({"t": times}, exact_integers=True)
    assert_array_equal(matrix[:, 0], [1714979289.123, NAN, -1230767999.999])
    for same in (times.astype("M8[ns]"), times.astype(">M8[us]"), times.tolist(), list(times)):
        assert_array_equal(schema.read({"t": same}, "M"), matrix)


def test_extreme_objects_do_not_wrap_around():
    X = {"a": [np.int64(-1), np.uint64(2**63)], "b": [datetime.timedelta(999_999_999), None]}
    assert_array_equal(learn_schema(X)[1], [[-1, 999_999_999 * 86400], [2.0**63, NAN]])


def test_nanoseconds_stay_distinct():
    times = np.datetime64("2024-01-01", "ns") + np.arange(3)
    schema, matrix = learn_schema({"t": times}, exact_integers=True)
    assert schema.columns[0].origin == 1704067200
    assert_array_equal(matrix[:, 0], [0, 1e-9, 2e-9])


@pytest.mark.parametrize("features", [[1], [-1], ["b"], "b", [False, True], np.array([1])])
def test_categorical_features(features):
    schema, matrix = learn_schema({"a": [5, 6, 7], "b": [30.0, NAN, 10.0]}, features)
    assert schema.level_counts.tolist() == [0, 2]
    assert repr(schema.columns[1].levels.tolist()) == "[10, 30]"
    assert_array_equal(matrix, [[5, 1], [6, NAN], [7, 0]])


@pytest.mark.parametrize("features", [[2], ["c"], [True], [0.0], 1, [[0]]])
def test_bad_categorical_features(features):
    with pytest.raises(ParameterError, match="categorical_features"):
        learn_schema({"a": [1], "b": [2]}, features)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (None, "not NoneType"),
        ("cars.csv", "not str"),
        ((row for row in [[1]]), "not generator"),
        ([], "empty"),
        ({}, "empty"),
        ({"a": []}, "empty"),
        ([1, 2], "Reshape your data"),
        (np.zeros((2, 2, 2)), "rows and columns"),
        ([[1, 2], [3]], "differ in length"),
        ([["a", 2], [3]], "differ in length"),
        ({"a": [1, 2], "b": [3]}, "'a' has 2 values and 'b' has 1"),
        ({"a": np.zeros((2, 2))}, "column 'a' must be one column"),
        ({"a": [[1], [2]]}, "column 'a' holds a value that cannot be used"),
        ({"a": [np.zeros(2), np.zeros(2)]}, "cannot be used"),
        ({"a": [1j]}, "Complex"),
        ({"a": [10**400]}, "too large"),
        ({"a": [1, datetime.date(2024, 1, 1)]}, "mixes"),
        ({"a": np.ones(1, "m8[M]")}, "months"),
        ({"a": [datetime.date.min, np.datetime64(1, "ns")]}, "too far apart"),
        ({1: [1], "1": [2]}, "duplicate column names: '1'"),
    ],
)
def test_bad_input_names_its_cause(X, message):
    with pytest.raises(DataError, match=message):
        learn_schema(X)
