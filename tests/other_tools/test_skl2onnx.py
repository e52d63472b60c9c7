"""Pipelines that end in a fastml model, exported by skl2onnx and run in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastml
from tests.forest import tables

X, NUMBERS = tables.regression(200)
GAPPY = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
WORDS = np.array(["low", "middle", "top"])[np.digitize(NUMBERS, [-1, 1])]
CASES = [
    (fastml.DecisionTreeRegressor(), NUMBERS + 1e9),
    (fastml.DecisionTreeClassifier(), np.zeros(200, int)),
    (fastml.RandomForestRegressor(5), np.column_stack([NUMBERS, X[:, 2]])),
    (fastml.RandomForestClassifier(6), NUMBERS > 0),
    (fastml.RandomForestClassifier(5), WORDS),
    (fastml.ExtraTreesClassifier(5, min_samples_leaf=4), WORDS),
    (fastml.SelectionForestRegressor(5), NUMBERS),
    (fastml.AutoForestRegressor(), NUMBERS),
    (fastml.AutoForestClassifier(), np.int8(NUMBERS > 0)),
    (fastml.RandomSurvivalForest(5), tables.survival(200)[1]),
    (fastml.Ridge(missing="impute"), NUMBERS),
    (fastml.PoissonRegressor(missing="impute"), abs(NUMBERS)),
    (fastml.LogisticRegression(missing="impute"), WORDS),
]

fastml.register_skl2onnx()


def run(exported, inputs):
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("model", "y"), CASES, ids=[type(model).__name__ for model, _ in CASES])
def test_every_kind_of_model_with_gaps(model, y, dtype):
    rows, tolerance = GAPPY.astype(dtype), 1e-5 if dtype == np.float32 else 1e-12
    pipeline = make_pipeline(StandardScaler(), model.set_params(random_state=0)).fit(rows, y)
    options = {"zipmap": False} if model.is_classifier else None
    results = run(skl2onnx.to_onnx(pipeline, rows[:1], options=options), {"X": rows})
    expected = getattr(pipeline, "predict_proba", pipeline.predict)(rows).reshape(len(rows), -1)
    assert results[-1].dtype == dtype
    assert_allclose(results[-1], expected, rtol=tolerance, atol=tolerance)
    if model.is_classifier:
        assert_array_equal(results[0], pipeline.predict(rows))


def test_encoded_text_and_the_default_dictionaries():
    frame = pd.DataFrame({"word": WORDS.astype(object), "size": np.float32(X[:, 1])})
    encoder = make_column_transformer((OneHotEncoder(), ["word"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, fastml.RandomForestClassifier(5)).fit(frame, WORDS)
    inputs = {name: column.to_numpy()[:, None] for name, column in frame.items()}
    labels, shares = run(skl2onnx.to_onnx(pipeline, frame[:1]), inputs)
    assert_array_equal(labels, pipeline.predict(frame))
    assert_allclose(pd.DataFrame(shares)[pipeline.classes_], pipeline.predict_proba(frame))


def test_float64_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=["a", "b b", "c", "d", "e"])
    model = fastml.LogisticRegression().train(frame, NUMBERS > 0)
    frame = frame.iloc[:, ::-1]
    exported = skl2onnx.to_onnx(model, frame[:1])
    columns = zip(exported.graph.input, frame.to_numpy().T, strict=True)
    _, shares = run(exported, {declared.name: column[:, None] for declared, column in columns})
    assert_allclose(pd.DataFrame(shares), model.predict_proba(frame), atol=1e-6)


def test_several_models_in_one_graph():
    models = [fastml.RandomForestRegressor(3), fastml.ExtraTreesRegressor(3), fastml.Lasso(0.1)]
    rows = X.astype(np.float32)
    vote = VotingRegressor(list(zip("abc", models, strict=True))).fit(rows, NUMBERS)
    (predicted,) = run(skl2onnx.to_onnx(vote, rows[:1], target_opset=15), {"X": rows})
    assert_allclose(predicted.ravel(), vote.predict(rows), atol=1e-5)


def test_refusals():
    for model, rows, reason in [
        (fastml.Ridge(), X, "not fitted"),
        (fastml.Ridge().train(X, NUMBERS), X[:, :2], "takes 5 columns, not 2"),
        (fastml.Ridge(categorical_features=[0]).train(X.round(), NUMBERS), X, "holds categories"),
        (fastml.DecisionTreeClassifier().train(X, X[:, :2] > 0), X, "one output"),
    ]:
        with pytest.raises(ValueError, match=reason):
            skl2onnx.to_onnx(model, rows[:1])
