"""Whatever a file holds, loading either refuses it or gives a model that is safe to use."""

import contextlib
import random

import numpy as np
import pytest

import fastml
from fastml._errors import DataError, ModelFileError, ParameterError
from fastml._model_file import read_model_file, write_model_file
from tests.model_file.forge import seal
from tests.model_file.released import table, trained_models

MODELS = trained_models()
ROUNDS = 100
X = {name: column[:40] for name, column in table()[0].items()}
INTEGERS = [-(2**31), -2, -1, 0, 1, 2, 3, 255, 2**31 - 1, 2**62]
STRANGERS = [None, True, *INTEGERS, 2**70, 0.5, np.nan, "", "x", [], [[]], {}, (), np.zeros(0)]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # forged numbers overflow


@pytest.fixture(params=MODELS)
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    MODELS[request.param].save(tmp_path / "model")
    return tmp_path / "model"


def is_refused(path):
    try:
        model = fastml.load(path)
    except ModelFileError:
        return True
    with contextlib.suppress(DataError, ParameterError):
        assert len(model.predict(X)) == 40
        if isinstance(model, fastml.QuantileForestRegressor):
            model.predict_interval(X)
        if hasattr(model, "ensemble"):
            fastml.explain.shap_values(model, X)
    return False


def damaged_bytes(contents, chance):
    contents = bytearray(contents)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.randrange(len(contents))
        is_digit = chr(contents[at]) in "0123456789"
        contents[at] = chance.choice(b"0123456789-") if is_digit else chance.randrange(256)
    return contents


def damaged_array(array, chance):
    if array.size and array.dtype.kind in "fiu" and chance.random() < 0.7:
        array = array.copy()
        extremes = [np.nan, np.inf] if array.dtype.kind == "f" else []
        value = chance.choice([*INTEGERS, *extremes, array.size, array.max(), array.max() + 1])
        array.flat[chance.randrange(array.size)] = np.array(value).astype(array.dtype)
        return array
    flat = array.ravel()
    retyped = np.zeros(array.shape, chance.choice(["f4", "f8", "i4", "i8", "?", "U1", "O"]))
    return chance.choice([flat[1:], flat[:0], flat[::-1], np.tile(flat, 2), array[None], retyped])


def damaged_value(value, chance):
    """Return a copy with one change somewhere inside."""
    if isinstance(value, dict | list | tuple) and value and chance.random() < 0.95:
        changed = dict(value) if isinstance(value, dict) else list(value)
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.05:
            del changed[key]
        else:
            changed[key] = damaged_value(value[key], chance)
        return type(value)(changed)
    if isinstance(value, np.ndarray) and chance.random() < 0.9:
        return damaged_array(value, chance)
    return chance.choice(STRANGERS)


def test_damaged_bytes_are_refused(path):
    contents, chance = path.read_bytes(), random.Random(0)
    for _ in range(ROUNDS):
        damaged = damaged_bytes(contents, chance)
        path.write_bytes(damaged)
        assert is_refused(path) == (damaged != contents)


def test_damaged_bytes_under_a_valid_checksum(path):
    contents, chance = path.read_bytes()[:-4], random.Random(1)
    refusals = 0
    for _ in range(ROUNDS):
        path.write_bytes(seal(damaged_bytes(contents, chance)))
        refusals += is_refused(path)
    assert refusals > 0


def test_damaged_values_in_a_well_formed_file(path):
    contents, chance = read_model_file(path), random.Random(2)
    refusals = 0
    for _ in range(2 * ROUNDS):
        part = chance.choice(["parameters", "schema", "state", "state", "state"])
        write_model_file(path, contents | {part: damaged_value(contents[part], chance)})
        refusals += is_refused(path)
    assert 0 < refusals < 2 * ROUNDS
