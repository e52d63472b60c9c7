"""Text in training, and the one rule that matches later text to a column."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastml import LinearRegression
from fastml._data import learn_schema
from fastml._data.categories import LevelIndex

NAN = np.nan
DAYS = ["1970-01-02", None, "1970-01-01T02:00+01:00"]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_text_that_is_all_iso_dates_is_a_date_column(make):
    schema, matrix = learn_schema(make({"c": DAYS}))
    assert schema.columns[0].kind == "datetime"
    assert_array_equal(matrix[:, 0], [86400, NAN, 3600])
    assert learn_schema({"c": [None]})[0].extended(make({"c": DAYS}), "M")[0] == schema


@pytest.mark.parametrize(
    "text",
    [
        *(
            [*DAYS, "soon"],
            ["31/01/2024"],
            ["20240131"],
            ["2011-12"],
            ["$12"],
            ["yes", "YES"],
            [""],
        ),
        *(pd.Categorical(DAYS), pa.array(DAYS).dictionary_encode()),
    ],
)
def test_other_text_stays_as_it_is(text):
    (column,) = learn_schema({"c": text})[0].columns
    assert set(column.levels) == set(pa.array(text).drop_null().to_pylist())


def test_dates_in_one_part_and_words_in_another_name_the_cure():
    parts = [{"c": DAYS}, {"c": ["soon"]}]
    with pytest.raises(ValueError, match="categorical_features"):
        learn_schema(parts[0])[0].merged(learn_schema(parts[1])[0])
    first, second = (learn_schema(part, ["c"])[0] for part in parts)
    assert len(first.merged(second)[0].columns[0].levels) == 3


def test_dates_as_text_carry_a_trend_to_new_days():
    days = pd.date_range("2020-01-01", periods=100).strftime("%Y-%m-%d")
    model = LinearRegression().train({"day": days[:50]}, np.arange(50))
    assert model.score({"day": days[50:]}, np.arange(50, 100)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("levels", "given", "expected"),
    [
        (
            ["New York", "Paris"],
            ["PARIS", " new_york", "Lyon", "NA", "", "-"],
            [1, 0, 2, NAN, NAN, NAN],
        ),
        (["AA", "Aa"], ["Aa", " AA", "aa"], [1, 0, 2]),
        (["NA", "None"], ["NA", "none", "NaN"], [0, 1, NAN]),
        (["01234", "7"], ["1234", "7.0", "$7", "7 km"], [0, 1, 1, 2]),
        (["no", "none", "yes"], ["TRUE", "0", "y"], [2, 0, 2]),
        (["F", "M"], ["false", "0"], [2, 2]),
        (["2024-01-31", "soon"], ["31 Jan 2024", "Wed, January 31st, 2024 12:00 AM"], [0, 0]),
        (["7"], ["US$7", "7 EUR", "kr. 7", "7e0"], [0, 0, 0, 0]),
    ],
)
def test_a_respelled_level_is_found_and_an_unseen_one_is_no_gap(levels, given, expected):
    schema = learn_schema({"c": levels})[0].with_other_levels()
    assert_array_equal(schema.read({"c": given}, "M")[:, 0], expected)
    assert_array_equal([schema.read({"c": text}, "M")[0, 0] for text in given], expected)


def test_a_later_chunk_adds_levels_as_training_on_all_rows_would():
    wider = learn_schema({"c": ["Paris"]})[0].extended({"c": ["PARIS"]}, "M")[0]
    assert wider == learn_schema({"c": ["Paris", "PARIS"]})[0]


RESPELLINGS = [
    *("New York", " NEW_YORK", "'new  york'", "newyork", "É", "e\u0301", "Straße", "STRASSE"),
    *("NA", "n/a ", "(Blank)", "", "--", "yes", "T", "0", "a\0b", "A\0B", "user_7", "id-7"),
    *(
        "7",
        "007",
        "1 234",
        "1234",
        "1,234.0",
        "7e0",
        "US$7",
        "7 EUR",
        "kr. 7",
        "\uff17",
        "2024-01-31",
        "2024-W05-3",
    ),
    *("Wednesday, 31st January 2024 12:00 AM UTC", "31 jan 2024", "2024-01-31T00:00Z"),
]


@given(*[st.lists(st.sampled_from(RESPELLINGS), min_size=1, max_size=5)] * 2)
def test_a_batch_is_matched_as_each_of_its_values_is(levels, later):
    schema = learn_schema({"c": levels}, ["c"])[0].with_other_levels()
    alone = [schema.read({"c": text}, "M")[0, 0] for text in later]
    assert_array_equal(schema.read({"c": later * 2}, "M")[:, 0], alone * 2)


@pytest.mark.parametrize("spelling", ["user_{}", "id-{}", "{}fa0b", "10{}"])
def test_new_identifiers_are_not_read_one_by_one(spelling, monkeypatch):
    schema = learn_schema({"c": [spelling.format(0)]})[0].with_other_levels()
    monkeypatch.delattr(LevelIndex, "match_text")
    assert (schema.read({"c": list(map(spelling.format, range(1, 99)))}, "M") == 1).all()
