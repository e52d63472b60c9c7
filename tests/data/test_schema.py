import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastml._data import Schema, learn_schema
from fastml._errors import DataError, ModelFileError

NAN = np.nan
DAYS = np.array(["1970-01-02", "1970-01-03"], "M8[D]")


def read_column(trained, given, declared=False):
    schema, _ = learn_schema({"c": trained}, [declared])
    return schema.read({"c": given}, "M")[:, 0]


def test_columns_are_matched_by_name():
    schema, _ = learn_schema({"a": [1.0], "b": [2.0]})
    extra = pd.DataFrame([[[], 4.0, 3.0, {}]], columns=["junk", "b", "a", "junk"])
    for X in (extra, extra[["b", "a"]], {"b": [4], "a": [3]}, [[3, 4]], pd.DataFrame([[3, 4]])):
        assert_array_equal(schema.read(X, "M"), [[3, 4]])
    with pytest.raises(DataError, match=r"lacks 1 column.* Ridge was trained on: 'b'.*'a', 'B'"):
        schema.read({"a": [1], "B": [2]}, "Ridge")
    with pytest.raises(DataError, match="duplicate column names: 'a'"):
        schema.read(pd.DataFrame([[1, 2, 3]], columns=["a", "b", "a"]), "M")
    with pytest.raises(DataError, match="X has 3 features, but M is expecting 2"):
        schema.read(np.zeros((1, 3)), "M")
    with pytest.raises(DataError, match="empty"):
        schema.read(np.zeros((0, 2)), "M")


@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [2019, 2020], [("a", 1), ("a", 2)], ["a", 1]])
def test_labels_that_are_not_text_are_matched_too(labels):
    frame = pd.DataFrame([[3, 4]], columns=labels)
    schema = pickle.loads(pickle.dumps(learn_schema(frame)[0]))
    assert schema.named == (labels != [0, 1])
    assert_array_equal(schema.read(frame.iloc[:, ::-1], "M"), [[3, 4]])


def test_a_model_without_names_goes_by_position():
    assert_array_equal(learn_schema([[1, 2]])[0].read({"x1": [3], "x0": [4]}, "M"), [[3, 4]])


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        (["b", "a"], ["c", "b", None], [NAN, 1, NAN]),
        ([3, 7], [7.0, 3.5, NAN], [1, NAN, NAN]),
        ([3.0, 0.5], np.array([3, 4], np.uint8), [1, NAN]),
        ([3, 7], ["7", " 3.0", "8", ""], [1, 0, NAN, NAN]),
        ([2**60, 2**60 + 1], [2**60 + 1, None], [1, NAN]),
        ([0.1, 0.2], np.float32([0.2, 0.3]), [1, NAN]),
        (np.float32([0.1, 0.2]), [0.2, float(np.float32(0.1))], [1, 0]),
        ([True, False], [1, 0], [1, 0]),
        (["01234", "99"], [99, 1234.0, 5], [1, 0, NAN]),
        (["1", "A"], [1], [0]),
        (["False", "True"], [True], [1]),
        (DAYS, DAYS[::-1].astype("M8[ns]"), [1, 0]),
        (DAYS, ["1970-01-03"], [1]),
        ([None], ["a"], [NAN]),
    ],
)
def test_categories_are_matched_by_value(trained, given, expected):
    assert_array_equal(read_column(trained, given, declared=True), expected)


def test_text_that_can_mean_only_one_thing_is_read():
    assert_array_equal(read_column([1.0], ["2.5", " -1e3 ", "", None]), [2.5, -1000, NAN, NAN])
    assert_array_equal(read_column([True], ["false", "TRUE"]), [0, 1])
    assert_array_equal(read_column(DAYS, ["1970-01-02", "1970-01-01T02:00+01:00"]), [86400, 3600])


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ([1.0], ["1", "1,234"], "held numbers in training, but now holds the text '1,234'"),
        ([1.0], ["1_0"], "the text '1_0'"),
        (pd.Categorical([1, 2]), ["one"], "the text 'one'"),
        (["a", "b"], [0, 1], "held text such as 'a' in training, but now holds numbers"),
        (["a", "1"], [1, 0], "holds numbers such as 0"),
        (["01", "1"], [1], "could be '01' or '1'"),
        (["a"], DAYS, "held text in training, but now holds date-times"),
        ([1.0], DAYS, "held numbers in training, but now holds date-times"),
        (DAYS, [86400], "held date-times in training, but now holds numbers"),
        (DAYS, ["01/02/1970"], "the text '01/02/1970'"),
        (DAYS, [datetime.timedelta(1)], "now holds durations"),
    ],
)
def test_a_change_of_type_is_an_error(trained, given, message):
    with pytest.raises(DataError, match=f"column 'c' .*{message}"):
        read_column(trained, given)


CELLS = [
    st.text(max_size=2),
    st.integers(-3, 3),
    st.integers(-(2**62), 2**62),
    st.floats(-2, 2, width=16),
]
PARTS = st.one_of([st.tuples(*[st.lists(cell | st.none(), min_size=1)] * 2) for cell in CELLS])


@given(PARTS)
def test_codes_equal_a_plain_look_up(parts):
    trained, given = parts
    levels = sorted(set(trained) - {None})
    expected = [levels.index(cell) if cell in levels else NAN for cell in given]
    assert_array_equal(read_column(trained, given, declared=True), expected)


ANY_CELL = st.sampled_from([None, NAN, True, 3, 2**60 + 1, 0.1, "a", "3", "new", DAYS[0].item()])


@given(st.lists(ANY_CELL, min_size=2, max_size=2), ANY_CELL, st.booleans())
@settings(max_examples=300)
def test_a_row_alone_reads_as_it_does_in_a_batch(cells, trained, declared):
    training = {"a": [trained], "b": ["a" if isinstance(cells[1], str) else 1]}
    schema, _ = learn_schema(training, [declared, False], exact_integers=True)

    def first_row(X):
        try:
            return schema.read(X, "M")[0].astype(float).tolist()
        except DataError as error:
            return str(error)

    record = {"b": cells[1], "a": cells[0], "unused": 0}
    listed = {name: [cell] for name, cell in record.items()}
    expected = first_row([record, record])
    for X in (record, listed, pd.DataFrame(listed), pl.DataFrame(listed)):
        assert repr(first_row(X)) == repr(expected)


def recoded(matrix, code_map):
    return [NAN if np.isnan(code) else code_map[int(code)] for code in matrix[:, 0]]


@given(PARTS)
def test_merging_equals_learning_from_all_rows(parts):
    (first, top), (second, bottom) = (learn_schema({"c": part}, ["c"]) for part in parts)
    whole, matrix = learn_schema({"c": parts[0] + parts[1]}, ["c"])
    wider, (own,), (other,) = first.merged(second)
    assert wider.columns[0].levels.tolist() == whole.columns[0].levels.tolist()
    assert_array_equal(recoded(top, own) + recoded(bottom, other), matrix[:, 0])
    wider, (own,), rest = first.extended({"unused": parts[1], "c": parts[1]}, "M")
    assert_array_equal(recoded(top, own) + rest[:, 0].tolist(), matrix[:, 0])


def test_merging_settles_types_or_says_why_not():
    blank, text, number, flag = (learn_schema({"c": [v]})[0] for v in (None, "a", 2.0, True))
    assert blank.merged(text)[0] == text.merged(blank)[0] == text
    assert blank.extended({"c": ["a"]}, "M")[0] == text
    assert flag.merged(number)[0] == number
    assert text.extended({"c": ["a", None]}, "M")[0] is text
    with pytest.raises(DataError, match=r"'c' holds categories \(text\) in one part"):
        text.merged(number)
    with pytest.raises(DataError, match="different columns"):
        text.merged(learn_schema({"d": ["a"]})[0])


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "colour"},
        {"kind": "number"},
        {"levels": np.array(["b", "a"], object)},
        {"levels": np.array(["a", 1], object)},
        {"levels": np.array([1.0, NAN])},
        {"levels": np.arange(3)},
        {"origin": 0.5},
    ],
)
def test_a_bad_state_is_refused(change):
    schema, _ = learn_schema({"c": ["a", "b"]})
    state = schema.to_state()
    assert Schema.from_state(state) == schema
    state["columns"][0] |= change
    with pytest.raises(ModelFileError):
        Schema.from_state(state)
