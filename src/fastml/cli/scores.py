"""Scores that are added up block by block, and a sample of the rows for a picture."""

from collections import Counter
from typing import Any

import numpy as np

from fastml._engine.trees.survival import Timeline, concordance, read_outcomes
from fastml._scores import area_under_roc, explained_share
from fastml.cli.console import Report
from fastml.cli.model import Model, Threshold, as_list, choose_classes, is_survival
from fastml.cli.rows import Examples, stack

_ROWS_IN_PICTURE = 200_000
_MOST_PROBABILITIES = 1 << 20  # kept to be ranked
_LEAST_PROBABILITY = np.finfo(np.float64).eps  # as in scikit-learn; 0 would cost an infinite loss


class Sample:
    """A uniform random sample of the rows of a stream, of at most `size` rows."""

    def __init__(self, size: float) -> None:
        self._size = size
        self._random = np.random.default_rng(0)
        self._share = 1.0
        self._parts: list[Examples] = []

    def add(self, rows: Examples) -> None:
        self._parts.append(self._thin(rows, self._share))
        while sum(len(part.y) for part in self._parts) > self._size:
            self._share /= 2
            self._parts = [self._thin(part, 0.5) for part in self._parts]

    def _thin(self, rows: Examples, share: float) -> Examples:
        return rows if share == 1 else rows.take(self._random.random(len(rows.y)) < share)

    def rows(self) -> Examples:
        return stack(self._parts)


class Score:
    """Compares rows with their predictions. `measured_on` says which rows they are."""

    def __init__(self, measured_on: str) -> None:
        self.measured_on = measured_on
        self.n_rows = 0
        self.picture: Sample | None = None
        self._is_weighted = False

    def add(self, rows: Examples) -> None:
        self.n_rows += len(rows.y)
        self._is_weighted = rows.weights is not None
        self._add(rows, np.ones(len(rows.y)) if rows.weights is None else rows.weights)
        if self.picture:
            self.picture.add(rows)

    def report(self) -> Report:
        weighted = {"weighted": True} if self._is_weighted else {}
        return {"measured_on": self.measured_on, "rows": self.n_rows, **weighted, **self._figures()}

    def _add(self, rows: Examples, weights: np.ndarray) -> None:
        raise NotImplementedError

    def _figures(self) -> Report:
        raise NotImplementedError


class RegressionScore(Score):
    _weight = _mean = _spread = _squared = _absolute = 0.0

    def _add(self, rows: Examples, weights: np.ndarray) -> None:
        errors, weight = rows.y - rows.predicted, weights.sum()
        self._squared += (weights * np.square(errors)).sum()
        self._absolute += (weights * np.abs(errors)).sum()
        # Merged about the means, so that a large offset in the target costs no digits.
        mean = rows.y[0] + np.average(rows.y - rows.y[0], weights=weights)
        shift, share = mean - self._mean, weight / (self._weight + weight)
        self._spread += (weights * np.square(rows.y - mean)).sum() + shift**2 * self._weight * share
        self._mean += shift * share
        self._weight += weight

    def _figures(self) -> Report:
        return {
            "r2": explained_share(self._squared, self._spread) if self._spread else None,
            "root_mean_squared_error": (self._squared / self._weight) ** 0.5,
            "mean_absolute_error": self._absolute / self._weight,
        }


class ClassScore(Score):
    """Takes probabilities. A true class that is none of `classes` has a probability of 0."""

    def __init__(self, measured_on: str, classes: list[Any], threshold: Threshold | None) -> None:
        super().__init__(measured_on)
        self._n_classes, self._threshold = len(classes), threshold
        self._codes = {label: code for code, label in enumerate(classes)}
        self._counts: Counter[tuple[int, int]] = Counter()  # by actual and predicted class
        self._weights: Counter[tuple[int, int]] = Counter()
        self._loss = 0.0
        self._ranked = Sample(_MOST_PROBABILITIES // len(classes))

    def _add(self, rows: Examples, weights: np.ndarray) -> None:
        codes, width = self._codes, self._n_classes
        actual = np.array([codes.setdefault(label, len(codes)) for label in as_list(rows.y) or ()])
        cells = actual * width + choose_classes(rows.predicted, self._threshold)
        distinct, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        pairs = [divmod(cell, width) for cell in distinct.tolist()]
        self._counts.update(dict(zip(pairs, counts.tolist(), strict=True)))
        self._weights.update(dict(zip(pairs, np.bincount(places, weights).tolist(), strict=True)))
        chances = rows.predicted[np.arange(len(actual)), actual % width] * (actual < width)
        self._loss -= (weights * np.log(np.maximum(chances, _LEAST_PROBABILITY))).sum()
        self._ranked.add(Examples({}, actual, weights, predicted=rows.predicted))

    def _figures(self) -> Report:
        labels, pairs = list(self._codes), np.array(list(self._weights)).T
        weights = np.array(list(self._weights.values()))
        actual, predicted = (np.bincount(side, weights, len(labels)) for side in pairs)
        right = np.bincount(pairs[0], weights * (pairs[0] == pairs[1]), len(labels))
        shares, present = actual / actual.sum(), np.flatnonzero(actual)
        order = sorted(np.unique(pairs), key=lambda at: (isinstance(labels[at], str), labels[at]))
        confusion: dict[Any, dict[Any, int]] = {labels[at]: {} for at in order}
        for (row, column), count in self._counts.items():
            confusion[labels[row]][labels[column]] = count
        figures = {
            "accuracy": right.sum() / actual.sum(),
            "balanced_accuracy": (right[present] / actual[present]).mean(),
            "baseline_accuracy": shares.max(),
            "auc": self._auc(),
            "log_loss": self._loss / actual.sum(),
            "baseline_log_loss": abs((shares[present] * np.log(shares[present])).sum()),
            "confusion": confusion,
            "classes": {
                labels[at]: {
                    "share": shares[at],
                    "recall": right[at] / actual[at] if actual[at] else None,
                    "precision": right[at] / predicted[at] if predicted[at] else None,
                }
                for at in order
            },
        }
        if threshold := self._threshold:
            figures["threshold"] = {"class": labels[threshold.at], "probability": threshold.level}
        return figures

    def _auc(self) -> float | None:
        """Return the mean over the classes of each one's area against all the others."""
        rows = self._ranked.rows()
        areas = np.array(
            [
                area_under_roc(rows.y == at, rows.predicted[:, at], rows.weights)
                for at in range(self._n_classes == 2, self._n_classes)
            ]
        )
        return None if np.isnan(areas).all() else np.nanmean(areas)


class SurvivalScore(Score):
    """Concordance compares rows with each other, so it keeps a few numbers for each."""

    def __init__(self, measured_on: str) -> None:
        super().__init__(measured_on)
        self._parts: list[Examples] = []

    def _add(self, rows: Examples, weights: np.ndarray) -> None:
        self._parts.append(rows._replace(X={}))

    def _figures(self) -> Report:
        rows, found = stack(self._parts), np.nan
        times, events = read_outcomes(rows.y, len(rows.y))
        if events.any():
            targets = Timeline.of(times, events).targets(times, events)
            found = concordance(targets, rows.predicted, rows.weights)
        return {"events": int(events.sum()), "concordance": None if np.isnan(found) else found}


def score_for(
    model: Model,
    classes: np.ndarray | None,
    measured_on: str,
    *,
    for_picture: bool,
    threshold: Threshold | None = None,
) -> Score:
    """Return an empty score of the sort that suits the model, which may be untrained."""
    score: Score = (SurvivalScore if is_survival(model) else RegressionScore)(measured_on)
    size = _ROWS_IN_PICTURE
    if classes is not None:
        score = ClassScore(measured_on, as_list(classes) or [], threshold)
        size = min(size, _MOST_PROBABILITIES // len(classes))
    score.picture = Sample(size) if for_picture else None
    return score
