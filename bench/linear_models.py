"""Race GLMs, paths, cross-validation and fixed effects: `python -m bench.linear_models [PART...]`.

A peer gets columns already encoded as it likes them. Each solver runs at the loosest tolerance that
comes within a set share of the optimum; for paths and the rest, fastml keeps its defaults. A peer
that is not installed is skipped; glmnet needs R (Debian's r-cran-glmnet).
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import mean_tweedie_deviance

import fastml
from bench.race.timing import best_over_blas_threads as timed

FIT_GAP, PATH_GAP = 1e-6, 1e-4
TOLERANCES = [10.0**-power for power in range(2, 11)]
PATIENCE = 3.0  # seconds; a slower fit is not tightened, so its time is a lower bound
GLMNET = """
suppressMessages(library(glmnet)); glmnet.control(fdev = 0, devmax = 1)
a <- commandArgs(TRUE); n <- as.integer(a[2]); p <- as.integer(a[3])
read <- function(name, count) readBin(file.path(a[1], name), "double", count)
X <- matrix(read("X", n * p), n); y <- read("y", n); alphas <- read("alphas", 100)
if (a[5] == "True") X <- Matrix(X, sparse = TRUE)
fit <- function() glmnet(X, y, lambda = alphas, standardize = FALSE, thresh = as.numeric(a[4]))
times <- replicate(5, {start <- Sys.time(); fit(); as.numeric(Sys.time() - start, "secs")})
writeBin(c(min(times), as.vector(fit()$beta)), file.path(a[1], "out"))
"""


def tables():
    """Yield a name, fastml's X, the peers' X, and a linear signal of unit variance."""
    random = np.random.default_rng(0)
    for name, n_rows, width in [("tall", 59_000, 22), ("wide", 64, 6_800), ("levels", 50_000, 5)]:
        X = random.normal(size=(n_rows, width)) + 0.5 * random.normal(size=(n_rows, 1))
        X = encoded = np.asfortranarray(X - X.mean(axis=0))
        signal = X[:, :10] @ random.normal(size=min(width, 10))
        if name == "levels":
            X = pd.DataFrame(X).add_prefix("x")
            for count in (5, 20, 50, 200):
                codes = random.integers(count, size=n_rows)
                X[f"c{count}"] = pd.Categorical(codes)
                signal += random.normal(size=count)[codes]
                encoded = sparse.hstack(
                    [sparse.csc_array(encoded), sparse.eye_array(count, format="csr")[codes]], "csc"
                )
            encoded = sparse.csc_matrix(
                (encoded.data, encoded.indices.astype(np.int32), encoded.indptr.astype(np.int32))
            )
        yield name, X, encoded, signal / signal.std()


def at_best(run, gap_of, allowed):
    """Return the time of `run(tol)` at the loosest tolerance that is close enough, and its gap."""
    for tol in TOLERANCES:
        seconds, result = run(tol)
        if (gap := gap_of(result)) <= allowed or seconds > PATIENCE:
            return seconds, gap
    return np.inf, gap


def solver(fit):
    """Return a `run` for `at_best`."""
    return lambda tol: timed(partial(fit, tol))


def report(case, goal, seconds, peers):
    ratio = min((time for time, _ in peers.values()), default=np.nan) / seconds
    others = ", ".join(f"{name} {1e3 * t:.1f} (gap {gap:.0e})" for name, (t, gap) in peers.items())
    print(
        f"{case:22} {ratio:6.1f}x of {goal}x  ms: fastml {1e3 * seconds:.1f}, {others}", flush=True
    )


def race_family(name, X, encoded, signal, power):
    random, mean, alpha = (
        np.random.default_rng(1),
        np.exp(signal / 2),
        0.1 if name == "wide" else 1e-4,
    )
    shapes = np.full(len(mean), 2) if power == 2 else random.poisson(mean)
    y = shapes * 1.0 if power == 1 else random.gamma(shapes, mean / 2 if power == 2 else 1)

    def objective(model):
        means = np.exp(encoded @ model.coef_ + model.intercept_)
        return (
            mean_tweedie_deviance(y, means, power=power) + alpha * model.coef_ @ model.coef_
        ) / 2

    def own(tol):
        return fastml.TweedieRegressor(power=power, alpha=alpha, tol=tol).train(X, y)

    optimum = objective(own(None))
    seconds = at_best(solver(own), lambda model: objective(model) / optimum - 1, FIT_GAP)[0]

    def scikit_learn(method, tol):
        options = {"alpha": alpha, "solver": method, "tol": tol, "max_iter": 5000}
        if power == 1.5:
            return linear_model.TweedieRegressor(power=power, **options).fit(encoded, y)
        return (linear_model.PoissonRegressor if power == 1 else linear_model.GammaRegressor)(
            **options
        ).fit(encoded, y)

    def glum(tol):
        from glum import GeneralizedLinearRegressor, TweedieDistribution

        options = {"alpha": alpha, "l1_ratio": 0, "gradient_tol": tol}
        return GeneralizedLinearRegressor(
            family=TweedieDistribution(power), link="log", **options
        ).fit(X, y)

    # A Hessian of all the wide table's columns takes the peers many seconds.
    fits = {"sklearn lbfgs": partial(scikit_learn, "lbfgs")}
    fits |= {} if name == "wide" else {"sklearn newton": partial(scikit_learn, "newton-cholesky")}
    if find_spec("glum") and name != "wide":  # where its L-BFGS stops short of the optimum
        fits["glum"] = glum
    peers = {
        peer: at_best(solver(fit), lambda model: objective(model) / optimum - 1, FIT_GAP)
        for peer, fit in fits.items()
    }
    report(f"power {power}, {name}", 5, seconds, peers)


def families():
    for table in tables():
        for power in (1, 1.5, 2):
            race_family(*table, power)


def glmnet(encoded, y, alphas, tol):
    with tempfile.TemporaryDirectory() as folder:
        dense = encoded.toarray() if sparse.issparse(encoded) else encoded
        for name, values in {"X": dense.T, "y": y, "alphas": alphas, "script": None}.items():
            Path(folder, name).write_bytes(GLMNET.encode() if values is None else values.tobytes())
        arguments = [folder, *dense.shape, tol * 1e-4, sparse.issparse(encoded)]
        subprocess.run(["Rscript", Path(folder, "script"), *map(str, arguments)], check=True)
        out = np.fromfile(Path(folder, "out"))
    return out[0], out[1:].reshape(len(alphas), -1).T


def noisy(signal):
    y = signal + np.random.default_rng(1).normal(size=len(signal))
    return y - y.mean()


def race_path(name, X, encoded, signal):
    y, eps = noisy(signal), 0.01 if name == "wide" else 0.001
    seconds, (alphas, path, _) = timed(lambda: fastml.lasso_path(X, y, eps=eps, fit_intercept=True))

    def objectives(path):
        return (y[:, None] - encoded @ path).var(axis=0) / 2 + alphas * abs(path).sum(axis=0)

    # These two fit no intercept, so they are told the means or given centred columns.
    means = np.asarray(encoded.mean(axis=0)).ravel()
    centred = np.asfortranarray(encoded.toarray() - means) if sparse.issparse(encoded) else encoded
    options = {"alphas": alphas, "max_iter": 100_000}
    runs = {
        "sklearn": solver(lambda tol: linear_model.lasso_path(centred, y, tol=tol, **options)[1])
    }
    if find_spec("celer"):
        from celer import celer_path

        shifts = (
            {"X_offset": means, "X_scale": np.ones(len(means))} if sparse.issparse(encoded) else {}
        )
        runs["celer"] = solver(
            lambda tol: celer_path(encoded, y, "lasso", alphas=alphas, tol=tol, **shifts)[1]
        )
    if shutil.which("Rscript"):
        runs["glmnet"] = partial(glmnet, encoded, y, alphas)
    optima = objectives(path)
    peers = {
        peer: at_best(run, lambda path: (objectives(path) / optima).max() - 1, PATH_GAP)
        for peer, run in runs.items()
    }
    report(f"lasso path, {name}", 2, seconds, peers)


def paths():
    for table in tables():
        race_path(*table)


def race_validation(name, X, encoded, signal):
    """The peer runs at its default tolerance; the gap is in the least held-out error."""
    y = noisy(signal)
    logistic = {"scoring": "neg_log_loss", "l1_ratios": (0.0,)}
    for kind, target, options, least in [
        (
            "LassoCV",
            y,
            {"eps": 0.01 if name == "wide" else 0.001},
            lambda m: m.mse_path_.mean(axis=1).min(),
        ),
        ("RidgeCV", y, {"alphas": np.logspace(-2, 4, 20)}, lambda model: -model.best_score_),
        ("LogisticRegressionCV", y > 0, logistic, lambda m: -m.scores_.mean(axis=0).max()),
    ]:
        seconds, model = timed(partial(getattr(fastml, kind)(**options).train, X, target))
        extra = {"use_legacy_attributes": False} if options is logistic else {}
        time, peer = timed(
            partial(getattr(linear_model, kind)(**options, **extra).fit, encoded, target)
        )
        report(
            f"{kind[:8]}, {name}", 10, seconds, {"sklearn": (time, least(peer) / least(model) - 1)}
        )


def validation():
    for table in tables():
        race_validation(*table)


def race_effects(n_rows, counts):
    import pyfixest

    random = np.random.default_rng(0)
    effects = {f"f{at}": random.integers(count, size=n_rows) for at, count in enumerate(counts)}
    X = pd.DataFrame(random.normal(size=(n_rows, 4)) + np.sin(effects["f0"])[:, None]).add_prefix(
        "x"
    )
    y = X.sum(axis=1) + sum(map(np.cos, effects.values())) + random.normal(size=n_rows)
    formula, X = f"y ~ {'+'.join(X)} | {'+'.join(effects)}", X.assign(**effects)
    model, frame = fastml.LinearRegression(absorb=list(effects)), X.assign(y=y)
    seconds, summary = timed(lambda: model.train(X, y).summary(X, y, groups=X.f0))
    options = {"vcov": {"CRV1": "f0"}, "copy_data": False, "store_data": False, "lean": True}
    pyfixest.feols(formula, frame[:50_000], **options)  # compiles
    time, peer = timed(lambda: pyfixest.feols(formula, frame, **options))
    gap = abs(peer.se().to_numpy() / summary.standard_errors - 1).max()
    report(f"absorb {counts}", 2, seconds, {"pyfixest": (time, gap)})
    if sum(counts) < 6000:  # few enough for an ordinary fit
        model = fastml.LinearRegression(categorical_features=list(effects))
        seconds, model = timed(lambda: model.train(X, y))
        time, peer = timed(lambda: pyfixest.feols(formula, frame, **options | {"vcov": "iid"}))
        gap = abs(peer.coef().to_numpy() / model.coef_[:4] - 1).max()
        report(f"categories {counts}", 2, seconds, {"pyfixest": (time, gap)})


def effects():
    if find_spec("pyfixest"):
        race_effects(70_000, (1_000, 3_000))
        race_effects(1_000_000, (100_000, 20))
        race_effects(500_000, (50_000, 5_000, 20))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (families, paths, validation, effects)}
    for name in sys.argv[1:] or parts:
        parts[name]()
