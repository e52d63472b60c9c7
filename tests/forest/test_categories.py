"""Categories of many levels: ids do no harm, thin levels with signal are used."""

import numpy as np
import pandas as pd
import pytest

from fastml import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from tests.forest import tables


def normal_columns(random, n_rows):
    return pd.DataFrame(random.normal(size=(n_rows, 3)), columns=list("abc"))


def held_out(cls, X, y, n_training, seed=0, **arguments):
    model = cls(30, random_state=seed).train(X[:n_training], y[:n_training], **arguments)
    return model.score(X[n_training:], y[n_training:])


@pytest.mark.parametrize("task", ["numbers", "two classes", "rare class", "five classes"])
@pytest.mark.parametrize("is_coarse", [False, True])
def test_random_identifiers_do_no_harm(task, is_coarse):
    X, y = tables.regression(8000, 3, noise=1.5)
    edges = {"two classes": [0], "rare class": [3.5], "five classes": [-2, -0.5, 0.5, 2]}
    cls = RandomForestRegressor if task == "numbers" else RandomForestClassifier
    y = y if task == "numbers" else np.searchsorted(edges[task], y)
    plain = pd.DataFrame(X.round() if is_coarse else X, columns=list("abc"))
    marked = plain.assign(identifier=np.random.default_rng(1).integers(1200, size=8000).astype(str))
    without, with_them = (
        np.mean([held_out(cls, frame, y, 4000, seed) for seed in range(3)])
        for frame in (plain, marked)
    )
    assert with_them > without - 0.01


def test_thousands_of_levels_with_signal_are_used():
    random = np.random.default_rng(0)
    level, X = random.integers(3000, size=30_000), random.normal(size=(30_000, 3))
    y = random.normal(size=3000)[level] + X[:, 0] + 0.5 * random.normal(size=30_000)
    as_codes = pd.DataFrame(X).assign(level=level).rename(columns=str)
    codes, text = (
        RandomForestRegressor(20, random_state=0)
        .train(frame[:24_000], y[:24_000])
        .score(frame[24_000:], y[24_000:])
        for frame in (as_codes, as_codes.astype({"level": str}))
    )
    assert text > codes + 0.3


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_levels_of_two_rows_that_decide_the_target_are_used(scale):
    random = np.random.default_rng(0)
    level = np.arange(80) // 2
    seen, fresh = (pd.DataFrame({"a": level.astype(str), "b": random.random(80)}) for _ in range(2))
    y = random.normal(size=40)[level]
    predicted = RandomForestRegressor(random_state=0).train(seen, y * scale).predict(fresh) / scale
    assert np.mean((predicted - y) ** 2) < 0.25 * y.var()
    assert RandomForestClassifier(random_state=0).train(seen, y > 0).score(fresh, y > 0) > 0.95


@pytest.mark.parametrize("common", ["guest", None])
@pytest.mark.parametrize(("share", "n_ids"), [(0.1, 10**9), (0.5, 10**9), (0.8, 10**9), (0.3, 900)])
def test_a_common_level_among_ids_is_told_from_new_ids(share, n_ids, common):
    random = np.random.default_rng(0)
    X, is_guest = normal_columns(random, 4000), random.random(4000) < share
    ids = pd.Series(random.integers(n_ids, size=4000).astype(str), dtype=object)
    y = X["a"] + 3 * is_guest + 0.3 * random.normal(size=4000)
    score = held_out(RandomForestRegressor, X.assign(id=ids.mask(is_guest, common)), y, 3000)
    assert score > held_out(RandomForestRegressor, X.assign(guest=is_guest), y, 3000) - 0.01


@pytest.mark.parametrize("cls", [RandomForestRegressor, RandomForestClassifier])
def test_one_steady_level_does_not_excuse_identifiers(cls):
    random = np.random.default_rng(0)
    level = np.maximum(np.arange(-1000, 1000) // 2, 0)
    y = random.integers(2, size=2000) * (level > 0)
    model = cls(20, random_state=0).train({"a": level.astype(str)}, y)
    assert np.median([tree.get_n_leaves() for tree in model.estimators_]) == 2


@pytest.mark.parametrize("n_repeated", [10, 300, 3000])
def test_rows_entered_twice_do_not_make_an_id_important(n_repeated):
    random = np.random.default_rng(0)
    X = normal_columns(random, 5000).assign(id=np.arange(5000).astype(str))
    y = (X["a"] + X["b"] ** 2 + 0.3 * random.normal(size=5000) > 1).to_numpy()
    rows = np.r_[:3000, :n_repeated]
    model = RandomForestClassifier(30, random_state=0).train(X.iloc[rows], y[rows])
    assert model.feature_importances_[3] < 0.01
    assert model.score(X[3000:], y[3000:]) > 0.92


@pytest.mark.parametrize(
    ("n_visits", "jitter", "varying", "has_groups"),
    [
        (4, 0.02, 0, False),
        (4, 0.3, 0, False),
        (4, 0.05, 1, False),
        (30, 0.05, 0, False),
        (30, 0.5, 0, True),
        (30, 0.05, 3, True),
        (150, 0.5, 0, True),
    ],
)
def test_a_patients_id_does_no_harm_to_new_patients(n_visits, jitter, varying, has_groups):
    random = np.random.default_rng(0)
    patient = np.arange(6000) // n_visits
    X = normal_columns(random, 6000).iloc[patient].reset_index(drop=True)
    X += jitter * normal_columns(random, 6000)
    y = X.sum(axis=1) + 0.3 * random.normal(size=6000)
    X = X.assign(**{f"visit {k}": random.integers(4, size=6000) for k in range(varying)})
    groups = patient[:3000] if has_groups else None
    without, with_id = (
        held_out(RandomForestRegressor, table, y, 3000, groups=groups)
        for table in (X, X.assign(id=patient.astype(str)))
    )
    assert with_id > without - 0.015


def test_a_level_shared_by_a_few_groups_is_judged_by_its_groups():
    random = np.random.default_rng(0)
    patient = random.permutation(600).repeat(10)
    X = normal_columns(random, 6000)
    y = X["a"] + random.normal(size=600)[patient]
    without, with_family = (
        held_out(RandomForestRegressor, table, y, 4000, groups=patient[:4000])
        for table in (X, X.assign(family=(patient // 4).astype(str)))
    )
    assert with_family > without - 0.03


@pytest.mark.parametrize("n_others", [1, 12, 400])
@pytest.mark.parametrize("common", ["guest", None])
def test_an_unseen_level_behaves_like_the_rare_ones(n_others, common):
    levels = [common] * 1600 + [f"c{row % n_others}" for row in range(400)]
    for model in (RandomForestRegressor(10, random_state=0), DecisionTreeRegressor()):
        model.train({"customer": levels}, np.arange(2000) < 1600)
        assert model.predict({"customer": ["new", common]}).tolist() == [0, 1]


def test_rules_show_ordered_levels_and_gaps():
    sizes = pd.Categorical(["S", "M", "L", "L"], ["S", "M", "L", "XL"], ordered=True)
    model = DecisionTreeRegressor().train({"size": sizes}, [0, 0, 1, 1])
    assert model.tree_.describe(0) == ("size <= M", "size > M")
    model.train({"id": [None] * 50 + list(map(str, range(50)))}, np.arange(100) < 50)
    assert model.tree_.describe(0) == ("id is present", "id is missing")


def test_rules_spell_out_control_characters():
    X = {"a\tb": ["\x1b[2Jred", "two\nlines"]}
    rules = DecisionTreeRegressor().train(X, [0, 1]).rules()
    assert len(rules.splitlines()) == 2 and rules.replace("\n", "").isprintable()
    assert "a\\tb" in rules
