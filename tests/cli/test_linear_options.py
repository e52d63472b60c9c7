"""`--family`, `--offset`, `--absorb`, `--alpha auto`, and the table of coefficients."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastml import LinearRegression, PoissonRegressor, TweedieRegressor


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"area": random.choice(["city", "farm"], 400), "shop": random.integers(9, size=400)}
    )
    frame = frame.assign(time=random.normal(size=400) / 2, age=random.uniform(18, 80, 400))
    frame["claims"] = random.poisson(np.exp(2 + frame.time - frame.age / 50 + frame.shop % 2))
    frame.to_csv("t.csv", index=False)
    return frame


def assert_table(report, summary):
    terms = pd.DataFrame(report["coefficient_table"]["terms"]).set_index("term")
    columns = ["estimate", "standard_error", "p_value"]
    assert terms.index.tolist() == summary.names
    assert_allclose(terms[columns], summary.to_frame()[columns], rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("family", "model"),
    [("poisson", PoissonRegressor(alpha=0)), ("tweedie", TweedieRegressor(alpha=0, power=1.5))],
)
def test_a_family_with_an_offset(fastml, table, family, model):
    report = fastml(f"train linear t.csv --family {family} --offset time -o m --json").json
    model.train(table[["area", "shop", "age"]], table.claims, offset=table.time)
    assert_table(report, model.summary())
    predicted = pd.read_csv(io.StringIO(fastml("predict m t.csv").out))["prediction"]
    assert_allclose(predicted, model.predict(table, table.time), rtol=1e-6)
    shown = fastml("show m").out
    assert "log of mean claims" in shown and "scaled standard errors" in shown


def test_absorbed_levels_are_not_listed(fastml, table):
    report = fastml("train linear t.csv --absorb shop -o m --json").json
    model = LinearRegression(absorb=["shop"]).train(table.drop(columns="claims"), table.claims)
    assert_table(report, model.summary())
    shown = fastml("show m").out
    assert "effect of shop" in shown and "shop=" not in shown


@pytest.mark.parametrize("more", ["", "--l1-ratio 1", "--target area"])
def test_an_automatic_penalty_ignores_units(fastml, table, more):
    table.assign(age=table.age * 1024).to_csv("scaled.csv", index=False)
    plain, scaled = (
        fastml(f"train linear {name} --alpha auto {more} --json").json
        for name in ("t.csv", "scaled.csv")
    )
    assert plain["chosen_penalty"] == pytest.approx(scaled["chosen_penalty"])
    slopes = [report["equations"][0]["coefficients"]["age"] for report in (plain, scaled)]
    assert slopes[0] == pytest.approx(1024 * slopes[1], rel=1e-3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("forest t.csv --family gamma", "only to a linear model"),
        ("linear t.csv --offset time", "needs --family"),
        ("linear t.csv --family poisson --offset area", "must be a number"),
        ("linear t.csv --family poisson --offset claims", "claims"),
        ("linear t.csv --family poisson --alpha auto", "--alpha auto"),
        ("linear t.csv --family gamma", "above 0"),
        ("linear t.csv --alpha best", "--alpha"),
        ("linear t.csv --absorb store", "store"),
    ],
)
def test_options_that_cannot_work_are_named(fastml, table, line, message):
    status = 2 if message.startswith(("--", "only", "needs")) else 1  # a fault of usage, or of data
    assert message in fastml(f"train {line}", status=status).err
