"""Plain NumPy versions of the linear kernels, and data for them. The benchmarks time these too."""

from fractions import Fraction

import numpy as np

from fastml._data import learn_schema
from fastml._engine.linear.design import open_training_rows


def make_regression(n_rows, n_features, seed=0, correlation=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    if correlation:
        X += random.normal(size=(n_rows, 1)) * (correlation / (1 - correlation)) ** 0.5
    X *= random.uniform(0.5, 3, n_features)
    X += random.normal(size=n_features)
    return X, X @ random.normal(size=n_features) + random.normal(size=n_rows) + 3


def make_classes(n_rows, n_features, n_classes=2, seed=0, correlation=0.0):
    X, _ = make_regression(n_rows, n_features, seed, correlation)
    random = np.random.default_rng(seed + 1)
    scores = (X - X.mean(axis=0)) @ random.normal(size=(n_features, n_classes))
    scores *= 1.5 / scores.std()
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def open_design(X, y=None, weights=None, categorical_features=None, n_jobs=None):
    """Wrap rows as the estimators do."""
    schema, matrix = learn_schema(X, categorical_features)
    targets = None if y is None else np.asarray(y, float).reshape(len(y), -1)
    return open_training_rows(schema, matrix, targets, weights, True, n_jobs)


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def scores(X, theta):
    return X @ theta[:-1] + theta[-1]


def squared_gradient(X, y, theta):
    """Return the summed loss and its gradient; the intercept is last."""
    residuals = scores(X, theta) - y
    return residuals @ residuals / 2, np.append(residuals @ X, residuals.sum())


def logistic_gradient(X, y, theta):
    """The same for the log loss of two classes."""
    margins = scores(X, theta)
    odds = np.exp(-np.abs(margins))
    slopes = np.where(margins > 0, 1, odds) / (1 + odds) - y
    loss = np.log1p(odds).sum() + np.maximum(margins, 0).sum() - margins @ y
    return loss, np.append(slopes @ X, slopes.sum())


def row_derivatives(values, y, n_classes=0, threshold=np.inf):
    """Return each row's loss, slopes (rows, outputs) and curvatures (rows, outputs, outputs)."""
    if n_classes == 0:
        residuals = values[:, 0] - y
        clipped = np.clip(residuals, -threshold, threshold)
        curvatures = np.where(clipped == residuals, 1, 0.01 * threshold / np.abs(residuals))
        return clipped * (residuals - clipped / 2), clipped[:, None], curvatures[:, None, None]
    kept = slice(1, None) if n_classes == 2 else slice(None)
    if n_classes == 2:
        values = np.column_stack([np.zeros(len(y)), values])
    logs = values - np.logaddexp.reduce(values, axis=1, keepdims=True)
    chances, chosen = np.exp(logs), np.eye(n_classes)[y.astype(int)]
    curvatures = chances[:, :, None] * (np.eye(n_classes) - chances[:, None, :])
    return -(logs * chosen).sum(axis=1), (chances - chosen)[:, kept], curvatures[:, kept, kept]


def covariances(X, y, weights=None):
    """Return the covariances of the columns and the target."""
    centred = np.column_stack([X, y])
    centred -= np.average(centred, axis=0, weights=weights)
    if weights is None:
        return centred.T @ centred / len(X)
    return (centred.T * weights) @ centred / weights.sum()


def textbook_descent(X, y, rate, n_steps, momentum=0.0):
    """Return theta, with the intercept last, and the loss at the start and after each step."""
    X = with_ones(X)
    theta, step, losses = np.zeros(X.shape[1]), 0.0, np.empty(n_steps + 1)
    for at in range(n_steps + 1):
        residuals = X @ theta - y
        losses[at] = residuals @ residuals / (2 * len(y))
        if at < n_steps:
            gradient = residuals @ X * (rate / len(y))
            step = momentum * step - gradient if momentum else -gradient
            theta += step
    return theta, losses


def epoch(X, y, order, batch_size, rate):
    """Return theta after a first epoch, whose steps shrink evenly to nothing."""
    theta = np.zeros(X.shape[1] + 1)
    for start in range(0, len(y), batch_size):
        rows = order[start : start + batch_size]
        gradient = squared_gradient(X[rows], y[rows], theta)[1] / min(batch_size, len(y))
        theta -= rate * (1 - start / len(y)) * gradient
    return theta


def coordinate_descent(gram, linear, l1, l2, positive=False, tol=1e-14):
    """Minimise θᵀGθ/2 − linear · θ + l1 ‖θ‖₁ + l2 ‖θ‖²/2."""
    theta = np.zeros(len(linear))
    while True:
        before = theta.copy()
        for j in range(len(theta)):
            pull = linear[j] - gram[j] @ theta + gram[j, j] * theta[j]
            shrunk = max(pull - l1, 0) + (0 if positive else min(pull + l1, 0))
            theta[j] = shrunk / (gram[j, j] + l2)
        if np.abs(theta - before).max() <= tol * np.abs(theta).max():
            return theta


def exact_least_squares(X, y):
    """Solve in rational arithmetic; the intercept is last."""
    table = np.vectorize(Fraction, otypes=[object])(np.column_stack([with_ones(X), y]))
    system = table[:, :-1].T @ table
    for j in range(len(system)):
        system[j] /= system[j, j]
        others = np.arange(len(system)) != j
        system[others] -= np.outer(system[others, j], system[j])
    return system[:, -1].astype(float)


def parameters(model):
    """Return a model's coefficients, each output's followed by its intercept."""
    coefficients = np.atleast_2d(model.coef_)
    return np.column_stack([coefficients, np.broadcast_to(model.intercept_, len(coefficients))])


def assert_same_model(model, other, tolerance):
    """Compare relative to the largest parameter."""
    actual, expected = parameters(model), parameters(other)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
