"""Models that an earlier release's command saved read its files to the same predictions."""

import io
import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastml import load, read_table
from tests.cli.released import MODELS, TABLES

SAVED = Path(__file__).with_name("saved") / "0.1.0"


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("name", MODELS)
def test_the_command_and_python_predict_as_that_command_did(fastml, name, table):
    expected = pd.read_csv(SAVED / f"{name}-{table}.csv")
    model, path = SAVED / f"{name}.fastml", SAVED / f"{table}.csv"
    out = fastml(f"predict {model} {path}" + " --probabilities" * (name == "logistic")).out
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, rtol=1e-12)
    text = pd.read_csv(path, sep=None, engine="python", dtype=str, keep_default_na=False)
    predicted = load(model).predict(text.rename(columns=str.lower))
    pd.testing.assert_series_equal(
        pd.Series(predicted, name="prediction"), expected["prediction"], rtol=1e-12
    )


def test_units_move_from_the_notes_into_the_schema(fastml):
    pickled = pickle.loads((SAVED / "linear.pickle").read_bytes())
    for model in (load(SAVED / "linear.fastml"), pickled):
        units = {column.name: column.unit for column in model.schema_.columns if column.unit}
        assert units == {"share": "%", "rate": "±1", "fee": "$", "trip": "km"}
        assert model.notes_ == {"target": "price", "target_kind": "number", "target_unit": "€"}
    score = fastml(f"evaluate {SAVED / 'linear.fastml'} {SAVED / 'respelled.csv'} --json").json
    predicted = pd.read_csv(SAVED / "linear-respelled.csv")["prediction"]
    errors = read_table(SAVED / "respelled.csv", text=["CITY", "PLAN"])["PRICE"] - predicted
    assert_allclose(score["score"]["mean_absolute_error"], errors.abs().mean())
