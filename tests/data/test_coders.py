"""The kernels that write columns, against plain Python."""

import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastml._data import learn_schema
from fastml._data.categories import UNSEEN, LevelIndex
from fastml._data.vector import object_array
from fastml._dispatch import core

NAN = np.nan


def written(coder, chunk, n_rows, dtype=np.float64):
    """Return what a coder writes, or None if it refuses."""
    matrix = np.empty((n_rows, 1), dtype)
    return None if core.write_column(matrix, [coder], [chunk], 0) else matrix[:, 0]


def in_pieces(array):
    """Return the array as chunks that start at odd places in their buffers."""
    return pa.chunked_array([array[:3], array[3:3], array[3:1030], array[1030:]])


def random_texts(count):
    """Return texts of every length up to 40, of which many differ in one byte only."""
    random = np.random.default_rng(0)
    return ["".join(random.choice([*"aaaaaaaaé\0"], random.integers(41))) for _ in range(count)]


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_numbers_are_copied_from_any_layout(dtype):
    random = np.random.default_rng(0)
    values = random.integers(-(2**62), 2**62, 5000).astype(dtype)
    values, gaps = (
        values & (np.arange(5000) % 3 == 0) if dtype == "?" else values,
        random.random(5000) < 0.2,
    )
    expected, coder = np.where(gaps, NAN, values.astype(float)), core.Coder("numbers")
    for chunk in (
        core.open_cells(values, gaps),
        core.open_cells(values[::-1].repeat(2)[::-2], gaps),
        core.open_arrow(in_pieces(pa.array(values, mask=gaps))),
    ):
        assert_array_equal(written(coder, chunk, 5000), expected)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_texts_are_numbered_as_they_first_appear(kind):
    texts = [None if at % 7 == 0 else text for at, text in enumerate(random_texts(3000) * 2)]
    codes, distinct = core.number_texts(core.open_arrow(in_pieces(pa.array(texts, kind))))
    assert distinct == [text for text in dict.fromkeys(texts) if text is not None]
    assert [[*distinct, None][code] for code in codes] == texts


@pytest.mark.parametrize("n_rows", [1, 5, 5000])
def test_every_form_of_text_finds_its_level(n_rows):
    texts = random_texts(300)
    schema = learn_schema({"c": texts[:200]})[0].with_other_levels()
    codes = {level: code for code, level in enumerate(schema.columns[0].levels)} | {None: NAN}
    choices = [None, *filter(None, texts)]
    cells = [choices[at] for at in np.random.default_rng(1).integers(len(choices), size=n_rows)]
    expected = [codes.get(cell, len(codes) - 1) for cell in cells]
    for column in (
        cells,
        pd.Series(cells, dtype=object),
        pd.Series(cells, dtype="string[pyarrow]"),
        pd.Categorical(cells, pd.Index(list(dict.fromkeys(choices[1:])), object)),
        pl.Series(cells, dtype=pl.String),
        pl.Series(cells, dtype=pl.Categorical),
        in_pieces(pa.array(cells, pa.string()).dictionary_encode()),
    ):
        assert_array_equal(schema.read({"c": column}, "M")[:, 0], expected)


PARTS = [
    *"019aAbcdeEfTz_' -+.,$:",
    "NA",
    "missing",
    "(blank)",
    "jan",
    "dec",
    "2024-01-31",
    *("é", "e\u0301", "ß", "ss", "\xa0", "—", "\uff17", "\0", "yes", "#"),
    "\t",
]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=6).map("".join)


@given(st.lists(TEXTS, min_size=1, max_size=6, unique=True), st.lists(TEXTS, max_size=20))
def test_the_kernel_rules_out_only_what_the_matching_rule_would(levels, later):
    index = LevelIndex(object_array(levels))
    later += [respell(level) for level in levels for respell in (str.upper, " {}_".format)]
    expected = [NAN if code == -1 else code for code in map(index.match_text, later)]
    coder = core.Coder("text", 0, index, UNSEEN)
    assert_array_equal(written(coder, core.open_cells(later), len(later)), expected)


OFFSETS = st.integers(-1439, 1439).map(lambda n: datetime.timezone(datetime.timedelta(minutes=n)))
MOMENTS = st.datetimes(timezones=st.none() | OFFSETS)


def seconds_of(moment):
    since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - datetime.datetime.fromtimestamp(
        0, datetime.UTC
    )
    return since.days * 86400 + since.seconds + since.microseconds / 1e6


@given(
    MOMENTS, st.sampled_from("T "), st.sampled_from(["minutes", "seconds", "milliseconds", "auto"])
)
def test_dates_are_read_as_python_reads_them(moment, separator, precision):
    texts = [moment.isoformat(separator, precision), moment.date().isoformat()]
    moments = list(map(datetime.datetime.fromisoformat, texts))
    cells = [*texts, moments[0], moment.date()]
    found = written(core.Coder("date-times"), core.open_cells(cells), 4)
    assert_array_equal(found, list(map(seconds_of, moments)) * 2)


@given(MOMENTS, st.integers(0, 31), st.sampled_from([*"0123456789 -:TZ.+é", ""]))
def test_a_damaged_date_is_refused_or_read_rightly(moment, at, letter):
    text = moment.isoformat()
    text = text[:at] + letter + text[at + 1 :]
    if (found := written(core.Coder("date-times"), core.open_cells([text]), 1)) is not None:
        assert found[0] == seconds_of(datetime.datetime.fromisoformat(text))


@pytest.mark.parametrize(
    "day", ["2023-02-29", "1900-02-29", "2024-02-30", "2024-04-31", "0000-01-01"]
)
def test_a_day_that_does_not_exist_is_refused(day):
    assert written(core.Coder("date-times"), core.open_cells([day]), 1) is None


def test_numbers_find_their_levels():
    schema = learn_schema({"c": [0, 0.1, 3]}, ["c"])[0].with_other_levels()
    for cells in ([-0.0, 0.1, 3, 4, None], np.array([-0.0, 0.1, 3, 4, NAN], np.float32)):
        assert_array_equal(schema.read({"c": cells}, "M")[:, 0], [0, 1, 2, 3, NAN])
    large = learn_schema({"c": [2**60, 2**60 + 1]}, ["c"])[0]
    assert_array_equal(large.read({"c": [2**60 + 1, 2**60 + 2]}, "M")[:, 0], [1, NAN])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_one_row_is_read_as_it_is_among_many(make):
    times = pd.to_datetime(["2024-01-31 10:00:00.000000001", "2024-01-31 10:00:00.000000002"])
    frame = pd.DataFrame(
        {
            "n": [1.5, NAN],
            "i": [2**60, 2**60 + 1],
            "t": ["a", None],
            "c": pd.Categorical(["b", "a"]),
        }
        | {"d": times, "z": times.tz_localize("Asia/Tokyo"), "s": ["2024-01-31", "2024-02-01"]}
    )
    for part in (frame, frame[["n", "t", "c", "s"]], frame[["d", "z"]]):
        schema, matrix = learn_schema(part, exact_integers=True)
        for at, record in enumerate(part.to_dict("records")):
            assert_array_equal(schema.read(make(part)[at : at + 1], "M"), matrix[[at]])
            assert_array_equal(schema.read(record, "M"), matrix[[at]])


def test_a_column_that_has_been_used_can_be_copied():
    schema = learn_schema({"c": ["a", "\ud800"]})[0]
    assert_array_equal(schema.read({"c": ["\ud800", "new 1"]}, "M")[:, 0], [1, NAN])
    assert pickle.loads(pickle.dumps(schema.columns)) == copy.deepcopy(schema.columns)


def test_a_column_of_very_many_chunks_is_freed():
    column = pa.chunked_array([pa.array([1])] * 100_000)
    assert written(core.Coder("numbers"), core.open_arrow(column), 100_000).sum() == 100_000
