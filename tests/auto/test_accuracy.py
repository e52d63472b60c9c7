"""The auto forest on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

from fastml import AutoForestClassifier, AutoForestRegressor, RandomForestRegressor


def normal(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    return random, random.normal(size=(n_rows, n_columns))


def held_out(model, X, y, n_rows, **arguments):
    model.set_params(random_state=0).train(X[:n_rows], y[:n_rows], **arguments)
    return model.score(X[n_rows:], y[n_rows:])


@pytest.mark.parametrize(
    ("truth", "least"),
    [
        (lambda X: X.sum(axis=1), 0.98),
        (lambda X: np.abs(X[:, :6]).sum(axis=1), 0.9),
        (lambda X: 3 * X[:, 0] * X[:, 1], 0.88),
        (lambda X: 5.0 * (X[:, 0] > 1), 0.96),
    ],
)
def test_it_learns_smooth_sums_interactions_and_steps(truth, least):
    random, X = normal(4000, 8)
    y = truth(X) + 0.3 * random.normal(size=4000)
    score = held_out(AutoForestRegressor(), X, y, 2000)
    assert score > max(least, held_out(RandomForestRegressor(30), X, y, 2000) - 0.01)


def test_on_pure_noise_it_predicts_the_base_rate():
    errors = []
    for seed in range(20):
        random, X = normal(500, 6, seed)
        y, labels = random.normal(size=500), random.random(500) < 0.3
        numbers = AutoForestRegressor(random_state=seed).train(X, y).predict(X)
        shares = AutoForestClassifier(random_state=seed).train(X, labels).predict_proba(X)[:, 1]
        errors += [abs(numbers - y.mean()).max(), abs(shares - labels.mean()).max()]
    assert np.mean(np.array(errors) < 1e-3) >= 0.9


@pytest.mark.parametrize("intercept", [0, -4])
def test_probabilities_are_calibrated(intercept):
    random, X = normal(30_000, 5)
    truth = expit(intercept + X[:, 0] + X[:, 1] * (X[:, 2] > 0))
    y = random.random(30_000) < truth
    model = AutoForestClassifier(random_state=0).train(X[:10_000], y[:10_000])
    shares, truth = model.predict_proba(X[10_000:])[:, 1], truth[10_000:]
    for rows in np.array_split(shares.argsort(), 5):
        assert shares[rows].mean() == pytest.approx(truth[rows].mean(), rel=0.15, abs=0.005)


def test_many_classes_come_near_their_true_probabilities():
    random, X = normal(5000, 4)
    truth = softmax(X @ random.normal(size=(4, 20)), axis=1)
    y = (truth.cumsum(axis=1) < random.random((5000, 1))).sum(axis=1)
    shares = AutoForestClassifier(random_state=0).train(X[:4000], y[:4000]).predict_proba(X[4000:])
    assert np.mean(np.sum(truth[4000:] * np.log(truth[4000:] / shares), axis=1)) < 0.12


@pytest.mark.parametrize("n_classes", [2, 4])
def test_separable_classes_are_never_certain(n_classes):
    X = normal(3000, 1)[1]
    y = np.digitize(X[:, 0], [0, 0.5, 1][: n_classes - 1])
    model = AutoForestClassifier(random_state=0).train(X, y)
    shares = model.predict_proba(np.vstack([X, [[-1e300], [np.inf]]]))
    assert 0 < shares.min() < shares.max() < 1
    assert model.score(X, y) > 0.995
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("cls", [AutoForestRegressor, AutoForestClassifier])
def test_the_validation_score_is_what_new_rows_get(cls):
    gaps = []
    for seed in range(8):
        random, X = normal(6000, 6, seed)
        y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] + 0.7 * random.normal(size=6000)
        model = cls()
        score = held_out(model, X, y > 0 if model.is_classifier else y, 1500)
        gaps.append(model.validation_score_ - score)
    assert -0.025 < np.mean(gaps) < 0.01 and np.abs(gaps).max() < 0.06


def test_groups_keep_its_choices_honest():
    random, subjects = normal(600, 4)
    group = np.arange(6000) // 10
    X = subjects[group] + 0.01 * random.normal(size=(6000, 4))
    y = (subjects[:, 0] + random.normal(size=600))[group]
    careless, careful = AutoForestRegressor(), AutoForestRegressor()
    score = held_out(careful, X, y, 3000, groups=group[:3000])
    assert score > held_out(careless, X, y, 3000)
    assert careless.validation_score_ > 0.95
    assert careful.validation_score_ == pytest.approx(score, abs=0.1)


def test_weights_move_the_probabilities():
    random, X = normal(4000, 3)
    y = random.random(4000) < expit(X[:, 0] - 2)
    model = AutoForestClassifier(random_state=0).train(X, y, np.where(y, np.exp(2), 1))
    assert np.mean(abs(model.predict_proba(X)[:, 1] - expit(X[:, 0]))) < 0.06


def test_rows_without_weight_have_no_effect():
    _, X = normal(600, 3)
    kept, y = np.arange(600) % 3 > 0, X[:, 0] ** 2
    weighted = AutoForestRegressor(random_state=0).train(X, np.where(kept, y, 1e30), 2.0 * kept)
    dropped = AutoForestRegressor(random_state=0).train(X[kept], y[kept])
    np.testing.assert_array_equal(weighted.predict(X), dropped.predict(X))


def test_outputs_count_alike_in_any_units():
    _, X = normal(2000, 3)
    y = np.c_[X[:, 0] * 1e200, np.abs(X[:, 1]) * 1e-200, X[:, 2] + 1e9, np.full(2000, 0.25)]
    assert held_out(AutoForestRegressor(), X, y, 1500) > 0.99


def test_sparse_input():
    X = sparse.random_array((3000, 500), density=0.05, rng=0).tocsr()
    y = (X[:, :5].sum(axis=1) > 0).astype(int)
    assert held_out(AutoForestClassifier(), X, y, 2000) > 0.98


@pytest.mark.parametrize("cycle", ["weekday", "time of day", "time of year"])
def test_a_date_gives_its_cycles(cycle):
    seconds = np.random.default_rng(0).integers(0, 30 * 365 * 86_400, 4000)
    when = pd.Series(pd.to_datetime(seconds, unit="s"))
    y = {
        "weekday": when.dt.day_of_week > 4,
        "time of day": when.dt.hour < 7,
        "time of year": when.dt.month == 12,
    }[cycle].to_numpy(float)
    model = AutoForestRegressor()
    assert held_out(model, pd.DataFrame({"when": when}), y, 3000) > 0.99
    assert "From when: weekday, time of year, time of day" in model.describe()


def test_predictions_stay_level_beyond_the_training_range():
    _, X = normal(1000, 2)
    model = AutoForestRegressor(random_state=0).train(X, X[:, 0])
    near, far, infinite = model.predict([[10, 0], [1e300, 0], [np.inf, 0]])
    assert near == far == infinite < 1.1 * X[:, 0].max()


@pytest.mark.parametrize("seed", range(3))
def test_a_sharp_boundary_does_not_run_the_weights_away(seed):
    X = normal(8000, 10, seed)[1]
    y = (X * X).sum(axis=1) > 9.34
    model = AutoForestClassifier(random_state=seed).train(X[:5000], y[:5000])
    shares = model.predict_proba(X[5000:])[:, 1]
    assert np.mean(-np.log(np.where(y[5000:], shares, 1 - shares))) < 0.15


def test_a_few_rows_of_many_clear_classes_are_learned():
    random, X = normal(1120, 400)
    y = np.arange(1120) % 7
    X[:, :100] += 1.5 * random.normal(size=(7, 100))[y]
    assert held_out(AutoForestClassifier(), X, y, 120) > 0.97
