from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics

from fastml import DecisionTreeRegressor, Ridge, load
from tests.cli.tables import CARS, SALES, TEST


def test_regression_scores_add_up_over_blocks(fastml, write, small_blocks):
    fastml(f"train linear {CARS} -o m")
    frame = pd.DataFrame({"km": range(1000, 400_000, 997)})
    frame["price"] = 9000 - frame["km"] // 40 + frame["km"] % 300
    table = write(frame.to_csv(index=False) + "5,\n")
    report = fastml(f"evaluate m {table} --json --plot p.svg").json
    pair = frame["price"], load("m").predict(frame[["km"]])
    assert report["rows_without_target"] == 1
    assert report["score"] == {
        "measured_on": "test",
        "rows": len(frame),
        "r2": pytest.approx(metrics.r2_score(*pair)),
        "root_mean_squared_error": pytest.approx(metrics.root_mean_squared_error(*pair)),
        "mean_absolute_error": pytest.approx(metrics.mean_absolute_error(*pair)),
    }
    assert "<svg" in Path("p.svg").read_text()


def test_classification_scores(fastml, write, small_blocks):
    fastml(f"train forest {SALES} --trees 10 -o m")
    frame = pd.read_csv(TEST).drop(columns="customer_id")
    pair = frame.pop("churned"), load("m").predict(frame)
    respelled = write(TEST.read_text().replace(",yes", ",TRUE").replace(",no\n", ",FALSE\n"))
    score = fastml(f"evaluate m {respelled} --json").json["score"]
    assert score["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    assert score["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert score["confusion"]["no"]["yes"] == metrics.confusion_matrix(*pair)[0, 1]


def test_a_new_class_counts_as_wrong_and_a_missing_one_is_skipped(fastml, write):
    write("x,y\n1,3\n2,4\n1,3\n")
    fastml("train tree table.csv -o m")
    write("x,y\n1,3.0\n2,5\n2,NA\n")
    outcome = fastml("evaluate m table.csv --json --plot p.png")
    assert (outcome.json["score"]["accuracy"], outcome.json["rows_without_target"]) == (0.5, 1)
    assert "never predicts 5" in outcome.err


def test_a_model_from_python_needs_to_be_told_its_target(fastml):
    frame = pd.read_csv(CARS)
    model = Ridge().train(frame[["km"]], frame["price"])
    model.save("m")
    assert "--target" in fastml(f"evaluate m {CARS}", 2).err
    score = fastml(f"evaluate m {CARS} --target PRICE --json").json["score"]
    assert score["r2"] == pytest.approx(model.score(frame[["km"]], frame["price"]))


@pytest.mark.parametrize(
    ("kind", "learned"),
    [
        ("linear", "log-odds of yes ="),
        ("forest --trees 10", "Out-of-bag accuracy"),
        ("tree", "support_calls <="),
        ("selection --trees 10", "Most important columns"),
    ],
)
def test_show(fastml, kind, learned):
    fastml(f"train {kind} {SALES} -o m")
    text = fastml("show m").out
    assert learned in text and "Target: churned (classification into no, yes)" in text
    plan = {"name": "plan", "type": "text", "values": ["basic", "plus", "premium"]}
    assert fastml("show m --json").json["columns"][0] == plan


def test_show_says_that_a_model_from_python_has_only_impurity_importance(fastml):
    DecisionTreeRegressor().train({"a": [1, 2, 3], "b": [1, 1, 2]}, [1, 2, 4]).save("m")
    text = fastml("show m").out
    assert "share of the impurity removed" in text and "trained in Python" in text
    fastml(f"train tree {SALES} -o m")
    assert "impurity" not in fastml("show m").out


def test_only_a_survival_forest_is_evaluated_with_an_event(fastml):
    fastml(f"train linear {CARS} -o m")
    assert "only to a survival forest" in fastml(f"evaluate m {CARS} --event km", 2).err


def test_show_draws_a_tree(fastml):
    fastml(f"train tree {SALES} -o m")
    fastml("show m --depth 2 --plot tree.pdf")
    assert Path("tree.pdf").read_bytes().startswith(b"%PDF")
