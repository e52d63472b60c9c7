import copy
import pickle
from functools import cached_property

import numpy as np
import pytest
from sklearn.metrics import r2_score

from fastml._errors import DataError, ParameterError
from fastml._estimator import r_squared
from tests.tiny_models import TinyClassifier, TinyRegressor, mixed_table

X, Y, LABELS = mixed_table()


class Caching(TinyRegressor):
    @cached_property
    def total(self):
        return self.values_.sum()


def test_fit_is_train():
    class Retrained(TinyRegressor):
        def train(self, X, y):
            return super().train(X, y)

    assert TinyRegressor.fit is TinyRegressor.train
    assert Retrained.fit is Retrained.train is not TinyRegressor.train


def test_parameters():
    model = TinyRegressor().set_params(random_state=3)
    assert model.get_params() == {"categorical_features": None, "random_state": 3}
    assert repr(model) == "TinyRegressor(random_state=3)"
    with pytest.raises(ParameterError, match="'depth'"):
        model.set_params(random_state=4, depth=1)
    assert model.random_state == 3


def test_use_before_training(tmp_path):
    with pytest.raises(ValueError, match="TinyRegressor is not fitted"):
        TinyRegressor().predict(X)
    with pytest.raises(ValueError, match="not fitted"):
        TinyRegressor().save(tmp_path / "model")


def test_failed_training_changes_nothing():
    model = TinyRegressor().train(X, Y)
    before = dict(vars(model))
    with pytest.raises(DataError):
        model.train([[1.0]], [np.nan])
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is before[name] for name in before)


def test_retraining_drops_what_the_earlier_training_left():
    model = Caching().train(X, Y)
    model.notes_, model.owner_ = {"target": "price"}, "sales"
    assert model.total == Y.sum()
    assert model.feature_names_in_.tolist() == list(X)
    model.train([[1.0]], [5.0])
    assert (model.total, model.n_features_in_, model.owner_) == (5, 1, "sales")
    assert not hasattr(model, "feature_names_in_") and not hasattr(model, "notes_")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_keep_foreign_attributes_but_not_caches(duplicate):
    model = Caching(categorical_features=["rooms"]).train(X, Y)
    model.notes_, model.owner, model.total = {"target": "price"}, "sales", 0
    twin = duplicate(model)
    assert (twin.notes_, twin.owner, twin.total) == (model.notes_, "sales", Y.sum())
    assert twin.schema_ == model.schema_ and twin.get_params() == model.get_params()
    assert not np.shares_memory(twin.rows_, model.rows_)
    np.testing.assert_array_equal(twin.predict(X), Y)
    assert vars(duplicate(Caching(random_state=1))) == vars(Caching(random_state=1))


def test_pickle_holds_arrays_uncompressed():
    model = TinyRegressor().train(X, Y)
    assert model.rows_.tobytes() in pickle.dumps(model)


def test_accuracy():
    model = TinyClassifier().train([[0], [1], [2]], ["a", "b", "c"])
    assert model.score([[0], [1], [2]], np.array(["a", "z", "c"])) == 2 / 3
    assert model.score([[0], [1]], ["a", "a"], sample_weight=[1, 3]) == 0.25
    with pytest.raises(DataError, match="cannot be compared"):
        model.score([[0], [1]], [0, 1])
    with pytest.raises(DataError, match="2 output"):
        model.score([[0]], [["a", "b"]])


@pytest.mark.parametrize("shape", [(30,), (30, 3)])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_r_squared_matches_scikit_learn_at_any_scale(shape, scale):
    random = np.random.default_rng(0)
    targets, noise = random.normal(size=(2, *shape))
    for weights in (None, random.integers(0, 3, 30) * 1.0):
        expected = r2_score(targets, targets + noise, sample_weight=weights)
        actual = r_squared(targets * scale, (targets + noise) * scale, weights)
        assert actual == pytest.approx(expected)


def test_r_squared_of_a_constant_or_one_row():
    constant = np.full(7, 0.1)
    assert r_squared(constant, constant, None) == 1
    assert r_squared(constant, constant + 1, None) == 0
    assert np.isnan(r_squared(constant[:1], constant[:1], None))
