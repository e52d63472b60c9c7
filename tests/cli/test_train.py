import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastml import LinearRegression, RandomForestClassifier, load
from tests.cli.tables import CARS, SALES
from tests.paths import shared_file


def test_the_cars(fastml):
    path = shared_file("data/cars.csv")
    report = fastml(f"train linear {path} --target price --solver gd -o m --plot fit.png").out
    assert "price = 8499.60 - 0.0214490 * km" in report
    assert "24 held-out rows" in report and "0.7330" in fastml(f"evaluate m {path}").out
    assert fastml("predict m km=100000").out == "6354.70\n"
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_documented_descent_is_gradual(fastml):
    fastml(f"train linear {CARS} --target price --solver gd --learning-rate 0.1 -o m")
    cost = load("m").loss_history_
    assert (np.diff(cost[:40]) < 0).all() and cost[0] > 5 * cost[10] > 25 * cost[-1]
    assert fastml("predict m km=100000").out == "6333.17\n"


def test_a_forest_is_the_one_that_python_would_train(fastml):
    report = fastml(f"train forest {SALES} --trees 30 --seed 4 -o m --json").json
    frame = pd.read_csv(SALES)
    X, y = frame.drop(columns=["customer_id", "churned"]), frame["churned"]
    expected = RandomForestClassifier(n_estimators=30, random_state=4, oob_score=True).train(X, y)
    np.testing.assert_array_equal(load("m").predict_proba(X), expected.predict_proba(X))
    assert report["score"]["measured_on"] == "out-of-bag"
    assert report["score"]["accuracy"] == pytest.approx(expected.oob_score_)
    assert report["left_out"] == {"customer_id": "row numbers"}
    # By impurity, the many values of the irrelevant monthly_spend would put it second.
    assert set(list(report["importances"])[:2]) == {"months", "support_calls"}
    assert fastml("show m --json").json["importances"] == report["importances"]


def test_a_quantile_forest_gives_intervals(fastml):
    line = f"train quantile {SALES} --target monthly_spend --trees 30 -o m"
    assert "90% interval" in fastml(line).out
    coverage = fastml("show m --json").json["interval_coverage"]["0.9"]
    assert coverage == load("m").oob_coverage_[0.9] == pytest.approx(0.9, abs=0.08)
    rows = pd.DataFrame(fastml(f"predict m {SALES} --interval 0.9 --json").json)
    X = pd.read_csv(SALES).drop(columns=["customer_id", "monthly_spend"])
    X["churned"] = X["churned"] == "yes"
    np.testing.assert_array_equal(rows[["lower", "upper"]], load("m").predict_interval(X, 0.9))


@pytest.mark.parametrize("kind", ["linear", "forest", "tree", "selection", "quantile"])
@pytest.mark.parametrize("rows", ["1,5", "1,5 2,5", "1,5 2,6", "1,5 2,6 4,9", "1,5 1,6 1,9"])
def test_tiny_tables(fastml, write, kind, rows):
    table = write("\n".join(["x,y", *rows.split()]))
    assert "Score on" in fastml(f"train {kind} {table} -o m").out
    assert 5 <= float(fastml("predict m x=2").out) <= 9


@pytest.mark.parametrize("kind", ["tree", "selection"])
def test_held_out_scores_are_honest_and_the_model_sees_every_row(fastml, write, kind):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 4)), columns=[*"abcy"])
    table = write(noise.to_csv(index=False))
    report = fastml(f"train {kind} {table} -o m --json").json
    assert (report["score"]["measured_on"], report["score"]["rows"]) == ("held-out", 500)
    assert report["score"]["r2"] < 0.1
    model = load("m")
    tree = model if kind == "tree" else model.estimators_[0]
    assert tree.tree_.weighted_n_node_samples[0] == 500


def test_the_report_says_what_was_understood(fastml, write):
    table = write("name,city,km,price\nA,x,1,10\nB,y,,21\nC,x,3,\nD,,4,39\nE,y,5,52\nF,x,7,68\n")
    outcome = fastml(f"train linear {table}")
    for fact in [
        "trained on 5 rows",
        "Target: price (regression)",
        "Skipped 1 row with no target",
        "km    number  1 missing",
        "Imputed 1 missing cell",
        "name  text that differs on every row",
    ]:
        assert fact in outcome.out
    assert "not saved" in outcome.err


def test_linear_classification(fastml):
    report = fastml(f"train linear {SALES} --C 10 --json").json
    assert (report["model"], report["classes"]) == ("LogisticRegression", ["no", "yes"])
    (equation,) = report["equations"]
    assert equation["coefficients"]["months"] < 0 < equation["coefficients"]["support_calls"]


@pytest.mark.parametrize("solver", ["auto", "gd"])
def test_a_streamed_file_gives_the_same_linear_model(
    fastml, write, small_blocks, monkeypatch, solver
):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=400), "city": ["b"] * 200 + ["c", "a"] * 100})
    frame["y"] = 3 * frame["x"] + (frame["city"] == "a") + random.normal(size=400)
    frame.loc[::17, "x"] = frame.loc[:60, "city"] = None
    X, y = frame[["x", "city"]], frame["y"]
    expected = LinearRegression(missing="impute").train(X, y)
    monkeypatch.setattr("fastml.cli.training_data.TrainingData.whole", None)
    table = write(frame.to_csv(index=False))
    report = fastml(f"train linear {table} --solver {solver} -o m --json --plot p.png").json
    np.testing.assert_allclose(load("m").predict(X), expected.predict(X), atol=1e-4)
    assert load("m").training_score_ == pytest.approx(expected.score(X, y))
    assert (report["rows"], report["cells_imputed"]) == (400, X["x"].isna().sum())


def test_a_large_table_with_too_many_levels_to_stream_is_held_in_memory(
    fastml, write, small_blocks, monkeypatch
):
    monkeypatch.setattr("fastml.cli.train.MAX_GRAM_WIDTH", 50)
    monkeypatch.setattr(LinearRegression, "partial_fit", None)
    table = write("shop,y\n" + "".join(f"s{i % 60},{i % 60}\n" for i in range(600)))
    assert fastml(f"train linear {table} --json").json["score"]["r2"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("forest absent.csv", 1, "absent.csv: No such file"),
        ("forest .", 1, "directory"),
        (f"boost {CARS}", 2, "invalid choice"),
        (f"forest {CARS} --target prise", 1, "did you mean 'price'"),
        (f"forest {CARS} --solver gd", 2, "--solver does not apply to a forest model"),
        (f"linear {CARS} --C 2", 2, "--C does not apply to linear regression"),
        (f"quantile {SALES} --task classification", 2, "predicts numbers"),
        (f"forest {CARS} --trees 0", 2, "--trees"),
        (f"forest {CARS} --trees many", 2, "--trees"),
        (f"forest {CARS} --drop price --target price", 2, "contradict"),
        (f"forest {SALES} --task regression --target plan", 1, "line 2, column 'plan'"),
        (f"forest {CARS} -o nowhere/m", 2, "no folder nowhere"),
        (f"forest {CARS} -o .", 2, "is a folder"),
        (f"forest {CARS} -o a.png --plot ./a.png", 2, "already used"),
        (f"forest {CARS} --plot a.txt", 2, ".png"),
        (f"linear {CARS} --solver gd --no-standardize --learning-rate 1", 2, "--learning-rate"),
    ],
)
def test_mistakes_get_one_line(fastml, line, status, message):
    outcome = fastml(f"train {line}", status)
    assert message in outcome.err
    assert (outcome.out, outcome.err.count("\n")) == ("", 1)


def test_the_input_is_never_the_output(fastml, write):
    table = write(CARS.read_text())
    Path("link").symlink_to(table)
    for output in (table, f"./{table}", "link"):
        fastml(f"train linear {table} -o {output}", 2)
    assert Path(table).read_text() == CARS.read_text()


def test_a_failed_run_leaves_earlier_files_whole(fastml, write, monkeypatch):
    write("old model", "m"), write("old picture", "p.png")

    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(LinearRegression, "save", fill_the_disk)
    assert "No space" in fastml(f"train linear {CARS} -o m --plot p.png", 1).err
    assert {path.read_text() for path in Path().iterdir()} == {"old model", "old picture"}


def test_a_plot_without_matplotlib_fails_before_anything_is_read(fastml, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in fastml("train linear absent.csv --plot p.png", 1).err


def test_text_from_a_file_cannot_control_the_terminal(fastml, write):
    table = write("\x1b[2Jx,y\n" + "\x1b[31ma,\x1b]0;p\x07\nb,q\n" * 3)
    outcome = fastml(f"train tree {table}")
    assert "\x1b" not in outcome.out + outcome.err and r"\x1b[2Jx" in outcome.out


@pytest.mark.parametrize("target", ["churned", "spend"])
def test_the_auto_forest_says_what_it_chose(fastml, target):
    random = np.random.default_rng(0)
    spend = random.normal(size=600)
    table = {"noise": random.random(600), "spend": spend, "churned": np.where(spend > 0, "y", "n")}
    pd.DataFrame(table).to_csv("table.csv", index=False)
    report = fastml(f"train auto table.csv --target {target} -o auto.fastml --json").json
    assert report["score"]["measured_on"] == "held-out"
    assert report["choices"][-1].startswith("Estimated")
    assert list(report["importances"])[-1] == "noise"
    assert fastml("show auto.fastml --json").json["choices"] == report["choices"]
