"""Each column gets the type that a person would give it, or the cell at fault is named."""

import pandas as pd
import pytest

from fastml._errors import DataError
from tests.cli.reading import two_columns


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "12,5", "7"], [1.234, 12.5, 7]),
        (["1,234", "1,234.5", "7"], [1234, 1234.5, 7]),
        (["1,234", "1,234,567", "7"], [1234, 1234567, 7]),
        (["1.234", "1.234,5", "7"], [1234, 1234.5, 7]),
        (["1.234", "0.234", "7"], [1.234, 0.234, 7]),
        (["1 234", "12\xa0345,5", "7"], [1234, 12345.5, 7]),
        (["$1,200.50", "($3)", "0", "-"], [1200.5, -3, 0, None]),
        (["12%", "7.5%", "0", ""], [0.12, 0.075, 0, None]),
        (["12 km", "15km", "7 km"], [12, 15, 7]),
        (["1", "NA", "n/a", "?", " null ", "#N/A", "2"], [1, None, None, None, None, None, 2]),
        (["007.5", "012.0", "100.25"], [7.5, 12, 100.25]),
        (["TRUE", "false", "", "Yes", "NA"], [True, False, None, True, None]),
        (["Y", "N", "y"], [True, False, True]),
        (["t", "y", "n", "n"], ["t", "y", "n", "n"]),
        (["F", "F", "M"], ["F", "F", "M"]),
        (["yes", "no", "maybe", "no"], ["yes", "no", "maybe", "no"]),
        (["NA", "US", "DE", "", "NA"], ["NA", "US", "DE", None, "NA"]),
        (["male", "NA", "female", "male"], ["male", None, "female", "male"]),
        (["None", "Some", "-", "None"], ["None", "Some", "-", "None"]),
        (["01234", "75001", "75001"], ["01234", "75001", "75001"]),
        (['"01234"', '"75001"', '"75001"'], ["01234", "75001", "75001"]),
        (["4WD", "2WD", "FWD", "4WD"], ["4WD", "2WD", "FWD", "4WD"]),
        (["18-24", "25-34", "65+", "65+"], ["18-24", "25-34", "65+", "65+"]),
        (["a", "b", "c", "a", "7"], ["a", "b", "c", "a", "7"]),
    ],
)
def test_cells(read, cells, expected):
    assert read(two_columns(cells)).column("x") == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["10", "12 km", "14"], "line 3, column 'x': '12 km' is not a plain number"),
        (["10", "14", "#DIV/0!"], "line 4, column 'x': '#DIV/0!' is not a number"),
        (["10", "20", "30", *["unknown"] * 6], "line 5, column 'x': 'unknown'"),
        (["1.5", "2.5", "3,5"], "line 4, column 'x': '3,5' does not fit"),
        (["$1", "$2", "€3"], r"line 4, column 'x': '€3' is not in \$"),
        (["12%", "14%", "15"], "line 4, column 'x': '15' lacks the % sign"),
        (["12 km", "14 km", "9 mi"], "line 4, column 'x': '9 mi' is not in km"),
        (["1,234", "7", "12,500"], "line 2, .* could be 1234 or 1.234; .* --decimal"),
        (["1.234", "7", "12.500"], "line 2, .* could be 1.234 or 1234; .* --decimal"),
        (["01/02/2024", "03/04/2024"], "line 2, .* 2024-02-01 or 2024-01-02; .* --dates"),
        (
            ["31/01/2024", "30/01/2024", "01/31/2024"],
            "line 4, .* does not fit the rest, which have the day",
        ),
        (["2024-01-01", "2024-01-02", "soon"], "line 4, column 'x': 'soon' is not a date"),
        (["2024-01-01", "2024-01-02", "45300"], "line 4, column 'x': '45300' is not a date"),
    ],
)
def test_cells_at_fault(read, cells, message):
    with pytest.raises(DataError, match=message):
        read(two_columns(cells))


def test_the_other_columns_settle_a_comma(read):
    assert read('x,y\n"1,234",0.5\n"2,000",1.5\n7,2\n').column("x") == [1234, 2000, 7]
    assert read("x;y\n1,234;0,5\n2,000;1,5\n7;3\n").column("x") == [1.234, 2, 7]
    assert read("x;y\n1.234;0,5\n2.000;1,5\n7;3\n").column("x") == [1234, 2000, 7]
    assert read("x,y\n1.234,5\n2.000,1\n7,3\n").column("x") == [1.234, 2, 7]
    with pytest.raises(DataError, match="--decimal"):
        read('x,y\n"1,234",5\n"2,000",1\n7,3\n')
    with pytest.raises(DataError, match="--decimal"):
        read("x;z;y\n1,234;0.5;0,5\n2,000;1.5;1,5\n")


def test_options_settle_what_the_file_does_not(read):
    table = two_columns(["1,234", "7"])
    assert read(table, "--decimal", ",").column("x") == [1.234, 7]
    assert read(table, "--decimal", ".").column("x") == [1234, 7]
    assert read("x,y\n1.234,1\n7,2\n", "--decimal", ",").column("x") == [1234, 7]
    table = two_columns(["01/02/2024", "03/04/2024"])
    assert read(table, "--dates", "day-first").column("x")[0] == pd.Timestamp("2024-02-01")
    assert read(table, "--dates", "month-first").column("x")[0] == pd.Timestamp("2024-01-02")
    assert read(two_columns(["1", "1", "5more"]), "--text", "x").column("x")[2] == "5more"
    assert read(two_columns(["01", "02", "10"]), "--number", "X").column("x") == [1, 2, 10]
    assert read(two_columns(["NA", "a", "a"]), "--text", "x").column("x") == ["NA", "a", "a"]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-01-31"],
        ["01/02/2024", "31/01/2024"],
        ["2/1/2024", "1/31/2024"],
        ["01.02.24", "31.01.24"],
        ["1 Feb 2024", "2024-01-31"],
    ],
)
def test_dates(read, cells):
    expected = [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-31")]
    assert read(two_columns(cells)).column("x") == expected


def test_dates_with_dots_put_the_day_first(read):
    assert read(two_columns(["01.02.2024", "03.04.2024"])).column("x")[0].month == 2


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("75001", "01234", "75001", "01234"),
        ("", "red", None, "red"),
        ("", "2024-01-31", None, pd.Timestamp("2024-01-31")),
        ("3", "3,5", 3, 3.5),
        ("1,234", "1,5", 1.234, 1.5),
        ("1.234", "1.234,5", 1234, 1234.5),
        ("1.234", "1.5", 1.234, 1.5),
        ("01/02/2024", "01/13/2024", pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-13")),
    ],
)
def test_a_type_that_shows_late_in_a_streamed_file(read, small_blocks, early, late, first, last):
    column = read(two_columns([early] * 900 + [late])).column("x")
    assert column == [first] * 900 + [last]


def test_a_bad_cell_late_in_a_streamed_file(read, small_blocks):
    with pytest.raises(DataError, match="line 902, column 'x': '12 km'"):
        read(two_columns([*range(900), "12 km"]))


@pytest.mark.parametrize(
    ("header", "cells", "reason"),
    [
        ("", [0, 1, 2, 3], "row numbers"),
        ("Unnamed: 0", [0, 1, 2, 3], "row numbers"),
        ("PassengerId", [7, 5, 6, 8], "row numbers"),
        ("order_id", [1, 2, 4, 5], None),
        ("year", [2001, 2002, 2003, 2004], None),
        ("paid", [1, 2, 3, 4], None),
        ("name", "abcd", "text that differs on every row"),
        ("name", "abca", None),
        ("day", [f"2024-01-0{day}" for day in range(1, 5)], None),
        ("notes", [""] * 4, "no values"),
    ],
)
def test_columns_left_out(read, header, cells, reason):
    rows = zip(cells, [3, 9, 4, 1], [5, 2, 8, 6], strict=True)
    table = f"{header},x,y\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)
    name = header or "column 1"
    assert read(table).report["left_out"] == ({name: reason} if reason else {})
    if reason != "no values":
        assert name in read(table, "--use", name).X


def test_a_repeat_is_found_between_blocks_of_numbers_and_of_text(read, small_blocks):
    assert read(two_columns(["01234", *range(70000, 70400), 70000])).types == {"x": "text"}


def test_identifiers_are_judged_over_the_whole_of_a_streamed_file(read, small_blocks):
    rows = "".join(f"{i},user{i},user{i % 400},{i % 7}\n" for i in range(500))
    assert list(read("id,name,friend,y\n" + rows).X) == ["friend"]


@pytest.mark.parametrize(
    ("targets", "options", "task", "y"),
    [
        (["1", "2", "4"], [], "regression", [1, 2, 4]),
        (["0", "1", "1.0"], [], "classification", [0, 1, 1]),
        (["0.5", "1.5", "0.5"], [], "classification", ["0.5", "1.5", "0.5"]),
        (["a", "NA", "b", "a", ""], [], "classification", ["a", "b", "a"]),
        (["Yes", "no", "YES", "Yes"], [], "classification", ["Yes", "no", "Yes", "Yes"]),
        (["0", "1", "1"], ["--task", "regression"], "regression", [0, 1, 1]),
        (["1", "2", "4"], ["--task", "classification"], "classification", [1, 2, 4]),
    ],
)
def test_targets(read, targets, options, task, y):
    result = read("x,y\n" + "".join(f"{i * i},{t}\n" for i, t in enumerate(targets)), *options)
    assert (result.report["task"], result.y) == (task, y)
    assert result.report["rows_without_target"] == len(targets) - len(y)


def test_names_match_regardless_of_case_and_spaces(read):
    table = ' Sale  Price ,KM,a,A,"b, c"\n1,2,3,4,5\n7,5,3,2,9\n4,4,1,1,1\n'
    result = read(table, "--target", "sale_price", "--drop", " km,A", "--drop", "B, C")
    assert (list(result.X), result.y) == (["a"], [1, 7, 4])
    with pytest.raises(DataError, match="did you mean 'Sale Price'"):
        read(table, "--target", "sale prize")
