"""What is built on a model answers from that model, even if it is trained again meanwhile."""

import itertools
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastml
from fastml import explain, plot

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
Y = (3 * X["a"] + X["b"]).to_numpy()


def drawn(function, *arguments):
    ax = function(*arguments, ax=Figure().add_subplot())
    texts = [text.get_text() for text in [*ax.texts, *ax.get_yticklabels()]]
    return texts, [line.get_xydata() for line in ax.lines], [bar.get_width() for bar in ax.patches]


def forest():
    return fastml.RandomForestRegressor(3, oob_score=True, random_state=0)


def line():
    return fastml.LinearRegression(solver="gd")


CALLS = {
    "shap": ((forest, line), lambda model: tuple(explain.shap_values(model, X))),
    "dependence": ((forest, line), lambda model: explain.partial_dependence(model, X, "a").average),
    "neighbors": ((forest,), lambda model: tuple(explain.neighbors(model, X, X))),
    "permutation": (
        (forest,),
        lambda model: explain.oob_permutation_importance(model, X, Y, random_state=0).importances,
    ),
    "onnx": ((forest, line), lambda model: fastml.to_onnx(model).SerializeToString()),
    "dask": (
        (forest, line),
        lambda model: (
            fastml.dask.predict(model, dd.from_pandas(X)).compute(scheduler="sync").values
        ),
    ),
    "bars": ((forest,), lambda model: drawn(plot.importances, model)),
    "oob curve": ((forest,), lambda model: drawn(plot.oob_curve, model)),
    "cost curve": ((line,), lambda model: drawn(plot.cost_curve, model)),
    "tree": ((fastml.DecisionTreeRegressor,), lambda model: drawn(plot.tree, model)),
    "fitted line": ((forest, line), lambda model: drawn(plot.fitted_line, model, X, Y)),
}


@pytest.mark.parametrize(
    ("name", "make"), [(name, make) for name, (makers, _) in CALLS.items() for make in makers]
)
def test_one_model_answers(monkeypatch, name, make):
    """Another thread's training ends just after the call has first read the model's state."""
    call, used = CALLS[name][1], X[["a"]] if name == "fitted line" else X
    model, later = make().train(used, Y), make().train(X[["c", "b", "a"]], -Y)
    expected = call(model)

    def read_then_retrain(self, attribute):
        value = object.__getattribute__(self, attribute)
        if self is model and attribute in ("__dict__", "_fitted_names"):
            self.__dict__ = vars(later).copy()
        return value

    with monkeypatch.context() as patch:
        patch.setattr(type(model), "__getattribute__", read_then_retrain)
        answer = call(model)
    assert model.schema_ is later.schema_
    np.testing.assert_equal(answer, expected)


TREE_CALLS = {
    "predict": lambda model: model.predict(X),
    "score": lambda model: model.score(X, Y > 0),
    "apply": lambda model: model.apply(X),
    "decision_path": lambda model: model.decision_path(X)[0].toarray(),
    "pickle": lambda model: pickle.loads(pickle.dumps(model)).predict(X),
    "predict_proba": lambda model: model.predict_proba(X),
    "predict_interval": lambda model: model.predict_interval(X),
    "rules": lambda model: model.rules(),
}


@pytest.mark.parametrize(
    "cls", ["DecisionTreeClassifier", "SelectionForestClassifier", "QuantileForestRegressor"]
)
def test_trees_answer_from_the_old_model_or_the_new_while_a_thread_retrains(cls):
    model = getattr(fastml, cls)(max_depth=3, random_state=0)
    model.set_params(**{"n_estimators": 3} if "Forest" in cls else {})
    tables = [(X, Y > 0), (X[["c", "a"]], Y < 1)]
    calls = [call for name, call in TREE_CALLS.items() if name == "pickle" or hasattr(model, name)]
    allowed = [[call(model.train(*table)) for table in tables] for call in calls]
    stop, interval = threading.Event(), sys.getswitchinterval()

    def retrain():
        for table in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle(tables)):
            model.train(*table)

    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(retrain)
        try:
            for call, answers in list(zip(calls, allowed, strict=True)) * 40:
                answer = call(model)
                assert any(np.array_equal(answer, each) for each in answers)
        finally:
            stop.set()
            sys.setswitchinterval(interval)
    training.result()
