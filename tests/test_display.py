"""Estimators and results in a notebook."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml import explain

MARKUP = r"<img src=x onerror='a()'>&amp; $x$ \(y\)"
X = pd.DataFrame({MARKUP: np.arange(60.0), "city": [MARKUP, "Oslo", "Lima"] * 20})
Y = X[MARKUP] + 50 * (X["city"] == "Oslo")
LABELS = np.where(Y > 60, MARKUP, "low")


class Page(HTMLParser):
    """What a browser would find in an object's HTML."""

    def __init__(self, shown):
        super().__init__()
        self.tags, self.pieces = set(), []
        self.feed(shown._repr_html_())
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.pieces.append("|" * (tag in ("td", "th")))

    def handle_data(self, data):
        self.pieces.append(data)


def test_a_forest_shows_its_parameters_columns_size_and_score():
    model = fastml.RandomForestRegressor(12, oob_score=True, random_state=0).train(X, Y)
    leaves = sum(tree.get_n_leaves() for tree in model.estimators_)
    for fact in [
        "|n_estimators|12",
        "|max_depth|None",
        f"|city|category|{MARKUP}, Lima, Oslo",
        f"|Trees|12|Leaves|{leaves}|Out-of-bag R²|{model.oob_score_:.4f}",
    ]:
        assert fact in Page(model).text


@pytest.mark.parametrize("name", [name for name in fastml.__all__ if name[0].isupper()])
def test_every_estimator_shows_before_and_after_training(name):
    model = getattr(fastml, name)()
    assert f"{name} (not trained)" in Page(model).text
    y = {"time": Y, "event": Y > 9} if "Survival" in name else Y + 1
    text = Page(model.train(X[[MARKUP]], LABELS if model.is_classifier else y)).text
    assert "not trained" not in text and f"|{MARKUP}|number" in text
    assert "|Trees|" in text or "|Coefficients|" in text


def test_a_score_on_training_rows_is_called_so():
    assert "|Training R²|1.0000" in Page(fastml.LinearRegression().train(X, Y)).text


def test_a_wide_model_stays_short():
    model = fastml.Ridge().train(np.eye(3, 5000), [1, 2, 3])
    assert "and 4,980 more" in Page(model).text and len(model._repr_html_()) < 20_000


def test_users_text_stays_text():
    model = fastml.RandomForestClassifier(9, class_weight={MARKUP: 2}).train(X, LABELS)
    for shown in [
        model,
        explain.oob_permutation_importance(model, X, LABELS),
        explain.shap_values(model, X),
        explain.partial_dependence(model, X, ("city", MARKUP)),
    ]:
        page = Page(shown)
        assert MARKUP in page.text and "img" not in page.tags
        # A formula is typeset only if its delimiters lie in one piece of text.
        assert not any(piece.count("$") > 1 or r"\(" in piece for piece in page.pieces)


def test_results_print_as_tables_that_cannot_drive_a_terminal():
    table = X.rename(columns={MARKUP: "\x1b[2J"})
    result = explain.shap_values(fastml.LinearRegression().train(table, Y), table)
    assert [line.split() for line in repr(result).splitlines()[2:]] == [
        ["city", "22.22"],
        [r"\x1b[2J", "15"],
    ]
