"""Train a model, and predict rows without having learned from them, for its score.

Which rows are scored depends on the table and the seed alone, so that kinds can be compared.
"""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml.cli.kinds import Kind
from fastml.cli.model import Model, classes_of
from fastml.cli.rows import Examples, predicted_batches, stack
from fastml.cli.scores import Score, score_for
from fastml.cli.training_data import TrainingData

_N_FOLDS = 5
_FEWEST_ROWS = 10  # of a table from which any are held out
_ENOUGH_TO_SCORE = 5000  # rows, or groups; each further fold would cost another model
_MOST_CELLS_HELD = 1 << 22  # of a table that streams


def train_and_score(kind: Kind, model: Model, rows: Examples, *, for_picture: bool) -> Score:
    """Train the model on all the rows, and return its score."""
    # A classifier's score needs its classes, which a model of some of the rows may lack.
    classes = np.unique(rows.y) if model.is_classifier else None
    folds = _deal_folds(rows, classes, _random(model))

    def add_up(measured_on: str, parts: Iterator[Examples]) -> Score:
        score = score_for(model, classes, measured_on, for_picture=for_picture)
        for part in parts:
            score.add(part)
        return score

    if kind.is_bagged:
        kind.train(model, rows)
        score = add_up("out-of-bag", _out_of_bag(model, rows, folds))
    else:
        try:
            score = add_up("held-out", _cross_validated(kind.train, model, rows, folds, classes))
        except (DataError, ParameterError):  # a fold is too small; other faults will show again
            score = add_up("held-out", iter(()))
        kind.train(model, rows)
    return score if score.n_rows else add_up("training", predicted_batches(model, rows))


def stream_and_score(model: Model, data: TrainingData, *, for_picture: bool) -> Score:
    """Keep some rows back, score the model of the others on them, and then add them too."""
    share = min(1 / _N_FOLDS, _MOST_CELLS_HELD / (data.n_rows_surveyed * len(data.features)))
    random, parts = _random(model), []
    for rows in data.chunks("training"):
        is_held = random.random(len(rows.y)) < share
        is_held[0] &= hasattr(model, "coef_")  # so that there is a model to score
        if not is_held.all():
            rest = rows.take(~is_held)
            model.partial_fit(rest.X, rest.y, rest.weights)
        parts.append(rows.take(is_held))
    held = stack(parts)
    measured_on = "held-out" if len(held.y) else "training"
    score = score_for(model, None, measured_on, for_picture=for_picture)
    for part in predicted_batches(model, held if len(held.y) else rows):
        score.add(part)
    if len(held.y):
        model.partial_fit(held.X, held.y, held.weights)
    return score


def _random(model: Model) -> np.random.Generator:
    return np.random.default_rng(model.random_state % 2**64)


def _deal_folds(
    rows: Examples, classes: np.ndarray | None, random: np.random.Generator
) -> np.ndarray:
    """Return the fold in which each row is scored, or -1. Groups stay whole; classes spread."""
    units = np.arange(len(rows.y)) if rows.groups is None else rows.groups
    n_units = units.max() + 1
    order = random.permutation(n_units)
    if classes is not None:
        mean_class = np.bincount(units, classes.searchsorted(rows.y)) / np.bincount(units)
        order = order[mean_class[order].argsort(kind="stable")]
    folds = np.empty(n_units, np.int8)
    folds[order] = np.arange(n_units) % _N_FOLDS
    folds[folds >= _N_FOLDS * _ENOUGH_TO_SCORE / n_units] = -1
    return folds[units]


def _cross_validated(
    train: Callable[[Model, Examples], None],
    model: Model,
    rows: Examples,
    folds: np.ndarray,
    classes: np.ndarray | None,
) -> Iterator[Examples]:
    """Yield each fold's rows, as a model of all the other rows predicts them."""
    if len(folds) < _FEWEST_ROWS or not folds.any():
        return
    for fold in range(folds.max() + 1):
        twin = type(model)(**model.get_params())
        with warnings.catch_warnings(action="ignore"):  # the real model will give its own
            train(twin, rows.take(folds != fold))
        for part in predicted_batches(twin, rows.take(folds == fold)):
            if classes is None:
                yield part
            else:
                shares = np.zeros((len(part.y), len(classes)))
                shares[:, classes.searchsorted(classes_of(twin) or [])] = part.predicted
                yield part._replace(predicted=shares)


def _out_of_bag(model: Model, rows: Examples, folds: np.ndarray) -> Iterator[Examples]:
    """Yield the rows to score, as predicted by the trees that drew neither them nor their group."""
    predicted = model.oob_decision_function_ if model.is_classifier else model.oob_prediction_
    is_scored = (folds >= 0) & ~np.isnan(predicted.reshape(len(folds), -1)[:, 0])
    if is_scored.any() and folds.any():
        yield rows._replace(predicted=predicted).take(is_scored)
