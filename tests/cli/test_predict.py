import csv
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastml import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    LinearRegression,
    LogisticRegression,
    load,
)
from tests.cli.tables import CARS, NEW, SALES


@pytest.fixture
def identity(fastml, write):
    """Save as m a model that predicts its own input, x."""
    table = write("x,y\n1,1\n2,2\n4,4\n8,8\n", "identity.csv")
    fastml(f"train linear {table} -o m")


def predicted(outcome):
    return [row["prediction"] for row in outcome.json]


def test_a_table_gets_the_predictions_of_the_library(fastml):
    fastml(f"train forest {SALES} --trees 10 -o m")
    out = fastml(f"predict m {NEW} --keep CUSTOMER_ID --probabilities").out
    result, frame = pd.read_csv(io.StringIO(out)), pd.read_csv(NEW)
    assert list(result) == ["customer_id", "prediction", "probability_no", "probability_yes"]
    assert result["customer_id"].equals(frame.pop("customer_id"))
    assert result["prediction"].tolist() == load("m").predict(frame).tolist()
    np.testing.assert_allclose(result.iloc[:, 2:], load("m").predict_proba(frame))


def test_intervals(fastml, write):
    fastml(f"train linear {CARS} -o m")
    expected = load("m").predict_interval({"km": [5e4]}, level=0.9)[0].tolist()
    typed = fastml("predict m --json km=50000 --interval 90%").json
    table = write("km\n50000\n")
    assert fastml(f"predict m {table} --interval 0.9 --json").json == [typed]
    assert [typed["lower"], typed["upper"]] == expected


TRAINING = """\
country,zip,day,member,share,fee,y
NA,01234,2024-02-01,yes,10%,$1200.5,1
US,01234,2024-02-01,yes,10%,$1200.5,2
NA,75001,2024-02-01,yes,10%,$1200.5,3
NA,01234,2024-01-02,yes,10%,$1200.5,4
NA,01234,2024-02-01,no,10%,$1200.5,5
NA,01234,2024-02-01,yes,50%,$1200.5,6
NA,01234,2024-02-01,yes,10%,$1.2,7
,01234,2024-01-31,yes,10%,$1200.5,8
"""


@pytest.mark.parametrize(
    "replacements",
    [
        {},
        {",": ";", ".": ",", "$": "", "1200": "1.200"},
        {"2024-02-01": "1/2/2024", "2024-01-02": "2/1/2024", "2024-01-31": "31/1/2024"},
        {"2024-02-01": "2/1/24", "2024-01-02": "1/2/24", "2024-01-31": "1/31/24"},
        {"01234": "1234", "yes": "TRUE", "no": "FALSE", "10%": "0.1", "50%": "0.5", "US": "us"},
        {"75001": "75001.0", "yes": "1", "no": "0", "country,zip": " COUNTRY , Zip"},
    ],
)
def test_values_are_read_as_in_training_however_they_are_spelled(fastml, write, replacements):
    fastml(f"train tree {write(TRAINING)} -o m")
    text = TRAINING
    for old, new in replacements.items():
        text = text.replace(old, new)
    outcome = fastml(f"predict m {write(text)} --json")
    assert (predicted(outcome), outcome.err) == (list(range(1, 9)), "")


def test_typed_values_are_read_as_in_training(fastml, write):
    fastml(f"train tree {write(TRAINING)} -o m")
    values = "Country=NA zip=1234 'day=1 Feb 2024' member=Y share=50% 'fee=$1,200.50'"
    assert fastml(f"predict m {values}").out == "6.00000\n"
    for old, new, message in [
        ("50%", "50", "lacks the % sign"),
        ("$", "€", "is not in $"),
        ("1 Feb 2024", "1/2/2024", "--dates"),
        ("1 Feb 2024", "45323", "is not a date"),
        ("member=Y", "", "no value for member"),
        ("member", "membre", "did you mean 'member'"),
    ]:
        assert message in fastml(f"predict m {values.replace(old, new)}", 1).err


def test_a_stream_is_read_ahead_until_its_spelling_shows(fastml, write, identity, small_blocks):
    table = "x;other\n" + "1,234;a\n" * 600
    assert "--decimal" in fastml(f"predict m {write(table)}", 1).err
    result = predicted(fastml(f"predict m {write(table + '2,5;a')} --json"))
    assert result == pytest.approx([1.234] * 600 + [2.5])


def test_a_stream_never_changes_its_mind(fastml, write, identity, small_blocks):
    table = write("x,other\n" + "1.234,a\n" * 600 + '"1.234,5",a\n')
    assert "line 602" in fastml(f"predict m {table}", 1).err


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n12,5\n13,25\n", [12.5, 13.25]),
        ("x\n12,500\n1,313,250\n", [12500, 1313250]),
        ("Readings\nx\n12\n13\n", [12, 13]),
        ('x\n1\n\n""\n3\n\n', [1, None, None, 3]),
        ("x,z\n,\n1,a\n\n,\n3,b\n,\n", [None, 1, None, 3]),
        ("z,x\na,1\nb,2\nSubtotal,3\nc,5\nTotal,8\n", [1, 2, None, 5]),
        ("x\n1000\n2000\n3000\n6000\n", [1000, 2000, 3000, 6000]),
        ("x,z\n007,a\n", [7]),
    ],
)
def test_output_rows_line_up_with_input_rows(fastml, write, identity, content, expected):
    assert predicted(fastml(f"predict m {write(content)} --json")) == pytest.approx(expected)
    assert len(pd.read_csv(io.StringIO(fastml("predict m table.csv").out))) == len(expected)


def test_a_table_with_no_header_is_taken_in_order(fastml, write, identity):
    table = write("5\n6\n")
    assert "--no-header" in fastml(f"predict m {table}", 1).err
    assert predicted(fastml(f"predict m {table} --no-header --json")) == pytest.approx([5, 6])


def test_one_column_headed_temp(fastml, write):
    table = write("temp,y\n1,2\n2,4\n4,8\n")
    fastml(f"train linear {table} -o m")
    table = write("temp\n10\n20\n")
    assert predicted(fastml(f"predict m {table} --json")) == pytest.approx([20, 40])


def test_order_and_gaps_across_blocks(fastml, write, identity, small_blocks):
    values = [None if i % 7 == 3 or 300 < i < 900 else i for i in range(1500)]
    table = write("x,z\n" + "".join(",\n" if i is None else f"{i},a\n" for i in values))
    assert predicted(fastml(f"predict m {table} --json")) == pytest.approx(values, abs=1e-9)


def test_kept_text_cannot_become_a_formula(fastml, write, identity):
    notes = ["=1+1", "@SUM(A1)", "+1 555", "-2+3", "-5", "a;=1", 'say "hi",\nthen', "007", "NA"]
    table = write(pd.DataFrame({"x": 1, "=note": notes}).to_csv(index=False))

    def kept(outcome):
        return [row[0] for row in csv.reader(io.StringIO(outcome.out))]

    outcome = fastml(f"predict m {table} --keep =note")
    assert kept(outcome) == ["'=note", *("'" + note for note in notes[:4]), *notes[4:]]
    assert "escaped 5 cells" in outcome.err and '"a;=1"' in outcome.out
    assert kept(fastml(f"predict m {table} --keep =note --raw")) == ["=note", *notes]
    assert [row["=note"] for row in fastml(f"predict m {table} --keep-all --json").json] == notes


def test_numbers_are_written_as_python_writes_them(fastml, write):
    random = np.random.default_rng(0)
    y = np.append(random.normal(size=400) * 10.0 ** random.integers(-9, 19, 400), [0, 3, 1e-4])
    X = {"x": np.arange(len(y))}
    DecisionTreeRegressor().train(X, y).save("m")
    out = fastml(f"predict m {write(pd.DataFrame(X).to_csv(index=False))}").out
    assert out.split()[1:] == list(map(repr, load("m").predict(X).tolist()))


def test_a_predicted_class_cannot_become_a_formula(fastml, write):
    table = write("x,y\n1,=A1\n2,b\n1,=A1\n")
    fastml(f"train tree {table} -o m")
    assert fastml(f"predict m {table}").out == "prediction\n'=A1\nb\n'=A1\n"


def test_unseen_categories_are_counted(fastml, write):
    fastml(f"train forest {SALES} --trees 5 -o m")
    table = write(NEW.read_text().replace("\n296,", "\n296,x"))
    assert "plan: 1 cell that the model never saw" in fastml(f"predict m {table}").err


def test_an_output_file_is_replaced_only_on_success(fastml, write, identity, small_blocks):
    good = "x,prediction\n" + "1,0\n" * 900
    fastml(f"predict m {write(good)} --keep-all -o out.tsv")
    before = Path("out.tsv").read_text()
    assert before.startswith("x\tprediction\tprediction_2\n")
    assert "line 902" in fastml(f"predict m {write(good + 'oops,0')} -o out.tsv", 1).err
    assert Path("out.tsv").read_text() == before
    for output in ("m", "table.csv"):
        assert "already used" in fastml(f"predict m table.csv -o {output}", 2).err


def test_prompts_ask_again_after_a_typo(fastml, write, monkeypatch):
    table = write("km,city,y\n1,Paris,1\n1,Lyon,2\n9,Lyon,5\n")
    fastml(f"train tree {table} -o m")
    monkeypatch.setattr("sys.stdin", io.StringIO("1o\n1\nLyno\nlyon\n"))
    outcome = fastml("predict m")
    assert outcome.out == "2.00000\n"
    assert outcome.err.count("km (number): ") == outcome.err.count("city (Lyon, Paris): ") == 2
    assert "did you mean 'Lyon'" in outcome.err
    assert "no value for km" in fastml("predict m", 1).err


def test_models_trained_in_python(fastml, write):
    X = np.array([[1.0, 0], [2, 5], [4, 1], [7, 3]])
    LinearRegression().train(X, X * 2).save("m")
    table = write("a,b\n3,4\n")
    (row,) = fastml(f"predict m {table} --json").json
    assert row == pytest.approx({"prediction_1": 6, "prediction_2": 8})
    frame = pd.DataFrame({"code": [7, 8, 9], "wait": pd.to_timedelta([60, 60, 7200], unit="s")})
    DecisionTreeRegressor(categorical_features=["code"]).train(frame, [1, 2, 3]).save("m")
    assert fastml("predict m code=08 wait=0:01").out == "2.00000\n"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("absent x=1", 1, "absent: No such file"),
        ("identity.csv x=1", 1, "model"),
        ("m x=100,000", 1, "could be 100000 or 100;"),
        ("m x=12km", 1, "not a plain number"),
        ("m x=1 X=2", 2, "twice"),
        ("m x=1 identity.csv", 2, "one table"),
        ("m x=1 --probabilities", 2, "needs a classifier"),
        ("m x=1 --interval 1", 2, "0.9 or 90%"),
        ("m identity.csv -o out.xlsx", 2, "written as .csv"),
        (f"m {CARS}", 1, "has no column 'x'"),
    ],
)
def test_mistakes_get_one_line(fastml, identity, line, status, message):
    outcome = fastml(f"predict {line}", status)
    assert message in outcome.err
    assert (outcome.out, outcome.err.count("\n")) == ("", 1)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, LogisticRegression])
def test_memory_does_not_grow_with_rows_times_classes(fastml, write, kind):
    model = kind().train({"x": np.arange(500) / 500}, np.arange(500))
    model.save("m")
    table = write("x,y\n" + "".join(f"{i % 500 / 500},{i % 500}\n" for i in range(60_000)))
    tracemalloc.start()
    out = fastml(f"predict m {table}").out
    fastml(f"evaluate m {table} --target y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000 * 500 * 8 / 4
    assert out.split()[1:] == list(map(str, model.predict({"x": np.arange(500) / 500}))) * 120
