"""AUC, log loss, thresholds, and what a report says about a rare class."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fastml import load
from tests.cli.tables import CARS, SALES


@pytest.fixture
def rare():
    """A class of 5%, which is never the likelier one."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=3000), "w": random.uniform(0.1, 3, 3000)})
    chances = 1 / (1 + np.exp(3.2 - 0.8 * frame["a"]))
    frame["y"] = np.where(random.random(3000) < chances, "fraud", "ok")
    frame.to_csv("t.csv", index=False)
    return frame, chances


@pytest.mark.parametrize("kind", ["auto", "linear", "forest --min-samples-leaf 100"])
def test_a_rare_class_that_is_missed_is_the_first_thing_said(fastml, rare, kind):
    frame, chances = rare
    out = fastml(f"train {kind} t.csv --drop w -o m").out
    first, advice = out.partition("Score on")[2].splitlines()[1:3]
    assert re.search(r"misses (9\d|100)\.\d% of the rows whose class is fraud", first)
    figures, truth = fastml("show m --json").json["scores"], (frame["y"] == "fraud", chances)
    auc, log_loss = list(figures.values())[-2:]
    assert auc == pytest.approx(metrics.roc_auc_score(*truth), abs=0.05)
    assert log_loss == pytest.approx(metrics.log_loss(*truth), abs=0.015)
    followed = fastml(f"evaluate m t.csv {advice.partition(' with ')[2]} --json").json["score"]
    assert followed["classes"]["fraud"]["recall"] > 0.5 and followed["balanced_accuracy"] > 0.6


def test_a_good_model_gets_no_warning(fastml):
    assert "Warning" not in fastml(f"train linear {SALES} --target plan").out


@pytest.mark.parametrize("weights", ["", "--weights w"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_figures_are_scikit_learns_over_any_blocks(fastml, small_blocks, n_classes, weights):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=500), "w": random.uniform(0.1, 3, 500)})
    y = pd.qcut(frame["a"] + random.normal(size=500), n_classes, labels=False)
    frame.assign(y=y).to_csv("t.csv", index=False)
    fastml("train tree t.csv --drop w --task classification --max-depth 4 -o m")
    found = fastml(f"evaluate m t.csv {weights} --json").json["score"]
    model, how = load("m"), {"sample_weight": frame["w"] if weights else None}
    shares, predicted = model.predict_proba(frame), model.predict(frame)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(pd.get_dummies(y), shares, **how))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, shares, **how))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, predicted, **how))
    expected = metrics.precision_recall_fscore_support(y, predicted, **how)
    for key, values in zip(["precision", "recall"], expected, strict=False):
        assert [each[key] for each in found["classes"].values()] == pytest.approx(values)


def test_one_class_has_no_auc(fastml, rare):
    fastml("train linear t.csv -o m")
    rare[0].query("y == 'ok'").to_csv("ok.csv", index=False)
    assert "AUC                undefined" in fastml("evaluate m ok.csv --plot p.png").out


@pytest.mark.parametrize("line", ["train linear t.csv", "evaluate m t.csv"])
def test_the_picture_has_both_curves(fastml, rare, line):
    fastml("train linear t.csv -o m")
    auc = fastml(f"{line} --plot p.svg --json").json["score"]["auc"]
    picture = Path("p.svg").read_text()
    assert "ROC curve" in picture and "Calibration" in picture and f"AUC {auc:.3f}" in picture


@pytest.mark.parametrize("option", ["fraud=0.1", "FRAUD=10%", "0.9"])
def test_a_threshold_decides_the_class(fastml, rare, option):
    fastml("train linear t.csv --drop w -o m")
    outcome = fastml(f"predict m t.csv --threshold {option} --probabilities --json")
    rows = pd.DataFrame(outcome.json)
    flagged = rows["prediction"] == "fraud"
    assert flagged.any() and flagged.equals(rows["probability_fraud"] >= 0.1)
    assert ("for the class ok" in outcome.err) == ("=" not in option)
    confusion = fastml(f"evaluate m t.csv --threshold {option} --json").json["score"]["confusion"]
    assert confusion["fraud"]["fraud"] == (flagged & (rare[0]["y"] == "fraud")).sum()
    assert fastml("predict m a=2").out == "ok\n"
    assert fastml(f"predict m a=2 --threshold {option}").out == "fraud\n"


def test_below_its_threshold_a_class_gives_way_to_the_likeliest_other(fastml, write):
    write("x,y\n" + "1,a\n" * 5 + "1,b\n" * 2 + "1,c\n" * 3)
    fastml("train tree table.csv -o m")
    answers = [fastml(f"predict m x=1 --threshold {t}").out for t in ("b=0.19", "b=0.21", "a=0.6")]
    assert answers == ["b\n", "a\n", "c\n"]


@pytest.mark.parametrize(
    ("training", "option", "message"),
    [
        (f"{CARS}", "0.5", "needs a classifier"),
        (f"{SALES} --target plan", "0.5", "one of basic, plus, premium"),
        (f"{SALES}", "maybe=0.5", "one of no, yes"),
        (f"{SALES}", "5", "not a probability"),
        (f"{SALES}", "nan", "not a probability"),
    ],
)
def test_a_threshold_that_means_nothing_is_refused(fastml, training, option, message):
    fastml(f"train tree {training} -o m")
    for command in ("predict", "evaluate"):
        assert message in fastml(f"{command} m {SALES} --threshold {option}", 2).err
