"""Time one library's fastest way to within 1e-6 of the optimum of a float64 objective."""

import math
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from bench.race.timing import FAR_BEHIND, best_over_blas_threads, once
from bench.race.worker import Unable

GAP = 1e-6
L1_RATIO = 0.5  # of the elastic net; ridge's alpha and logistic C are 1
TOLERANCES = [10.0**-power for power in range(1, 11)]
LIBRARIES = ["fastml", "intelex", "scikit-learn", "celer", "glum"]
ORDERS = {"rows": "C", "columns": "F"}
BUDGET = 0.05  # seconds for repeating a fit
SLACK = 0.1  # seconds; a fit that is behind by less may only have been cold


def prepare(X, y):
    return X.astype(np.float64), y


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
    if library == "celer":
        if kind != "elastic net":
            raise Unable("has no such model")
        import celer

        return [lambda tol: celer.ElasticNet(**net, tol=tol)]
    if library == "glum":
        from glum import GeneralizedLinearRegressor as Model

        if kind == "sgd epoch" or (kind == "logistic" and y.max() > 1):
            raise Unable("has no such model")
        if X.shape[1] > 1000:  # it forms the whole Hessian, which takes up to a minute
            raise Unable("too slow")
        options = {
            "ridge": {"alpha": 1 / n_rows, "l1_ratio": 0},
            "elastic net": net,
            "logistic": {"alpha": 1 / n_rows, "l1_ratio": 0, "family": "binomial"},
        }.get(kind, {"alpha": 0})
        return [lambda tol: Model(**options, gradient_tol=tol)]

    models = import_module(("sklearnex" if library == "intelex" else "sklearn") + ".linear_model")
    if library == "intelex" and kind == "sgd epoch":
        raise Unable("has no such model")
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


def fit(make, tol, X, y):
    return make(tol).fit(X, y)


def fastest_fit(ways, X, y, is_close, best_peer):
    """Return the time of the quickest way, at the loosest tolerance that comes close enough."""
    found = {}
    # One thread is never three times as slow as two, whereas two BLAS threads can be.
    with threadpool_limits(1):
        for make in ways:
            limit = FAR_BEHIND * min([best_peer, *found.values()]) + SLACK
            for tol in TOLERANCES:
                run = partial(fit, make, tol, X, y)
                seconds, model = once(run)
                if is_close(model):
                    found[run] = seconds
                if run in found or seconds > limit:  # a tighter tolerance would be slower still
                    break
    if not found:
        raise Unable("too slow" if seconds > limit else "does not reach the optimum")
    limit = FAR_BEHIND * min(best_peer, *found.values()) + SLACK / 10
    return min(
        seconds if seconds > limit else best_over_blas_threads(run, BUDGET + seconds / 2)[0]
        for run, seconds in found.items()
    )


def measure(library, case, table, n_threads, others):
    """Return a library's times on row-major and column-major input.

    The optimum is the objective at fastml's defaults, and "gap" is the least share by which this
    library was seen to exceed it: a negative one would show that fastml had stopped short.
    """
    X, y = table
    ways, figures, gaps = candidates(library, case, X, y), {}, []
    if library == "fastml":
        figures["defaults"], model = best_over_blas_threads(partial(fit, ways[0], None, X, y))
        figures |= {"objective": float(objective(case, model, X, y)), "shape": X.shape}
    optimum = (figures or others["fastml"])["objective"]
    peers = [] if library == "fastml" else [others[name] for name in others if name != "fastml"]

    def is_close(model):
        gaps.append(float(objective(case, model, X, y) / optimum - 1))
        return gaps[-1] <= GAP or case.model == "sgd epoch"

    for job, order in ORDERS.items():
        if sparse.issparse(X):
            ordered = X.tocsr() if order == "C" else X.tocsc()
        else:
            ordered = np.asarray(X, order=order)
        best_peer = min((peer[job] for peer in peers if job in peer), default=math.inf)
        try:
            figures[job] = fastest_fit(ways, ordered, y, is_close, best_peer)
        except Unable as reason:
            figures["failed"] = str(reason)
    return figures | {"gap": min(gaps)}
