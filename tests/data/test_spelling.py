from datetime import UTC, datetime
from math import inf, isnan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml._data.spelling import READERS, read_date, read_duration, read_number


def both(reading):
    return tuple(None if isnan(value) else value for value in reading[:2])


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma", "unit"),
    [
        ("12", 12, 12, ""),
        ("-1.5", -1.5, None, ""),
        ("+.5", 0.5, None, ""),
        ("5.", 5, None, ""),
        ("1,5", None, 1.5, ""),
        ("1,234", 1234, 1.234, ""),
        ("1.234", 1.234, 1234, ""),
        ("-1.234", -1.234, -1234, ""),
        ("0,234", None, 0.234, ""),
        ("1234,567", None, 1234.567, ""),
        ("1,234.5", 1234.5, None, ""),
        ("1.234.567,5", None, 1234567.5, ""),
        ("12,34,567", 1234567, None, ""),
        ("1\u202f234,5", None, 1234.5, ""),
        ("1\u2019234.5", 1234.5, None, ""),
        ("1,5E+03", None, 1500, ""),
        ("−3", -3, -3, ""),
        ("(1,200.00)", -1200, None, ""),
        ("12.5-", -12.5, None, ""),
        ("\uff11\uff12", 12, 12, ""),
        ("-$1,200.50", -1200.5, None, "$"),
        ("$ -3", -3, -3, "$"),
        ("USD 3", 3, 3, "$"),
        ("12,50\xa0€", None, 12.5, "€"),
        ("7%", 0.07, 0.07, "%"),
        ("12,5 %", None, 0.125, "%"),
        ("12 km", 12, 12, "km"),
        ("80 m²", 80, 80, "m2"),
        ("-Infinity", -inf, -inf, ""),
    ],
)
def test_numbers(text, with_point, with_comma, unit):
    reading = read_number(text)
    assert (*both(reading), reading.unit) == (with_point, with_comma, unit)


@pytest.mark.parametrize(
    "text",
    ["", "-", "1_000", "1,2,3", "1.2.3", "12 34", "--1", "50-", "18-24", "0x1F", "#DIV/0!", "< 5"],
)
def test_not_numbers(text):
    assert read_number(text) is None


@given(st.floats(-1e12, 1e12), st.sampled_from(["", ",", " ", "'"]))
def test_any_grouping_reads_back(value, mark):
    text = f"{value:,.2f}"
    expected = float(text.replace(",", ""))
    assert read_number(text.replace(",", mark)).first == expected
    assert read_number(text.translate({44: mark.replace(",", "."), 46: ","})).second == expected


@given(st.text("0123456789.,-+/: '%$eE()tamp", max_size=14))
def test_no_text_breaks_a_reader(text):
    for read in READERS.values():
        reading = read(text)
        assert reading is None or isinstance(reading.first + reading.second, int | float)


@pytest.mark.parametrize(
    "text",
    [
        *["2024-01-31", "2024/1/31", "2024.01.31", "2024-01-31T00:00:00Z", "31 Jan 2024"],
        *["31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024 00:00:00 GMT", "31. Jan. 2024"],
        *["2024-01-31 01:00+01:00", "2024-01-30 19:00:00 -0500", "Jan 31, 2024 12:00 AM"],
    ],
)
def test_dates_with_one_meaning(text):
    assert both(read_date(text)) == (seconds(2024, 1, 31),) * 2


def test_dates_with_an_order_to_choose():
    assert both(read_date("1/2/24 3:04 pm")) == (
        seconds(2024, 2, 1, 15, 4),
        seconds(2024, 1, 2, 15, 4),
    )
    assert both(read_date("25/11/63")) == (seconds(1963, 11, 25), None)
    assert both(read_date("31.01.2024")) == (seconds(2024, 1, 31), None)
    assert both(read_date("01-31-1999")) == (None, seconds(1999, 1, 31))


@pytest.mark.parametrize("text", ["2024-03", "03/2024", "Mar 2024"])
def test_a_month_is_its_first_day(text):
    assert read_date(text).first == seconds(2024, 3, 1)


@pytest.mark.parametrize("text", ["31/02/2024", "24-01-15", "2024-02-30", "25/11/45"])
def test_dates_with_no_sure_meaning(text):
    assert both(read_date(text)) == (None, None)


@pytest.mark.parametrize("text", ["1.2.10", "18-24", "555-12-3456", "1 2 2024", "May", "3/4"])
def test_not_dates(text):
    assert read_date(text) is None


def test_times():
    read = [read_duration(text).first for text in ["0:30", "12:05 am", "9:30 PM", "125:00:07.5"]]
    assert read == [1800, 300, 77400, 450007.5]
    assert [read_duration(text).first for text in ["-1:30", "+0:30"]] == [-5400, 1800]


def test_an_hour_that_no_clock_shows_is_not_read():
    assert read_duration("13:00 am") is read_duration("25:00 pm") is None
    assert both(read_date("31 Jan 2024 13:00 am")) == (None, None)
