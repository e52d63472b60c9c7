import dask.array as da
import numpy as np
import pandas as pd
import pytest

import fastml
from fastml._errors import DataError, ParameterError
from tests.cluster.parts import frames
from tests.forest.tables import classification, messy, regression


def test_arrays(client):
    X, y = classification()
    model = fastml.RandomForestClassifier(3, random_state=0).train(X, np.array(list("abc"))[y])
    features = da.from_array(X, ((150, 0, 250), 2))
    for method in ("predict", "predict_proba"):
        lazy, expected = fastml.dask.predict(model, features, method), getattr(model, method)(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert np.array_equal(client.compute(lazy).result(), expected)


def test_frames_keep_their_index(client):
    X, y = messy()
    model = fastml.LogisticRegression(missing="impute").train(X, np.where(y > 3, "high", "low"))
    (features,) = frames(X[X.columns[::-1]])
    features, X = features[features.index.to_series() >= 250], X[250:]
    labels = client.compute(fastml.dask.predict(model, features)).result()
    assert labels.to_dict() == dict(zip(X.index, model.predict(X), strict=True))
    shares = client.compute(fastml.dask.predict(model, features, "predict_proba")).result()
    pd.testing.assert_frame_equal(
        shares,
        pd.DataFrame(model.predict_proba(X), X.index, ["high", "low"]),
        check_column_type=False,
    )


def test_it_is_lazy_and_keeps_the_model_as_it_was():
    (X, y), calls = regression(), []
    features = da.from_array(X, 200).map_blocks(lambda block: calls.append(1) or block, meta=X[:0])
    model = fastml.Ridge().train(X, y)
    lazy, expected = fastml.dask.predict(model, features), model.predict(X)
    later = fastml.dask.predict(model.train(X, -y), features)
    assert not calls
    np.testing.assert_allclose(da.compute(lazy, later, scheduler="sync"), [expected, -expected])


def test_faults_are_named():
    X, y = classification()
    model, features = fastml.DecisionTreeClassifier(), da.from_array(X)
    with pytest.raises(ValueError, match="DecisionTreeClassifier"):
        fastml.dask.predict(model, features)
    model.train(X, np.column_stack([y, y]))
    with pytest.raises(ParameterError, match="a table for each output"):
        fastml.dask.predict(model, features, "predict_proba")
    with pytest.raises(ParameterError, match="method"):
        fastml.dask.predict(model, features, "decision_function")
    with pytest.raises(DataError, match="not a Dask array"):
        fastml.dask.predict(model, X)
