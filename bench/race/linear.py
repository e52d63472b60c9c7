"""Time one library's fastest way to within 1e-6 of the optimum of a float64 objective."""

import pickle
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from bench.race.timing import best_seconds

GAP = 1e-6
L1_RATIO = 0.5  # of the elastic net; ridge's alpha and logistic C are 1
TOLERANCES = [10.0**-power for power in range(1, 11)]
LIBRARIES = ("fastml", "scikit-learn", "intelex", "glum")


def objective(case, model, X, y):
    kind = case.model
    coefficients = np.atleast_2d(model.coef_)
    scores, squares = X @ coefficients.T + model.intercept_, (coefficients**2).sum()
    if kind == "logistic":
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        return (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum() + squares / 2
    loss = ((scores.ravel() - y) ** 2).sum()
    if kind == "elastic net":
        penalty = L1_RATIO * abs(coefficients).sum() + (1 - L1_RATIO) * squares / 2
        return loss / (2 * len(y)) + case.alpha * penalty
    return loss + squares * (kind == "ridge")


def candidates(library, case, X, y):
    """Return ways to fit, each a function from a tolerance to an estimator."""
    n_rows, is_small = len(y), X.shape[0] * X.shape[1] < 5e6
    kind, net = case.model, {"alpha": case.alpha, "l1_ratio": L1_RATIO}
    if library == "fastml":
        import fastml

        model = {
            "least squares": fastml.LinearRegression,
            "gd": partial(fastml.LinearRegression, solver="gd"),
            "sgd epoch": lambda tol: fastml.LinearRegression(solver="sgd", max_iter=1, tol=0),
            "ridge": fastml.Ridge,
            "elastic net": partial(fastml.ElasticNet, **net),
            "logistic": fastml.LogisticRegression,
        }[kind]
        return [lambda tol: model(tol=tol)]
    if library == "glum":
        from glum import GeneralizedLinearRegressor as Model

        if kind == "sgd epoch" or (kind == "logistic" and y.max() > 1):
            raise SystemExit("has no such model")
        options = {
            "ridge": {"alpha": 1 / n_rows, "l1_ratio": 0},
            "elastic net": net,
            "logistic": {"alpha": 1 / n_rows, "l1_ratio": 0, "family": "binomial"},
        }.get(kind, {"alpha": 0})
        return [lambda tol: Model(**options, gradient_tol=tol)]

    models = import_module(("sklearnex" if library == "intelex" else "sklearn") + ".linear_model")
    if library == "intelex" and kind == "sgd epoch":
        raise SystemExit("has no such model")
    if library == "intelex" and kind == "elastic net":
        models = import_module("sklearnex.preview.linear_model")
    if kind == "sgd epoch":
        return [lambda tol: models.SGDRegressor(penalty=None, max_iter=1, tol=None)]
    if kind == "ridge":
        return [lambda tol: models.Ridge()]
    if kind == "elastic net":
        return [
            lambda tol, gram=gram: models.ElasticNet(
                **net, precompute=gram, tol=tol, max_iter=10**5
            )
            for gram in ([True, False] if X.shape[0] > X.shape[1] else [False])
        ]
    if kind == "logistic":
        solvers = (
            ["lbfgs", "newton-cg"]
            if library == "intelex" or is_small or sparse.issparse(X)
            else ["lbfgs"]
        )
        solvers += ["newton-cholesky"] if library != "intelex" and X.shape[1] < 1000 else []
        return [
            lambda tol, name=name: models.LogisticRegression(solver=name, tol=tol, max_iter=10**4)
            for name in solvers
        ]
    # Ridge without a penalty is scikit-learn's quickest least squares.
    return [lambda tol: models.Ridge(alpha=0), lambda tol: models.LinearRegression()]


def measure(library, case, data_path, optimum):
    """`optimum` is the objective at fastml's defaults; a peer that beats it has a negative gap."""
    warnings.simplefilter("ignore")
    X, y = pickle.loads(Path(data_path).read_bytes())
    X = X.astype(np.float64)
    if case.model == "elastic net" and library != "fastml":
        X = np.asfortranarray(X)
    ways, timings, results = candidates(library, case, X, y), [], {"shape": X.shape}
    if library == "fastml":
        results["defaults"], model = best_seconds(lambda: ways[0](None).fit(X, y), 0.3)
        results["objective"] = optimum = float(objective(case, model, X, y))
    for make in ways:
        for tol in TOLERANCES:
            seconds, model = best_seconds(lambda make=make, tol=tol: make(tol).fit(X, y), 0)
            if any(seconds > 3 * timing["train"] + 0.1 for timing in timings):
                break  # a tighter tolerance would be slower still
            gap = float(objective(case, model, X, y) / optimum - 1)
            if gap <= GAP or case.model == "sgd epoch":
                seconds, _ = best_seconds(lambda make=make, tol=tol: make(tol).fit(X, y), 0.3)
                timings.append({"train": seconds, "gap": gap})
                break
    if not timings:
        raise SystemExit("does not reach the optimum")
    return min(timings, key=lambda timing: timing["train"]) | results
