import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml._errors import ModelFileError
from fastml._model_file import read_model_file, write_model_file
from tests.tiny_models import TinyClassifier, TinyRegressor, mixed_table, publish

X, Y, LABELS = mixed_table()


@pytest.fixture
def path(tmp_path, monkeypatch):
    publish(monkeypatch)
    TinyRegressor().train(X, Y).save(tmp_path / "model.fastml")
    return tmp_path / "model.fastml"


@pytest.mark.parametrize(
    "labels", [LABELS, LABELS.astype(object), LABELS.astype("S"), Y > 2, X["rooms"], X["day"]]
)
def test_round_trip(path, labels):
    model = TinyClassifier(categorical_features=["rooms"]).train(X, labels)
    model.notes_ = {"target": "price", "units": ["€"]}
    model.save(path)
    loaded = fastml.load(str(path))
    assert (repr(loaded), loaded.schema_) == (repr(model), model.schema_)
    assert loaded.notes_ == model.notes_
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    loaded.save(path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()


def test_what_could_not_be_loaded_is_not_saved(path):
    class Mine(TinyRegressor):
        pass

    before = path.read_bytes()
    with pytest.raises(ModelFileError, match="use pickle for a subclass"):
        Mine().train(X, Y).save(path)
    with pytest.raises(ModelFileError, match=r"parameters\['random_state'\]"):
        TinyRegressor(random_state=print).train(X, Y).save(path)
    with pytest.raises(ModelFileError, match="Interval"):
        TinyClassifier().train(X, pd.cut(Y, 3)).save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"class": "os.system"}, "not an estimator"),
        ({"class": "load"}, "not an estimator"),
        ({"class": "Any"}, "not an estimator"),
        ({"class": 3}, "does not name an estimator"),
        ({"parameters": {"depth": 1}}, "no parameter 'depth'.*newer"),
        ({"schema": []}, "schema is malformed"),
        ({"state": {}}, "malformed.*rows_"),
        ({"state": {"rows_": np.zeros((2, 4))}}, r"rows should have shape \(None, 5\)"),
    ],
)
def test_bad_contents(path, change, message):
    write_model_file(path, read_model_file(path) | change)
    with pytest.raises(ModelFileError, match=f"cannot load .*model.fastml: .*{message}"):
        fastml.load(path)


def test_parameters_newer_than_the_file_take_their_defaults(path):
    write_model_file(path, read_model_file(path) | {"parameters": {}})
    assert repr(fastml.load(path)) == "TinyRegressor()"


def test_loading_and_predicting_import_nothing_heavy(path):
    script = """
import sys, fastml
sys.path.append(sys.argv[2])
from tiny_models import TinyRegressor
fastml.TinyRegressor = TinyRegressor
fastml.__all__.append("TinyRegressor")
row = {"size": [1.0], "city": ["Oslo"], "new": [True], "day": ["2024-02-01"], "rooms": [2]}
fastml.load(sys.argv[1]).predict(row)
try:
    TinyRegressor().predict(row)
except AttributeError:
    print(*sys.modules)
"""
    command = [sys.executable, "-c", script, path, Path(__file__).parent]
    output = subprocess.check_output(command, text=True).split()
    heavy = {"scipy", "pandas", "pyarrow", "sklearn", "numpy.random", "numpy.ma", "hashlib"}
    assert "fastml" in output and not heavy & set(output)
