"""Categoricals whose type lists their levels, and perhaps ranks them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastml
from fastml._data import Schema, learn_schema
from fastml._errors import DataError, ModelFileError

SIZES = ["XS", "S", "M", "L", "XL", "XXL"]
DOSES = ["placebo", "low", "high"]


def arrow(codes, levels, ordered=True):
    column = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), levels, ordered=ordered)
    return pa.table({"c": pa.chunked_array([column[:1], column[1:]])})


def pandas(codes, levels, ordered=True):
    return pd.DataFrame({"c": pd.Categorical.from_codes(codes, levels, ordered)})


def polars(codes, levels):
    return pl.DataFrame({"c": pl.Series([levels[code] for code in codes], dtype=pl.Enum(levels))})


def arrow_in_pandas(codes, levels):
    return arrow(codes, levels).to_pandas(types_mapper=pd.ArrowDtype)


def unordered(codes, levels):
    return pandas(codes, levels, ordered=False)


def for_trees(X):
    return learn_schema(X, exact_integers=True)[0]


@pytest.mark.parametrize(
    ("make", "levels"),
    [
        *((make, SIZES) for make in (pandas, polars, arrow, arrow_in_pandas)),
        *((make, [30, 10, 60, 20, 5.5, 40]) for make in (pandas, arrow)),
        (pandas, pd.cut([1], [-20, -5, 0, 5, 10, 100, 1000]).categories),
        (pandas, pd.to_datetime([f"202{year}-01-01" for year in (3, 1, 6, 2, 0, 4)])),
    ],
)
def test_trees_split_ordered_levels_in_their_order(make, levels, tmp_path):
    codes = np.random.default_rng(0).choice([0, 1, 2, 3, 5], 300)
    model = fastml.RandomForestRegressor(10, random_state=0).train(make(codes, levels), 10 * codes)
    (column,) = model.schema_.columns
    assert (column.kind, column.ordered, len(column.levels)) == ("category", True, 6)
    assert model.schema_.level_counts.tolist() == [0]
    model.save(tmp_path / "model")
    for copy in (model, fastml.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for X in (make(range(6), levels), {"c": list(levels)}):
            predicted = copy.predict(X)
            assert_allclose(predicted[[0, 1, 2, 3, 5]], [0, 10, 20, 30, 50], atol=1e-9)
            assert 30 <= predicted[4] <= 50


def test_a_value_that_is_no_ordered_level_is_missing():
    schema = for_trees(pandas([0, 5], SIZES))
    assert_array_equal(schema.read({"c": ["M", "huge", None]}, "M")[:, 0], [2, np.nan, np.nan])
    assert_array_equal(schema.read({"c": "XL"}, "M"), [[4]])
    assert schema.extended({"c": ["huge"]}, "M")[0] is schema


def test_trees_read_an_unordered_categorical_as_its_text():
    assert for_trees(unordered([0, 2, 1], SIZES)) == for_trees({"c": ["XS", "M", "S"]})


@pytest.mark.parametrize("make", [pandas, unordered, polars, arrow])
def test_the_reference_is_the_first_declared_level_that_has_rows(make, tmp_path):
    codes = np.tile([3, 1, 2], 10)
    X, y = make(codes, ["unused", *DOSES]), 5.0 * codes
    fastml.LinearRegression().train(X, y).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    (column,) = model.schema_.columns
    assert (column.levels.tolist(), column.ordered) == (DOSES, False)
    assert_allclose([model.intercept_, *model.coef_], [5, 0, 5, 10], atol=1e-6)


def test_types_that_declare_no_order_give_sorted_levels():
    for X in (arrow([0, 1, 2], DOSES, False), {"c": pl.Series(DOSES, dtype=pl.Categorical)}):
        assert learn_schema(X)[0].columns[0].levels.tolist() == sorted(DOSES)


def test_chunks_and_partitions_keep_the_declared_order():
    parts = [unordered([code] * 3, DOSES) for code in (2, 0, 1)]
    model = fastml.LinearRegression()
    for part in parts:
        model = pickle.loads(pickle.dumps(model.partial_fit(part, 5.0 * part["c"].cat.codes)))
    assert_allclose(model.coef_, [0, 5, 10], atol=1e-6)
    high, placebo, low = (pickle.loads(pickle.dumps(learn_schema(part)[0])) for part in parts)
    assert high.merged(placebo)[0].merged(low)[0] == model.schema_
    wider = model.schema_.extended({"c": ["double"]}, "M")[0]
    assert wider.columns[0].levels.tolist() == [*DOSES, "double"]


def test_ordered_partitions_must_agree():
    whole, some = for_trees(pandas([0], SIZES)), for_trees(pandas([0], ["S", "L"]))
    for part in (whole, some, for_trees({"c": ["L", "S"]}), for_trees({"c": [None]})):
        assert whole.merged(part)[0] == part.merged(whole)[0] == whole
    found = for_trees(pandas([0], [1, 3])).merged(for_trees(pandas([0], [2, 3])))[0]
    assert found == for_trees(pandas([0], [1, 2, 3]))
    with pytest.raises(DataError, match="do not agree on the order of the levels of column 'c'"):
        whole.merged(for_trees(pandas([0], SIZES[::-1])))


@pytest.mark.parametrize(
    "change",
    [
        {"ordered": 1},
        {"ordered": False},
        {"levels": np.array(["a", "a"], object)},
        {"declared": np.arange(2)},
        {"kind": "number", "levels": None},
    ],
)
def test_a_bad_order_in_a_state_is_refused(change):
    state = for_trees(pandas([0], SIZES)).to_state()
    state["columns"][0] |= change
    with pytest.raises(ModelFileError, match="column 'c' is not valid"):
        Schema.from_state(state)
