"""The kinds `extra-trees` and `survival`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastml import load
from tests.forest import tables


def write_patients(words=(0, 1)):
    X, y = tables.survival(300)
    frame = pd.DataFrame(X).add_prefix("x").assign(days=y["time"])
    frame["died"] = np.array(words, object)[y["event"] * 1]
    frame.loc[0, "died"] = None
    frame.to_csv("patients.csv", index=False)
    return frame[1:].drop(columns=["days", "died"]), pd.DataFrame(y)[1:]


@pytest.mark.parametrize("words", [(0, 1), ("no", "yes")])
def test_a_survival_forest_goes_through_every_command(fastml, words):
    X, y = write_patients(words)
    train = "train survival patients.csv --target days --event died --trees 20 -o m.fastml"
    report, model = fastml(f"{train} --json").json, load("m.fastml")
    assert (report["task"], report["rows"], report["rows_without_target"]) == ("survival", 299, 1)
    assert report["score"]["concordance"] == model.oob_score_ > 0.7
    assert next(iter(report["importances"])) == "x0" and "died" not in report["importances"]
    score = fastml("evaluate m.fastml patients.csv --json").json["score"]
    assert score["concordance"] == pytest.approx(model.score(X, y))
    assert "concordance" in fastml("evaluate m.fastml patients.csv --plot curves.svg").out
    assert "percentile of risk" in Path("curves.svg").read_text()
    assert "Out-of-bag concordance" in fastml("show m.fastml").out
    assert len(fastml("predict m.fastml patients.csv").out.splitlines()) == 301


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("survival patients.csv --target days", "needs --target TIME and --event"),
        ("survival patients.csv --target days --event died", "must hold 1 and 0"),
        ("survival patients.csv --target days --event days", "cannot be the target"),
        ("forest patients.csv --target days --event died", "only to a survival forest"),
    ],
)
def test_wrong_events_are_refused(fastml, options, message):
    write_patients(("alive", "dead"))
    assert message in fastml(f"train {options}", 2 if "hold" not in message else 1).err


def test_extra_trees_are_scored_on_held_out_rows(fastml):
    X, y = tables.regression()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("table.csv", index=False)
    report = fastml("train extra-trees table.csv --trees 20 --json").json
    assert (report["model"], report["score"]["measured_on"]) == ("ExtraTreesRegressor", "held-out")
    assert 0.8 < report["score"]["r2"] < 0.99 and next(iter(report["importances"])) == "x0"
