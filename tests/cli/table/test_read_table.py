"""`fastml.read_table`, and its agreement with the command."""

import csv
import gzip
import io
import warnings

import numpy as np
import pandas as pd
import pytest

from fastml import RandomForestRegressor, load, read_table
from fastml._errors import DataError

DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT00:00Z"]
TRUTHS = [("no", "yes"), ("FALSE", "TRUE"), ("N", "Y")]


def random_table(random, n_rows=40):
    frame = pd.DataFrame(
        {
            "city": random.choice(["Paris", "São Paulo", 'The "Hub", west; 2', "a\nb"], n_rows),
            "zip": random.choice(["01234", "75001"], n_rows),
            "fee": random.integers(-(10**7), 10**7, n_rows) / 100,
            "share": random.integers(0, 1000, n_rows) / 1000,
            "member": random.random(n_rows) < 0.5,
            "day": np.datetime64("2020-01-01", "us")
            + random.integers(0, 999, n_rows).astype("m8[D]"),
            "wait": random.integers(0, 10**6, n_rows).astype("m8[s]").astype("m8[us]"),
        }
    )
    frame = frame.astype(object).mask(random.random(frame.shape) < 0.1, None)
    return frame.assign(y=random.integers(0, 10**4, n_rows) / 4)


def spelled(frame, random):
    """Write each value as text, in one of the ways that files do."""

    def pick(choices):
        return choices[random.integers(len(choices))]

    marks = pick([{}, {44: None}, {44: ".", 46: ","}, {44: " ", 46: ","}])
    money, day, truths = pick(["{}", "${}", "{} €"]), pick(DAYS), pick(TRUTHS)
    writers = {
        "fee": lambda value: money.format(f"{value:,.2f}".translate(marks)),
        "share": pick([repr, lambda value: f"{100 * value:.1f}%".translate(marks)]),
        "member": lambda value: truths[value],
        "day": lambda value: value.strftime(day),
        "wait": lambda value: "{}:{:02}:{:02}".format(
            value.days * 24 + value.seconds // 3600, *divmod(value.seconds % 3600, 60)
        ),
        "y": lambda value: repr(value).translate(marks),
    }
    gap = pick(["", "N/A", "NULL", "?"])
    return [
        [gap if cell is None else writers.get(name, str)(cell) for name, cell in row.items()]
        for row in frame.to_dict("records")
    ]


def write_somehow(frame, random, name):
    kind = random.choice(["csv", "csv", "csv.gz", "xlsx", "parquet", "text.xlsx", "text.parquet"])
    path, rows = f"{name}.{kind}", spelled(frame, random)
    if kind.startswith("csv"):
        text = io.StringIO()
        text.write("Quarterly figures\n\n" * int(random.integers(2)))
        how = {"delimiter": random.choice([*",;\t|"]), "quoting": int(random.integers(2))}
        csv.writer(text, **how).writerows([frame.columns, *rows])
        text.write("\nSource: a survey\n" * int(random.integers(2)))
        with (gzip.open if kind == "csv.gz" else open)(path, "wb") as file:
            file.write(text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))
    elif kind == "xlsx":
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [frame.columns, *frame.to_numpy()]:
            book.active.append(list(row))
        book.save(path)
    else:
        stored = pd.DataFrame(rows, columns=frame.columns) if "text" in kind else frame
        (stored.to_excel if "xlsx" in kind else stored.to_parquet)(path, index=False)
    return path


def cells(frame):
    return frame.astype(object).mask(frame.isna(), None).to_dict("list")


@pytest.mark.filterwarnings("ignore:.*skipped")
@pytest.mark.parametrize("seed", range(40))
def test_any_spelling_reads_back_and_predicts_the_same(fastml, request, seed):
    if seed % 2:
        request.getfixturevalue("small_blocks")
    random = np.random.default_rng(seed)
    truth = random_table(random)
    path = write_somehow(truth, random, "t")
    frame = read_table(path)
    assert cells(frame) == cells(truth)
    fastml(f"train forest {path} --trees 3 -o command")
    model = RandomForestRegressor(3, random_state=0).train(frame.drop(columns="y"), frame["y"])
    model.save("python")
    expected = model.predict(frame).tolist()
    for name in ("command", "python"):
        predicted = fastml(f"predict {name} {path} --json").json
        assert [row["prediction"] for row in predicted] == expected
        assert load(name).predict(truth).tolist() == expected


def test_one_model_reads_text_alike_from_python_and_the_command(fastml, write):
    rows = "Paris,yes,$12,112\nLyon,yes,$12,40\nParis,no,$12,50\nParis,yes,$30,60\nLyon,no,$9,7\n"
    fastml(f"train tree {write('city,member,fee,y' + chr(10) + rows)} -o m")
    assert fastml("predict m city=PARIS member=yes fee=$12").out == "112.000\n"
    row = {"city": "PARIS", "member": "yes", "fee": "$12"}
    for X in (row, row | {"member": True, "fee": 12}, pd.DataFrame([row, row])):
        assert load("m").predict(X)[0] == 112
    with pytest.raises(DataError, match=r"'€12', which is not in \$"):
        load("m").predict(row | {"fee": "€12"})


def test_what_is_skipped_or_changed_is_a_warning(write):
    table = write("Cars\ncity,n\nOslo,1\nOSLO,2\nOslo,4\nTotal,7\n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frame = read_table(table)
    assert frame.to_dict("list") == {"city": ["Oslo"] * 3, "n": [1, 2, 4]}
    said = " ".join(str(warning.message) for warning in caught)
    assert all(part in said for part in ("header is line 2", "all_rows=True", "'OSLO'"))


def test_advice_is_written_as_arguments(write):
    table = write('a,b,c\n1,"1,234",x\n2,4\nn.d.,7,y\n5,8,z\n')
    with pytest.raises(DataError) as refusal:
        read_table(table)
    advice = str(refusal.value).rpartition(" add ")[2]
    assert advice == "skip_lines=[3], missing=['n.d.'], decimal='.'"
    frame = read_table(table, skip_lines=[3], missing=["n.d."], decimal=".")
    assert cells(frame) == {"a": [1, None, 5], "b": [1234, 7, 8], "c": ["x", "y", "z"]}


def test_text_stays_text_in_training(write):
    frame = read_table(write("day,y\n2024-01-01,1\n2024-01-02,5\n"), text="DAY")
    model = RandomForestRegressor(1).train(frame[["day"]], frame["y"])
    assert model.schema_.columns[0].kind == "category"


@pytest.mark.parametrize(
    "options",
    [
        {"separator": "ab"},
        {"decimal": ";"},
        {"dates": "us"},
        {"encoding": "x"},
        {"header_line": 0},
        {"header_line": "1"},
        {"header_line": 1, "no_header": True},
        {"skip_lines": "2"},
        {"text": "x", "number": "X"},
    ],
)
def test_a_wrong_option_is_named(write, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read_table(write("x,y\n1,2\n"), **options)


def test_one_value_stands_for_a_list_of_it(write):
    frame = read_table(
        write("7,y\n1,-999\n2,3\n4,5\n"), header_line=1, missing=-999, skip_lines=3, text=7
    )
    assert cells(frame) == {"7": ["1", "4"], "y": [None, 5]}


@pytest.mark.parametrize("missing", [(), "n.d."])
def test_stored_columns_with_gaps_keep_their_types(missing):
    days = pd.to_datetime(["2024-01-02", None]).tz_localize("Asia/Tokyo").as_unit("us")
    stored = {"id": pd.array([2**60 + 1, None]), "ok": pd.array([True, None]), "x": [1.0, 2.0]}
    frame = pd.DataFrame(stored | {"day": days})
    frame.to_parquet("t.parquet")
    pd.testing.assert_frame_equal(read_table("t.parquet", missing=missing), frame)


def test_a_column_of_intervals_does_not_refuse_the_file():
    pd.DataFrame({"band": pd.interval_range(0, 2), "y": [1, 2]}).to_parquet("t.parquet")
    assert read_table("t.parquet").shape == (2, 2)
