"""Every estimator survives saving, and files that earlier releases wrote still open, whole."""

import copy
import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import fastml
from tests.forest import tables
from tests.model_file.released import answers, trained_models

SAVED = sorted(Path(__file__).with_name("saved").glob("*/*.fastml"))
PICKLED = sorted(Path(__file__).with_name("saved").glob("*/pickles.gz"))
MODELS = trained_models()


def test_every_estimator_has_a_saved_file():
    saved = {type(fastml.load(path)).__name__ for path in SAVED}
    assert saved == {name for name in fastml.__all__ if name[0].isupper()}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_released_file_gives_its_recorded_answers(path):
    assert_recorded_answers(fastml.load(path))


@pytest.mark.parametrize("path", PICKLED, ids=lambda path: path.parent.name)
def test_released_pickles_give_their_recorded_answers(path):
    models = pickle.loads(gzip.decompress(path.read_bytes()))
    assert set(models) == {file.stem for file in path.parent.glob("*.fastml")}
    for model in models.values():
        assert_recorded_answers(model)


def assert_recorded_answers(model):
    actual = answers(model)
    for name, expected in model.notes_.items():
        # Linear models, softmax and SciPy's quantiles agree across CPUs only to rounding.
        has_link = name == "predict_proba" and hasattr(model, "decision_function")
        if expected.dtype.kind == "f" and (
            hasattr(model, "coef_") or has_link or name == "interval"
        ):
            np.testing.assert_allclose(actual[name], expected, rtol=1e-9, err_msg=name)
        else:
            np.testing.assert_array_equal(actual[name], expected, err_msg=name)


@pytest.mark.parametrize("name", MODELS)
def test_files_pickles_and_copies_keep_every_bit(name, tmp_path):
    model = MODELS[name]
    model.save(tmp_path / "model")
    copies = (
        fastml.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    )
    for other in copies:
        assert other.get_params() == model.get_params()
        np.testing.assert_equal(answers(other), answers(model))


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_forest_file_is_under_a_fifth_of_a_pickle(is_weighted, tmp_path):
    X, y = tables.regression(3000)
    weights = np.random.default_rng(0).uniform(0.9, 1.1, 3000) if is_weighted else None
    fastml.RandomForestRegressor(10).train(X, y, weights).save(tmp_path / "model")
    reference = pickle.dumps(RandomForestRegressor(10).fit(X, y, weights))
    assert (tmp_path / "model").stat().st_size < len(reference) / 5
