"""Tools that read scikit-learn's trees, run on fastml's through `to_sklearn`."""

import dtreeviz
import numpy as np
import pytest
import shap
import treelite
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.tree import export_text, plot_tree

import fastml
from tests.forest import tables

X, LABELS = tables.classification(200)
X = X.astype(np.float32)
NUMBERS = tables.regression(200)[1]
GAPPY = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
MODELS = [
    fastml.DecisionTreeRegressor(max_depth=5),
    fastml.RandomForestRegressor(5, random_state=0),
    fastml.RandomForestClassifier(5, random_state=0),
    fastml.ExtraTreesClassifier(5, min_samples_leaf=4, random_state=0),
]


def trained(model):
    """Return scikit-learn's copy, and the model's own predictions or probabilities."""
    model.train(GAPPY, LABELS if model.is_classifier else NUMBERS)
    return fastml.to_sklearn(model), getattr(model, "predict_proba", model.predict)(GAPPY)


@pytest.fixture
def stump():
    return fastml.to_sklearn(
        fastml.DecisionTreeClassifier(max_depth=1).train(
            {"age": [20, 30, 40, 50, 60]}, ["no", "no", "yes", "yes", "yes"]
        )
    )


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_shap(model):
    copy, expected = trained(model)
    explained = shap.TreeExplainer(copy)(GAPPY)
    assert_allclose(explained.values.sum(axis=1) + explained.base_values, expected, atol=1e-9)
    assert_allclose(explained.values, fastml.explain.shap_values(model, GAPPY).values, atol=1e-9)


@pytest.mark.parametrize("model", MODELS[1:], ids=repr)
def test_treelite(model):
    copy, expected = trained(model)
    predicted = treelite.gtil.predict(treelite.sklearn.import_model(copy), GAPPY, nthread=1)
    assert_allclose(predicted.reshape(expected.shape), expected, atol=1e-6)


def test_plot_tree(stump):
    axes = FigureCanvasAgg(Figure()).figure.add_subplot()
    boxes = plot_tree(stump, feature_names=["age"], filled=True, ax=axes)
    assert boxes[0].get_text() == "age <= 35.0\ngini = 0.48\nsamples = 5\nvalue = [2, 3]"


def test_export_text(stump):
    lines = [line.strip("|- ") for line in export_text(stump, feature_names=["age"]).splitlines()]
    assert lines == ["age <= 35.00", "class: no", "age >  35.00", "class: yes"]


def test_dtreeviz(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model = fastml.DecisionTreeRegressor(max_depth=2).train(X, NUMBERS)
    view = dtreeviz.model(
        fastml.to_sklearn(model), X, NUMBERS, feature_names=list("abcde"), target_name="y"
    )
    leaves, sizes = np.unique(model.apply(X), return_counts=True)
    axes = Figure().add_subplot()
    view.leaf_sizes(ax=axes)
    assert [bar.get_height() for bar in axes.patches] == sizes.tolist()
    assert view.shadow_tree.predict(X[0]) == model.predict(X[:1])[0]
    graph = view.view().dot  # only laying it out needs Graphviz's program
    assert all(f"-> leaf{leaf} " in graph for leaf in leaves)
