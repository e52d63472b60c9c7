"""How well predictions match their targets."""

from typing import Any

import numpy as np

from fastml._data import read_labels
from fastml._data.vector import kind_of_type
from fastml._errors import DataError


def accuracy(y: Any, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the share of rows whose class is right in every output."""
    n_rows = len(predicted)
    predicted = predicted.reshape(n_rows, -1)
    classes, codes = read_labels(y, n_rows)
    _check_outputs(len(classes), predicted.shape[1])
    correct = np.ones(n_rows, bool)
    for labels, column, guesses in zip(classes, codes.T, predicted.T, strict=True):
        if {"text"} < {kind_of_type(type(labels[0])), kind_of_type(type(guesses[0]))}:
            raise DataError(
                f"y holds values such as {labels[0]!r}, which cannot be compared with "
                f"classes such as {guesses[0]!r}"
            )
        correct &= labels.take(column) == guesses
    return float(np.average(correct, weights=weights))


def _check_outputs(given: int, predicted: int) -> None:
    if given != predicted:
        raise DataError(f"y has {given} output(s), but the model predicts {predicted}")


def roc_points(
    is_member: np.ndarray, scores: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares of the others and of the members that reach each score, from the top.

    They start at 0, and are NaN if there are no such rows.
    """
    places = np.unique(-scores, return_inverse=True)[1] + 1
    weights = np.ones(len(scores)) if weights is None else weights / weights.max()
    others, members = (
        np.bincount(places, weights * side).cumsum() for side in (~is_member, is_member)
    )
    with np.errstate(invalid="ignore"):
        return others / others[-1], members / members[-1]


def area_under_roc(is_member: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the chance that a member scores above another row, with a tie as half; or NaN."""
    others, members = roc_points(is_member, scores, weights)
    return float(np.trapezoid(members, others))


def explained_share(squared_error: float, spread: float) -> float:
    """Return R² from the squares about the predictions and about the mean; 1 or 0 if constant."""
    return 1 - squared_error / spread if spread else float(squared_error == 0)


def r_squared(targets: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the mean R² of the outputs: 1 or 0 for a constant target, NaN for a single row."""
    n_rows = len(targets)
    if n_rows < 2:
        return float("nan")
    targets, predicted = targets.reshape(n_rows, -1), predicted.reshape(n_rows, -1)
    _check_outputs(targets.shape[1], predicted.shape[1])
    if weights is not None:
        counted = weights > 0
        targets, predicted = targets[counted], predicted[counted]
        weights = weights[counted] / weights.max()
    scores = []
    for actual, guesses in zip(targets.T, predicted.T, strict=True):
        # Shifting by a value makes a constant exactly zero; scaling keeps the squares in range.
        shifted = actual - actual[0]
        scale = abs(shifted).max()
        if scale == 0:
            scores.append(float((guesses == actual).all()))
            continue
        shifted /= scale
        spread = np.average((shifted - np.average(shifted, weights=weights)) ** 2, weights=weights)
        squared_error = np.average(((actual - guesses) / scale) ** 2, weights=weights)
        scores.append(explained_share(squared_error, spread))
    return float(np.mean(scores))
