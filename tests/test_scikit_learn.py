import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingRegressor, VotingClassifier
from sklearn.exceptions import ConvergenceWarning, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastml
from fastml._scikit_learn import warn_convergence
from tests.tiny_models import TinyClassifier, TinyRegressor, mixed_table


def expected_failures(estimator):
    return {"check_class_weight_classifiers": "a nearest row ignores how heavy the others are"}


@parametrize_with_checks(
    [TinyClassifier(), TinyRegressor()], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_kinds_are_recognised():
    assert is_classifier(TinyClassifier()) and not is_regressor(TinyClassifier())
    assert is_regressor(TinyRegressor()) and not is_classifier(TinyRegressor())


def test_search_and_calibration_take_a_raw_frame():
    columns, _, labels = mixed_table()
    frame = pd.DataFrame(columns)
    grid = {"class_weight": [None, "balanced"]}
    search = GridSearchCV(TinyClassifier(), grid, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(frame, labels).best_estimator_.score(frame, labels) == 1
    calibrated = CalibratedClassifierCV(TinyClassifier(), cv=2).fit(frame, labels)
    np.testing.assert_allclose(calibrated.predict_proba(frame).sum(axis=1), 1)


def test_pipelines_and_ensembles():
    X = np.linspace(0, 1, 60)[:, None]
    y = X[:, 0]
    pipeline = make_pipeline(StandardScaler(), TinyRegressor())
    assert cross_val_score(pipeline, X, y, cv=KFold(3, shuffle=True, random_state=0)).min() > 0.9
    assert "TinyRegressor" in pipeline.fit(X, y)._repr_html_()
    assert StackingRegressor([("a", TinyRegressor())]).fit(X, y).predict(X).shape == (60,)
    vote = VotingClassifier([("a", TinyClassifier())], voting="soft").fit(X, y > 0.5)
    assert vote.score(X, y > 0.5) == 1


def test_weights_are_routed_to_fit_and_score():
    random = np.random.default_rng(0)
    X, y, weights = random.integers(0, 3, (30, 1)), random.normal(size=30), random.random(30)
    expected = [
        TinyRegressor().fit(X[a], y[a], weights[a]).score(X[b], y[b], weights[b])
        for a, b in KFold(3).split(X)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            cross_val_score(TinyRegressor(), X, y, params={"sample_weight": weights})
        model = TinyRegressor().set_fit_request(sample_weight="w")
        model.set_score_request(sample_weight=True)
        metadata = {"w": weights, "sample_weight": weights}
        for routed in (model, pickle.loads(pickle.dumps(clone(model))), make_pipeline(model)):
            scores = cross_val_score(routed, X, y, cv=3, params=metadata)
            np.testing.assert_allclose(scores, expected)
        with pytest.raises(TypeError, match="colour"):
            model.set_fit_request(colour=True)


@pytest.mark.parametrize("kind", [fastml.RandomForestRegressor, fastml.QuantileForestRegressor])
def test_groups_go_to_the_splitter_and_to_a_forest_that_asks(kind):
    random = np.random.default_rng(0)
    X, y, groups = random.normal(size=(60, 2)), random.normal(size=60), np.arange(60) // 4

    def searched(forest):
        search = GridSearchCV(forest, {"max_depth": [3]}, cv=GroupKFold(2), error_score="raise")
        return search.fit(X, y, groups=groups).predict(X).tolist()

    forest = kind(3, max_depth=3, random_state=0)
    plain, grouped = (forest.fit(X, y, groups=each).predict(X).tolist() for each in (None, groups))
    with sklearn.config_context(enable_metadata_routing=True):
        assert searched(forest) == plain != grouped
        assert searched(forest.set_fit_request(groups=True)) == grouped


def test_requests_need_routing():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        TinyRegressor().set_fit_request(sample_weight=True)


def test_convergence_warning_is_scikit_learns_and_points_at_the_caller():
    with pytest.warns(ConvergenceWarning, match="slow") as caught:
        warn_convergence("slow")
    assert caught[0].filename == __file__


def test_linear_models_take_scikit_learns_lesser_names():
    X, y = np.array([[0, 1], [1, 1], [2, 1.0]]), [0, 2, 4]
    assert fastml.Ridge(solver="svd").fit(X, y).solver_ == "svd"
    lasso = fastml.Lasso(0.1).fit(X, y, check_input=False)
    assert lasso.sparse_coef_.nnz == 1
    np.testing.assert_array_equal(lasso.sparse_coef_.toarray(), [lasso.coef_])
    with pytest.raises(ValueError, match="NaN"):
        lasso.fit(X * np.nan, y, check_input=False)
