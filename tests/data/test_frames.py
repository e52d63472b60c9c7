import datetime
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastml._data import learn_schema
from fastml._errors import DataError

NAN = np.nan
TOKYO = ZoneInfo("Asia/Tokyo")
NOON = datetime.datetime(1970, 1, 1, 12)

# The kind, the values, their numbers, and the types that each library may hold them in.
COLUMNS = [
    (
        "category",
        ["b", None, "a", "b"],
        [1, NAN, 0, 1],
        [object, "str", "string[python]", "string[pyarrow]", pd.CategoricalDtype(["z", "a", "b"])],
        [pl.String, pl.Categorical, pl.Enum(["z", "a", "b"]), pl.Binary],
        [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.uint8(), pa.string())],
    ),
    (
        "number",
        [3, None, 100],
        [3, NAN, 100],
        [object, "float32", "Int8", "UInt64", "Float64", "Sparse[float]"],
        [pl.Int8, pl.UInt64, pl.Int128, pl.Float32],
        [pa.int8(), pa.uint64(), pa.float16(), pa.float64()],
    ),
    (
        "number",
        [Decimal("0.1"), None, Decimal("-1234567.891")],
        [0.1, NAN, -1234567.891],
        [object],
        [pl.Decimal(20, 3)],
        [pa.decimal128(20, 3), pa.decimal256(50, 3)],
    ),
    ("boolean", [True, None, False], [1, NAN, 0], [object, "boolean"], [pl.Boolean], [pa.bool_()]),
    (
        "datetime",
        [NOON, None],
        [43200, NAN],
        [object, "M8[s]", "M8[ns]", "period[h]"],
        [pl.Datetime("ms"), pl.Datetime("ns")],
        [pa.timestamp("s"), pa.timestamp("ns")],
    ),
    (
        "datetime",
        [NOON.replace(tzinfo=TOKYO), None],
        [10800, NAN],
        [object, "datetime64[us, Asia/Tokyo]", "datetime64[ns, UTC]"],
        [pl.Datetime("us", "Asia/Tokyo")],
        [pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("s", "-03:00")],
    ),
    (
        "datetime",
        [datetime.date(1969, 12, 31), None],
        [-86400, NAN],
        [object],
        [pl.Date],
        [pa.date32(), pa.date64()],
    ),
    (
        "duration",
        [datetime.timedelta(seconds=1.5), None],
        [1.5, NAN],
        [object, "m8[ms]"],
        [pl.Duration("us")],
        [pa.duration("ns")],
    ),
    ("duration", [NOON.time(), None], [43200, NAN], [object], [pl.Time], [pa.time64("us")]),
]


def frames(values, pandas_types, polars_types, arrow_types):
    for dtype in pandas_types:
        yield pd.DataFrame({"c": pd.Series(values, dtype=dtype)})
    for dtype in polars_types:
        yield pl.DataFrame({"c": pl.Series(values, dtype=dtype, strict=False)})
    for dtype in arrow_types:
        yield pa.record_batch({"c": pa.array(values, dtype)})
        chunks = pa.chunked_array([pa.array(part, dtype) for part in (values[:1], [], values[1:])])
        yield pa.table({"c": chunks})
        yield pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(chunks)})


@pytest.mark.parametrize("with_gap", [True, False])
@pytest.mark.parametrize("case", COLUMNS, ids=lambda case: repr(case[1][0]))
def test_every_library_gives_the_same_column(case, with_gap):
    kind, values, expected, *types = case
    if not with_gap:
        values, expected = values[:1] + values[2:], expected[:1] + expected[2:]
    reference, _ = learn_schema({"c": values})
    assert reference.columns[0].kind == kind
    for frame in frames(values, *types):
        schema, matrix = learn_schema(frame)
        assert schema == reference, frame
        assert_array_equal(matrix[:, 0], expected)
        assert_array_equal(reference.read(frame, "M")[:, 0], expected)
        assert_array_equal(reference.read({"c": frame["c"]}, "M")[:, 0], expected)


@pytest.mark.parametrize("case", COLUMNS, ids=lambda case: repr(case[1][0]))
def test_a_column_without_values_has_no_type(case):
    _, values, _, *types = case
    schemas = [learn_schema({"c": other[1]})[0] for other in COLUMNS]
    for frame in [*frames([None, None], *types), *frames([None, None], [], [pl.Null], [pa.null()])]:
        for schema in schemas:
            assert np.isnan(schema.read(frame, "M")).all()
        blank, matrix = learn_schema(frame)
        assert blank.columns[0].blank and np.isnan(matrix).all()
        assert blank.read({"c": values}, "M").shape == (len(values), 1)


def test_a_float_frame_is_not_copied():
    frame = pd.DataFrame(np.ones((5, 3)), columns=list("abc"))
    schema, matrix = learn_schema(frame)
    assert np.shares_memory(matrix, frame["a"].to_numpy())
    assert np.shares_memory(schema.read(frame, "M"), matrix)


def test_categories_of_numbers_and_intervals():
    frame = pd.DataFrame({"n": pd.Categorical([5, 3], [9, 5, 3]), "i": pd.cut([1, 9], [0, 5, 10])})
    schema, matrix = learn_schema(frame)
    assert [column.levels.tolist() for column in schema.columns] == [[5, 3], ["(0, 5]", "(5, 10]"]]
    assert_array_equal(matrix, [[0, 0], [1, 1]])
    assert_array_equal(learn_schema({"n": [0.5]})[0].read(frame, "M"), [[5], [3]])


def test_arrow_chunks_with_their_own_dictionaries():
    words = [f"{number:03}" for number in range(200)]
    dtype = pa.dictionary(pa.int8(), pa.string())
    chunks = pa.chunked_array([pa.array(words[100:], dtype), pa.array(words[:100], dtype)])
    assert_array_equal(learn_schema(pa.table({"c": chunks}))[1][:, 0], np.roll(range(200), 100))


def test_unusable_frames():
    with pytest.raises(DataError, match="collect"):
        learn_schema(pl.LazyFrame({"a": [1]}))
    with pytest.raises(DataError, match="column 'a' holds a value that cannot be used"):
        learn_schema(pl.DataFrame({"a": [[1], [2]]}))
    for X in (pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], ["a", "a"])):
        with pytest.raises(DataError, match="duplicate"):
            learn_schema(X)
    for X in (pd.Series([1.0]), pl.Series([1.0]), pa.array([1.0])):
        with pytest.raises(DataError, match="Reshape"):
            learn_schema(X)
    for X in (pd.DataFrame(), pd.DataFrame({"a": []}), pl.DataFrame({"a": []})):
        with pytest.raises(DataError, match="empty"):
            learn_schema(X)


def long_frame(n_rows):
    random = np.random.default_rng(0)
    words = pd.Series(random.choice(["a", "b", None], n_rows), dtype="str")
    numbers = pd.Series(random.choice([1, 2, None], n_rows), dtype="Int64")
    dates = pd.Series(random.choice([NOON.date(), None], n_rows))
    return pd.DataFrame({"w": words, "o": words.astype(object), "n": numbers, "d": dates})


def test_threads_give_the_same_matrix():
    frame = long_frame(50_000)
    schema, matrix = learn_schema(frame, n_jobs=2)
    assert matrix.flags.f_contiguous and schema == learn_schema(frame)[0]
    assert_array_equal(matrix, learn_schema(frame)[1])
    assert_array_equal(schema.read(frame, "M", n_jobs=2), matrix)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, pd.DataFrame.to_numpy])
def test_no_python_runs_per_row(convert):
    frame, calls = convert(long_frame(20_000)), []
    learn_schema(frame)
    sys.setprofile(lambda frame, event, argument: event == "call" and calls.append(event))
    try:
        learn_schema(frame)[0].read(frame, "M")
    finally:
        sys.setprofile(None)
    assert len(calls) < 5000


def test_a_pandas_frame_is_read_without_its_private_arrays(monkeypatch):
    frame = long_frame(50)
    schema, matrix = learn_schema(frame)
    monkeypatch.setattr("fastml._data.table._blocks_of", lambda frame: frame.no_such_attribute)
    assert_array_equal(schema.read(frame, "M"), matrix)
