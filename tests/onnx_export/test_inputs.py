import numpy as np
import pandas as pd
import pytest

import fastml
from fastml._errors import ParameterError
from tests.forest.tables import messy, regression
from tests.onnx_export.runtime import assert_agrees, open_session, run
from tests.sizes import SIZES, sizes_table

STEPS = np.arange(8)
INSTANTS = pd.Series(np.datetime64("2024-05-01", "ns") + STEPS)


def signature(arguments):
    return [(argument.name, argument.type[7:-1], argument.shape) for argument in arguments]


def test_an_array_gives_one_matrix_and_a_frame_its_columns():
    session = open_session(fastml.DecisionTreeRegressor().train(*regression()))
    assert signature(session.get_inputs()) == [("X", "double", ["rows", 5])]
    assert signature(session.get_outputs()) == [("prediction", "double", ["rows"])]
    X, y = messy()
    session = open_session(fastml.DecisionTreeClassifier().train(X, y > 3), dtype="float32")
    kinds = ["string", "string", "float", "float", "double"]
    assert signature(session.get_inputs()) == [
        (name, kind, ["rows"]) for name, kind in zip(X, kinds, strict=True)
    ]
    assert signature(session.get_outputs()) == [
        ("label", "bool", ["rows"]),
        ("probabilities", "double", ["rows", 2]),
    ]


def test_float32_input_leaves_the_thresholds_alone():
    X, y = regression()
    X[:, 1] = np.round(X[:, 1]) / 10
    model = fastml.RandomForestRegressor(5, categorical_features=[1], random_state=0).train(X, y)
    assert_agrees(model, X.astype(np.float32), dtype=np.float32)


@pytest.mark.parametrize("is_category", [False, True])
@pytest.mark.parametrize(
    "column",
    [
        pd.Series(2**62 + STEPS, dtype="Int64"),
        pd.Series(-(2**62) + STEPS, dtype="Int64"),
        pd.Series(2**63 + 5 + STEPS.astype(np.uint64), dtype="UInt64"),
        pd.Series(1_700_000_000 + STEPS, dtype="Int64"),
        INSTANTS,
        INSTANTS - pd.Timedelta(days=30_000),
        INSTANTS - pd.Timestamp(0),
        pd.Series(np.datetime64("2024-05-01", "s") + STEPS),
        pd.Series(STEPS.astype("timedelta64[s]")),
        pd.Series(STEPS / 10),
    ],
)
def test_neighbours_and_gaps_in_every_kind_of_column(column, is_category):
    X, y = pd.DataFrame({"value": column.reindex([*range(9)] * 30)}), np.tile(np.arange(9.0), 30)
    model = fastml.DecisionTreeRegressor(categorical_features=[is_category]).train(X, y)
    assert run(model, X)[0].tolist() == y.tolist()


def test_columns_that_had_no_values():
    X = pd.DataFrame({"a": STEPS, "b": np.nan, "c": pd.Series([None] * 8, dtype="str")})
    model = fastml.DecisionTreeRegressor(categorical_features=["c"]).train(X, STEPS)
    assert run(model, X)[0].tolist() == STEPS.tolist()


def test_text_in_an_array_gives_an_input_for_each_column():
    X = np.array([["é", 1.0], ["ü", 2.0], ["é", 3.0], ["ü", 4.0]], object)
    model = fastml.DecisionTreeClassifier().train(X, ["ja", "nein", "ja", "是"])
    assert [argument.name for argument in open_session(model).get_inputs()] == ["x0", "x1"]
    assert_agrees(model, X)


def test_column_names_never_clash_with_the_graphs_own():
    X, y = regression()
    X = pd.DataFrame(X, columns=["label", "", "total", "constant_6", "price (€)"])
    model = fastml.RandomForestClassifier(3, min_samples_leaf=9, random_state=0).train(X, y > 0)
    assert open_session(model).get_outputs()[0].name == "label_"
    assert_agrees(model, X)


def test_what_cannot_be_exported_is_named():
    X, y = regression()
    with pytest.raises(ParameterError, match="QuantileForestRegressor"):
        fastml.to_onnx(fastml.QuantileForestRegressor(2).train(X, y))
    with pytest.raises(ParameterError, match="takes a fastml model, not str"):
        fastml.to_onnx("model.fastml")
    with pytest.raises(ValueError, match="DecisionTreeRegressor"):
        fastml.to_onnx(fastml.DecisionTreeRegressor())
    with pytest.raises(ParameterError, match="dtype must be"):
        fastml.to_onnx(fastml.DecisionTreeRegressor().train(X, y), dtype="int8")


@pytest.mark.parametrize("name", ["RandomForestRegressor", "LinearRegression"])
@pytest.mark.parametrize("labels", [SIZES, [9, 3, 7, 1, 5, 2]])
def test_ordered_categories(name, labels):
    X, y = sizes_table()
    X["size"] = X["size"].cat.rename_categories(labels)
    X["shop"] = np.resize(["a", "b", "c"], len(y))
    model = getattr(fastml, name)().train(X, y + 3 * (X["shop"] == "b"))
    unknown = "XXXL" if labels is SIZES else 4
    assert_agrees(model, pd.DataFrame({"size": [*labels, unknown], "noise": 0.0, "shop": "b"}))


@pytest.mark.parametrize("levels", [["a", "b", "new"], [1.5, 2.5, 9.0], [2**60, 2**60 + 1, 7]])
def test_a_new_level_is_not_taken_for_a_gap(levels):
    column = pd.array([*levels, None])
    X = pd.DataFrame({"code": column.take([0, 1, 3] * 20)})
    model = fastml.DecisionTreeRegressor(categorical_features=["code"]).train(X, [0, 1, 9] * 20)
    assert_agrees(model, pd.DataFrame({"code": column}))
