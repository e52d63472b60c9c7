"""Trees and forests inside scikit-learn."""

import numpy as np
import pytest
import sklearn
from scipy.sparse import csc_array
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastml
from tests.forest import tables

BOOTSTRAP = "a bootstrap draws a weighted row differently from its repeats"
EXCUSED = {
    "check_sample_weight_equivalence_on_dense_data": BOOTSTRAP,
    "check_sample_weight_equivalence_on_sparse_data": BOOTSTRAP,
}


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize(
    "kind", ["DecisionTree", "RandomForest", "ExtraTrees", "SelectionForest", "AutoForest"]
)
def test_passes_the_estimator_checks(kind, task):
    excused = None if kind == "DecisionTree" else EXCUSED
    results = check_estimator(
        getattr(fastml, kind + task)(), expected_failed_checks=excused, on_fail=None, on_skip=None
    )
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_search_over_a_calibrated_pipeline():
    X, y = tables.classification()
    forest = fastml.RandomForestClassifier(15, random_state=0)
    pipeline = make_pipeline(StandardScaler(), CalibratedClassifierCV(forest, cv=3))
    depth = "calibratedclassifiercv__estimator__max_depth"
    search = GridSearchCV(pipeline, {depth: [1, None]}, cv=3).fit(X, y)
    assert search.best_params_ == {depth: None}
    assert search.best_score_ > 0.8


def test_cross_validation_routes_groups_to_a_raw_frame():
    frame, y = tables.messy(3000)
    with sklearn.config_context(enable_metadata_routing=True):
        model = fastml.RandomForestRegressor(15, random_state=0).set_fit_request(groups=True)
        groups = {"groups": np.arange(3000) // 3}
        assert cross_val_score(model, frame, y, cv=GroupKFold(3), params=groups).min() > 0.85


def test_a_forest_is_a_sequence_of_its_trees():
    forest = fastml.RandomForestRegressor(4, max_depth=2)
    assert forest and forest.estimator.max_depth == 2 and not hasattr(forest, "estimator_")
    with pytest.raises(ValueError, match="not fitted"):
        len(forest)
    trees = forest.train(*tables.regression()).estimators_
    assert (len(forest), tuple(forest), forest[-1], forest[1:3]) == (4, trees, trees[3], trees[1:3])


@pytest.mark.parametrize("kind", [fastml.RandomForestClassifier, fastml.ExtraTreesClassifier])
def test_a_trees_random_state_grows_it_again(kind):
    X, y = tables.classification()
    forest = kind(2, bootstrap=False, warm_start=True, random_state=0).train(X, y)
    forest.set_params(n_estimators=4, random_state=None).train(X, y)
    assert len({tree.random_state for tree in forest}) == 4
    for tree in forest:
        assert tree.max_features_ == 2
        assert tables.same_trees(tree, clone(tree).train(X, y))


def test_friedman_mse_is_squared_error():
    X, y = tables.regression()
    first, second = (
        fastml.RandomForestRegressor(2, criterion=name, random_state=0).train(X, y)
        for name in ("friedman_mse", "squared_error")
    )
    assert tables.same_trees(first, second)


def test_the_nodes_answer_for_themselves():
    X, y = tables.regression()
    model = fastml.DecisionTreeRegressor().train(X, y)
    tree = model.tree_
    for rows in (X, csc_array(X)):
        np.testing.assert_array_equal(tree.apply(rows), model.apply(X))
        np.testing.assert_array_equal(tree.decision_path(rows).sum(axis=0).A1, tree.n_node_samples)
    assert tree.compute_feature_importances(normalize=False).sum() == pytest.approx(y.var())
