"""Trees and forests inside scikit-learn."""

import numpy as np
import pytest
import sklearn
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
