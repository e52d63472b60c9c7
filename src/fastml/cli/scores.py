"""Scores that are added up block by block, and a sample of the rows for a picture."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._reader.names import counted, shorten
from fastml._scores import explained_share
from fastml._text import aligned
from fastml.cli.console import Report, number
from fastml.cli.model import Model, as_list, is_survival, take
from fastml.cli.rows import Rows
from fastml.cli.survival import SurvivalScore

_MAX_CLASSES_SHOWN = 12


class RegressionScore:
    def __init__(self) -> None:
        self.n_rows = 0
        self._mean = self._spread = self._squared = self._absolute = 0.0

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        if not len(actual):
            return
        errors, mean, total = actual - predicted, actual.mean(), self.n_rows + len(actual)
        self._squared += np.square(errors).sum()
        self._absolute += np.abs(errors).sum()
        # Merged about the means, so that a large offset in the target costs no digits.
        shift = mean - self._mean
        self._spread += np.square(actual - mean).sum() + shift**2 * (
            self.n_rows * len(actual) / total
        )
        self._mean += shift * len(actual) / total
        self.n_rows = total

    def report(self) -> Report:
        return {
            "rows": self.n_rows,
            "r2": explained_share(self._squared, self._spread) if self._spread else None,
            "root_mean_squared_error": (self._squared / self.n_rows) ** 0.5,
            "mean_absolute_error": self._absolute / self.n_rows,
        }


class ClassScore:
    def __init__(self) -> None:
        self.n_rows = 0
        self.pairs: Counter[tuple[Any, Any]] = Counter()  # by actual and predicted class

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        self.n_rows += len(actual)
        self.pairs.update(zip(as_list(actual) or (), as_list(predicted) or (), strict=True))

    def report(self) -> Report:
        actual: Counter[Any] = Counter()
        for (label, _), count in self.pairs.items():
            actual[label] += count
        classes = sorted(
            {label for pair in self.pairs for label in pair},
            key=lambda label: (isinstance(label, str), label),
        )
        recalls = [self.pairs[label, label] / count for label, count in actual.items()]
        confusion: dict[Any, dict[Any, int]] = {label: {} for label in classes}
        for (label, predicted), count in self.pairs.items():
            confusion[label][predicted] = count
        return {
            "rows": self.n_rows,
            "accuracy": sum(self.pairs[label, label] for label in actual) / self.n_rows,
            "balanced_accuracy": sum(recalls) / len(recalls),
            "baseline_accuracy": max(actual.values()) / self.n_rows,
            "confusion": confusion,
        }


def score_for(model: Model) -> ClassScore | RegressionScore | SurvivalScore:
    if is_survival(model):
        return SurvivalScore()
    return ClassScore() if hasattr(model, "classes_") else RegressionScore()


def score_lines(score: Report) -> Iterator[str]:
    """Describe a score; its "measured_on" says which rows it comes from."""
    yield f"Score on {counted(score['rows'], score['measured_on'] + ' row')}:"
    if "concordance" in score:
        found = score["concordance"]
        text = "undefined: no two rows compare" if found is None else f"{found:.4f} (chance is 0.5)"
        yield from aligned([["concordance", text], ["events", f"{score['events']:,}"]])
        return
    if "accuracy" in score:
        baseline = f"(always guessing the commonest class gives {score['baseline_accuracy']:.4f})"
        yield from aligned(
            [
                ["accuracy", f"{score['accuracy']:.4f} {baseline}"],
                ["balanced accuracy", f"{score['balanced_accuracy']:.4f}"],
            ]
        )
        yield from _confusion_lines(score["confusion"])
        return
    rows = [
        ["R²", "undefined: the target is constant" if score["r2"] is None else f"{score['r2']:.4f}"]
    ]
    for key in ("root_mean_squared_error", "mean_absolute_error"):
        if key in score:
            rows.append([key.replace("_", " "), number(score[key])])
    yield from aligned(rows)


def _confusion_lines(confusion: dict[Any, dict[Any, int]]) -> list[str]:
    if len(confusion) > _MAX_CLASSES_SHOWN:
        return []
    header = ["actual \\ predicted", *(shorten(str(label), 14) for label in confusion)]
    rows = [
        [shorten(str(label)), *(f"{counts.get(predicted, 0):,}" for predicted in confusion)]
        for label, counts in confusion.items()
    ]
    return ["", *aligned([header, *rows], numeric=True)]


class Sample:
    """A uniform random sample of the rows of a stream, of at most `size` rows."""

    def __init__(self, size: int = 200_000) -> None:
        self._size = size
        self._random = np.random.default_rng(0)
        self._share = 1.0
        self.parts: list[tuple[Rows, np.ndarray]] = []

    def add(self, X: Rows, y: np.ndarray) -> None:
        self.parts.append(self._thin(X, y, self._share))
        while sum(len(y) for _, y in self.parts) > self._size:
            self._share /= 2
            self.parts = [self._thin(X, y, 0.5) for X, y in self.parts]

    def _thin(self, X: Rows, y: np.ndarray, share: float) -> tuple[Rows, np.ndarray]:
        chosen = self._random.random(len(y)) < share
        return take(X, chosen), y[chosen]
