"""The folds that `cv` and `groups` ask for."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastml._data import read_groups
from fastml._engine.linear.design import Design
from fastml._engine.linear.validation import Fold
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_integer


def make_folds(cv: Any, X: Any, y: Any, groups: Any, design: Design, by_class: bool) -> list[Fold]:
    """Return the folds that have weight on both sides."""
    n_rows, weights = design.length, design.weights
    codes = None if groups is None else read_groups(groups, n_rows)[0]
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        pairs = [(_rows(train, n_rows), _rows(test, n_rows)) for train, test in cv]
        if codes is not None and any(np.isin(codes[b], codes[a]).any() for a, b in pairs):
            raise ParameterError("cv puts a group on both sides of a split; pass a number of folds")
        folds: list[Fold] = list(pairs)
        if _is_partition(pairs, n_rows):
            folds = [(None, test) for _, test in pairs]
    else:
        n_folds = check_integer("cv", 5 if cv is None else cv, 2)
        count, unit = (n_rows, "n_samples") if codes is None else (codes.max() + 1, "groups")
        if count < n_folds:
            raise DataError(f"cannot make {n_folds} folds from {unit}={count}; lower cv")
        tests = np.array_split(np.arange(n_rows), n_folds)
        if codes is not None or by_class:
            assert design.targets is not None
            classes = design.targets[:, 0].astype(np.int64) if by_class else None
            places = (
                _deal_classes(classes, n_folds)
                if codes is None
                else _deal_groups(codes, classes, n_folds)
            )
            tests = [np.flatnonzero(places == fold) for fold in range(n_folds)]
        folds = [(None, test) for test in tests]

    def has_weight(rows: np.ndarray | None) -> bool:
        return rows is None or bool(len(rows) and (weights is None or weights[rows].any()))

    folds = [fold for fold in folds if all(map(has_weight, fold))]
    if not folds or (len(folds) == 1 and folds[0][0] is None):
        raise DataError("no fold has rows with weight both to train on and to hold out")
    return folds


def _rows(given: Any, n_rows: int) -> np.ndarray:
    try:
        return np.arange(n_rows)[given]
    except IndexError as error:
        raise ParameterError(f"cv must give pairs of row numbers: {error}") from None


def _is_partition(pairs: list[tuple[np.ndarray, np.ndarray]], n_rows: int) -> bool:
    """Tell whether each row is held out once, and trained on every other time."""
    covers = [
        *map(np.concatenate, pairs),
        np.concatenate([test for _, test in pairs] or [np.zeros(1, int)]),
    ]
    return all((np.bincount(rows, minlength=n_rows) == 1).all() for rows in covers)


def _deal_classes(classes: Any, n_folds: int) -> np.ndarray:
    """Give each fold a run of each class's rows, as scikit-learn's `StratifiedKFold` does."""
    places, dealt = np.empty(len(classes), np.int64), 0
    members = [np.flatnonzero(classes == code) for code in range(classes.max() + 1)]
    for rows in sorted(members, key=lambda rows: rows[0]):
        places[rows] = np.sort(np.arange(dealt, dealt + len(rows)) % n_folds)
        dealt += len(rows)
    return places


def _deal_groups(codes: np.ndarray, classes: np.ndarray | None, n_folds: int) -> np.ndarray:
    """Deal whole groups there and back, by mean class and then size, so that folds are alike."""
    sizes = np.bincount(codes)
    order = np.lexsort(
        [-sizes] if classes is None else [-sizes, np.bincount(codes, classes) / sizes]
    )
    turns, places = np.arange(len(sizes)) % (2 * n_folds), np.empty(len(sizes), np.int64)
    places[order] = np.minimum(turns, 2 * n_folds - 1 - turns)
    return places[codes]
