"""The note on values far outside the training range."""

import pandas as pd
import pytest

from fastml import load
from tests.cli.tables import CARS


@pytest.mark.parametrize("kind", ["linear", "forest --trees 5"])
def test_a_typed_value(fastml, kind):
    fastml(f"train {kind} {CARS} -o m")
    outcome = fastml("predict m km=1000000")
    assert "km: 1,000,000 is far outside the training range of 15,900 to 244,000" in outcome.err
    assert float(outcome.out) == pytest.approx(load("m").predict({"km": 1e6})[0], abs=0.01)
    assert [fastml(f"predict m km={km}").err for km in (0, 100_000, 300_000, "")] == [""] * 4


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_table_gets_one_note_for_a_column(fastml, write, small_blocks, command):
    write("x,y\n" + "".join(f"{i / 4},{i}\n" for i in range(401)))
    fastml("train linear table.csv -o m")
    write("x,y\n" + "-51,1\n-50,1\n,1\n150,1\n151,1\n" * 200)
    (line,) = fastml(f"{command} m table.csv").err.splitlines()
    assert "x: 400 cells, such as -51, are far outside the training range of 0 to 100" in line


def test_dates_and_times(fastml):
    days = pd.date_range("2024-03-01", periods=20)
    waits = [f"0:{minute + 10}:00" for minute in range(20)]
    pd.DataFrame({"day": days, "wait": waits, "y": range(5, 25)}).to_csv("t.csv", index=False)
    fastml("train tree t.csv -o m")
    assert fastml("predict m day=2024-03-25 wait=0:15:00").err == ""
    notes = fastml("predict m day=2042-03-05 wait=9:00:00").err
    assert "2042-03-05 is far outside the training range of 2024-03-01 to 2024-03-20" in notes
    assert "32,400 s is far outside the training range of 600 s to 1,740 s" in notes


@pytest.mark.parametrize("notes", [{}, {"ranges": 3}, {"ranges": {"km": ["a", None]}}])
def test_a_model_without_ranges_predicts_quietly(fastml, notes):
    fastml(f"train linear {CARS} -o m")
    expected, model = fastml("predict m km=1000000").out, load("m")
    model.notes_ = notes
    model.save("m")
    assert fastml("predict m km=1000000")[1:] == (expected, "")
