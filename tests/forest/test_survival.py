"""Random survival forests."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import fastml
from fastml import RandomSurvivalForest
from tests.forest import oracles, tables


def awkward(seed, n_rows):
    X, y, weights = tables.awkward(seed, n_rows)
    return X, y - y.min(), np.random.default_rng(seed + 99).random(n_rows) < 0.7, weights


@pytest.mark.parametrize("seed", range(12))
def test_every_split_has_the_highest_log_rank_score(seed):
    X, times, events, weights = awkward(seed, 90)
    forest = RandomSurvivalForest(1, bootstrap=False, max_features=None, split_search="exact")
    forest.set_params(random_state=seed).train(X, {"time": times, "event": events}, weights)
    tree, members = forest.ensemble.trees[0], tables.rows_by_node(forest.estimators_[0], X)
    assert tree.n_leaves > 5
    for node in np.flatnonzero(~tree.is_leaf):
        rows = members[node]
        scores = oracles.log_rank_scores(times[rows], events[rows], weights[rows])
        given = scores[:, None], weights[rows], "squared_error"
        found = oracles.split_loss(members[tree.children_left[node]][rows], *given)
        assert_allclose(found, oracles.least_split_loss(X[rows], *given, 3), atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_curves_and_risks_are_the_means_of_the_leaves(seed):
    X, times, events, weights = awkward(seed, 90)
    is_drawn, grid = weights.max() == 1, np.unique(times)
    forest = RandomSurvivalForest(3, bootstrap=bool(is_drawn), random_state=seed)
    forest.set_params(max_leaf_nodes=6 if seed % 4 == 1 else None)
    forest.train(X, {"time": times, "event": events}, weights)
    hazards = []
    for leaves, sample in zip(forest.apply(X).T, forest.estimators_samples_, strict=True):
        drawn = weights * np.bincount(sample, minlength=90)
        hazards += [[oracles.hazards(times, events, drawn * (leaves == at), grid) for at in leaves]]
    cumulative = np.cumsum(hazards, axis=2).mean(axis=0)
    survival = np.cumprod(1 - np.array(hazards), axis=2).mean(axis=0)
    assert_array_equal(forest.unique_times_, grid)
    assert_allclose(forest.predict_cumulative_hazard_function(X), cumulative)
    assert_allclose(forest.predict_survival_function(X), survival, atol=1e-12)
    assert_allclose(forest.predict(X), cumulative[:, np.isin(grid, times[events])].sum(axis=1))
    chosen = forest.predict_survival_function(X, times=[1e9, grid[3] + 1e-9, grid[3]])
    assert_allclose(chosen, survival[:, [-1, 3, 3]], atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_scores_are_harrells_c(seed):
    X, times, events, weights = awkward(seed, 120)
    y = {"time": times, "event": events}
    forest = RandomSurvivalForest(3, max_depth=2, oob_score=True, random_state=seed).train(X, y)
    expected = oracles.concordance(times, events, forest.predict(X), weights)
    assert_allclose(forest.score(X, y, weights), expected)
    risks = forest.oob_prediction_
    assert_allclose(
        forest.oob_score_,
        oracles.concordance(
            *(each[risks == risks] for each in (times, events, risks, risks * 0 + 1))
        ),
    )


def test_the_true_curves_are_found():
    (X, y), (new, _) = tables.survival(4000), tables.survival(300, seed=1)
    forest = RandomSurvivalForest(60, min_samples_leaf=30, random_state=0).train(X, y)
    truth = np.exp(-np.exp(1.5 * new[:, :1]) * [0.3, 1])
    assert np.abs(forest.predict_survival_function(new, times=[0.3, 1]) - truth).mean() < 0.05


def test_every_form_of_y_and_a_warm_start_give_the_same_forest():
    X, y = tables.survival()
    records = np.rec.fromarrays([y["event"], y["time"]], names="died,days")
    expected = RandomSurvivalForest(4, random_state=0).train(X, y).predict_survival_function(X)
    for form in (records, np.asarray(records), pd.DataFrame(y).astype(float)):
        forest = RandomSurvivalForest(2, warm_start=True, random_state=0).train(X, form)
        forest.set_params(n_estimators=4).train(X, form)
        assert_array_equal(forest.predict_survival_function(X), expected)
    with pytest.raises(ValueError, match="same event times"):
        forest.set_params(n_estimators=5).train(X, y | {"time": y["time"] + 1})
    search = GridSearchCV(RandomSurvivalForest(10, random_state=0), {"max_depth": [3]}, cv=2)
    assert search.fit(X, records).best_score_ > 0.7


def test_rows_of_no_weight_have_no_effect():
    (X, y), kept = tables.survival(), np.arange(400) % 3 > 0
    first = RandomSurvivalForest(3, random_state=0).train(X, y, kept * 1.0)
    second = RandomSurvivalForest(3, random_state=0).train(X[kept], pd.DataFrame(y)[kept])
    assert_array_equal(first.predict_survival_function(X), second.predict_survival_function(X))


def test_a_tree_keeps_at_most_a_step_for_each_event():
    X, y = tables.survival(3000)
    forest = RandomSurvivalForest(2, random_state=0).train(X, y)
    assert len(forest.ensemble.trees[0].values) <= 3 * y["event"].sum()
    small = RandomSurvivalForest(2, low_memory=True, random_state=0).train(X, y)
    assert_array_equal(small.predict(X), forest.predict(X))
    with pytest.raises(ValueError, match="low_memory=True has no curves"):
        small.predict_survival_function(X)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ({"time": [1, -2, 3], "event": [1, 0, 1]}, "cannot be negative"),
        ({"time": [1, 2, 3], "event": [0, 0, 0]}, "no event"),
        ({"time": [1, 2, 3], "event": [1, 2, 1]}, "not 2"),
        ({"time": [1, np.nan, 3], "event": [1, 0, 1]}, "NaN|missing"),
        ({"time": [1, 2, 3]}, "columns 'time' and 'event'"),
        (np.ones((3, 2)), "columns 'time' and 'event'"),
    ],
)
def test_bad_outcomes_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        RandomSurvivalForest().train(np.eye(3), y)


def test_a_step_outside_the_times_is_refused_on_loading():
    contents = RandomSurvivalForest(1).train(*tables.survival()).__getstate__()
    contents["state"]["ensemble"]["trees"]["values"][1] = 1e6
    with pytest.raises(ValueError, match="hazards are not valid"):
        RandomSurvivalForest().__setstate__(contents)


def test_risks_are_explained_and_exported():
    runtime = pytest.importorskip("onnxruntime")
    X, y = tables.survival()
    forest = RandomSurvivalForest(5, random_state=0).train(X, y)
    shap = fastml.explain.shap_values(forest, X)
    assert_allclose(shap.values.sum(axis=1) + shap.base, forest.predict(X), atol=1e-9)
    session = runtime.InferenceSession(fastml.to_onnx(forest).SerializeToString())
    exported = session.run(None, {session.get_inputs()[0].name: X})[0]
    assert_allclose(exported.ravel(), forest.predict(X), rtol=1e-5)


def test_curves_are_plotted():
    from matplotlib.figure import Figure

    X, y = tables.survival()
    forest, axes = RandomSurvivalForest(5).train(X, y), Figure().add_subplot()
    fastml.plot.survival_curves(
        forest, X[:2], names=["_a", "$b^$"], ax=axes
    ).figure.draw_without_rendering()
    assert_allclose(axes.lines[1].get_ydata()[1:], forest.predict_survival_function(X[1:2])[0])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_a", "$b^$"]


class OnPlainTargets(RandomSurvivalForest):
    """Takes the checks' targets as times of events."""

    def fit(self, X, y):
        return self.train(X, None if y is None else self._outcomes(y))

    def score(self, X, y):
        return super().score(X, self._outcomes(y))

    def _outcomes(self, y):
        times = np.abs(np.asarray(y).real.astype(float))
        return {"time": times, "event": np.ones(len(times))}


def test_passes_the_estimator_checks():
    results = check_estimator(OnPlainTargets(5), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
