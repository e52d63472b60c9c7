"""Every kind is scored on rows that it did not train on, checked where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastml import LinearRegression, load
from fastml.cli.arguments import FAMILIES, KIND_NAMES
from fastml.cli.kinds import KINDS

OF_NUMBERS = [
    "auto",
    "linear",
    "linear --alpha auto",
    "forest --trees 40",
    "extra-trees --trees 10",
    "tree",
    "selection --trees 10",
    "quantile --trees 40 --min-samples-leaf 1",
]
SURVIVAL = "survival --trees 40 --target y --event died"


def save(X, name="t.csv", **columns):
    pd.DataFrame(X).add_prefix("x").assign(**columns).to_csv(name, index=False)


def score(fastml, kind, options=""):
    word, _, rest = kind.partition(" ")
    return fastml(f"train {word} t.csv {rest} {options} --json").json["score"]


def test_the_grammar_offers_every_kind():
    assert {name.split()[0] for name in KINDS} == set(KIND_NAMES)
    assert {name.split()[-1] for name in KINDS if "--family" in name} == set(FAMILIES)


def test_a_wide_linear_model_looks_no_better_than_it_is(fastml):
    random = np.random.default_rng(0)
    for name, n_rows in [("t.csv", 1000), ("new.csv", 2000)]:
        X = random.normal(size=(n_rows, 200)).round(2)
        save(X, name, y=X[:, 0] + random.normal(size=n_rows))
    for kind in ("forest --max-features 0.3", "linear"):
        reported = score(fastml, kind, "-o m")
        truth = fastml("evaluate m new.csv --json").json["score"]["r2"]
        assert reported["rows"] == 1000 and reported["r2"] == pytest.approx(truth, abs=0.08)
    assert fastml("evaluate m t.csv --json").json["score"]["r2"] > 0.55


@pytest.mark.parametrize("kind", [*OF_NUMBERS, "linear --family gamma", "linear --absorb x0"])
def test_noise_cannot_be_predicted(fastml, kind):
    random = np.random.default_rng(0)
    save(random.integers(30, size=(150, 30)), y=random.gamma(3, size=150))
    found = score(fastml, kind)
    assert found["measured_on"] != "training" and found["rows"] == 150 and found["r2"] < 0.03


@pytest.mark.parametrize("kind", [*OF_NUMBERS, SURVIVAL])
def test_groups_are_held_out_whole(fastml, kind):
    """Each patient's rows nearly repeat, and nothing carries over to another patient."""
    random, patient = np.random.default_rng(0), np.tile(np.arange(60), 8)
    X = random.normal(size=(60, 40))[patient] + 0.01 * random.normal(size=(480, 40))
    y = random.uniform(1, 2, 60)[patient]
    save(X, y=y, patient=patient, **({"died": 1} if kind == SURVIVAL else {}))
    key, chance = ("concordance", 0.5) if kind == SURVIVAL else ("r2", 0)
    assert score(fastml, kind, "--drop patient")[key] > chance + 0.3
    assert score(fastml, kind, "--groups patient -o m")[key] < chance + 0.12
    assert "patient" not in load("m").schema_.names


@pytest.mark.parametrize("kind", OF_NUMBERS)
def test_weights_reach_the_model_and_its_score(fastml, kind):
    """Heavy rows have y = x and light ones y = -x; at 99 to 1 the best R² is 0.96."""
    x, is_heavy = np.repeat([-1.0, 0, 1], 200), np.arange(600) % 2 == 0
    save(x, y=np.where(is_heavy, x, -x), w=np.where(is_heavy, 99, 1))
    assert score(fastml, kind, "--drop w")["r2"] < 0.03
    found = score(fastml, kind, "--weights w -o m")
    assert found["weighted"] and found["r2"] == pytest.approx(0.96, abs=0.01)
    assert float(fastml("predict m x0=1").out) == pytest.approx(0.98, abs=0.04)
    again = fastml("evaluate m t.csv --weights w --json").json["score"]
    assert again["r2"] == pytest.approx(0.96, abs=0.01)


def test_weights_reach_a_survival_forest(fastml):
    x, is_heavy = np.linspace(1, 2, 400), np.arange(400) % 2 == 0
    save(x, y=np.where(is_heavy, x, 3 - x), died=1, w=np.where(is_heavy, 99, 1))
    assert score(fastml, SURVIVAL, "--drop w")["concordance"] < 0.6
    assert score(fastml, SURVIVAL, "--weights w")["concordance"] > 0.9


def test_kinds_are_scored_on_the_same_rows_of_a_large_table(fastml, monkeypatch):
    monkeypatch.setattr("fastml.cli.held_out._ENOUGH_TO_SCORE", 100)
    random = np.random.default_rng(0)
    save(random.normal(size=1000), y=random.normal(size=1000))
    scores = [score(fastml, kind) for kind in ("linear", "forest", "tree", "auto")]
    spreads = [each["root_mean_squared_error"] ** 2 / (1 - each["r2"]) for each in scores]
    assert {each["rows"] for each in scores} == {200}
    assert_allclose(spreads, spreads[0])


def test_a_streamed_table_is_scored_on_rows_kept_back(fastml, small_blocks, monkeypatch):
    monkeypatch.setattr("fastml.cli.training_data.TrainingData.whole", None)
    random = np.random.default_rng(0)
    X, y, w = random.normal(size=(150, 30)), random.normal(size=150), random.uniform(1, 2, 150)
    save(X, y=y, w=w)
    found = score(fastml, "linear", "--weights w -o m")
    assert found["measured_on"] == "held-out" and found["r2"] < 0 < load("m").training_score_
    assert "coefficient_table" not in fastml("show m --json").json
    assert_allclose(load("m").coef_, LinearRegression().train(X, y, w).coef_, atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "rows", "options"),
    [
        ("linear", 6, "--drop shop"),
        ("tree", 40, "--groups shop"),
        ("forest", 40, "--groups shop"),
        ("linear", 40, "--drop shop --target rare"),
    ],
)
def test_a_score_on_training_rows_says_that_it_flatters(fastml, kind, rows, options):
    x = np.sqrt(np.arange(rows))
    save(x, shop="a", rare=(x == 1) * 1, y=x**3)
    out = fastml(f"train {kind} t.csv {options}").out
    assert f"Score on {rows} training rows" in out and "flatters" in out


def test_a_class_that_a_fold_lacks_has_no_chance_there(fastml):
    save(np.r_[[0.0] * 20, 1, [2] * 20], y=[*"a" * 20, "b", *"c" * 20])
    found = score(fastml, "tree")
    assert found["measured_on"] == "held-out" and found["accuracy"] == 40 / 41
    assert found["log_loss"] == pytest.approx(-np.log(2**-52) / 41)


@pytest.mark.parametrize("option", ["groups", "weights"])
def test_standard_errors_allow_for_groups_and_weights(fastml, option):
    random, shop = np.random.default_rng(0), np.arange(300) % 30 + 1
    X, y = random.normal(size=(31, 1))[shop], random.normal(size=31)[shop]
    save(X, y=y, shop=shop)
    table = fastml(f"train linear t.csv --{option} shop -o m --json").json["coefficient_table"]
    weights, groups = (None, shop) if option == "groups" else (shop, None)
    expected = LinearRegression().train(X, y, weights).summary(X, y, weights, groups=groups)
    assert table["errors"] == expected.errors != "classical"
    assert_allclose([term["standard_error"] for term in table["terms"]], expected.standard_errors)
    assert fastml("show m --json").json["coefficient_table"] == table


def test_a_group_can_be_a_feature_too_and_rows_without_weight_are_counted(fastml):
    save(np.sqrt(np.arange(30)), y=np.arange(30) ** 2, shop=[*"abc"] * 10, w=[0, 0, 0, *[2] * 27])
    outcome = fastml("train linear t.csv --groups shop --use shop --weights w --alpha auto -o m")
    assert "Skipped 3 rows with a weight of 0" in outcome.out and "Target: y" in outcome.out
    assert load("m").schema_.names == ["x0", "shop"]


@pytest.mark.parametrize(
    ("cells", "options", "status", "message"),
    [
        ("1 -1 1", "--weights w", 1, "line 3, column 'w': a weight must be a number"),
        ("1 1 ", "--weights w", 1, "line 4, column 'w': a weight must be a number"),
        ("1 heavy 1", "--weights w", 1, "line 3, column 'w'"),
        ("0 0 0", "--weights w", 1, "no row has a target and a weight above 0"),
        ("a  b", "--groups w", 1, "line 3, column 'w': the group is missing"),
        ("1 2 3", "--groups v", 1, "'v'"),
        ("1 2 3", "--groups y --target y", 2, "cannot be the target"),
        ("1 2 3", "--groups w --weights w", 2, "two jobs"),
    ],
)
def test_bad_groups_and_weights_are_named(fastml, cells, options, status, message):
    save([1.5, 2, 4], w=cells.split(" "), y=[3, 5, 9])
    assert message in fastml(f"train forest t.csv {options}", status).err


def test_show_repeats_the_score_of_training(fastml):
    save(np.sqrt(np.arange(30)), y=np.arange(30))
    assert f"Held-out R²: {score(fastml, 'linear', '-o m')['r2']:.4f}" in fastml("show m").out
