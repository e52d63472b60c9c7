"""What cross-validation found."""

from typing import Any, NamedTuple

import numpy as np

from fastml._engine.linear.inference import finite_array
from fastml._errors import ModelFileError


class Search(NamedTuple):
    """The held-out errors of a grid of penalties, the choice among them, and the path to it."""

    l1_ratios: np.ndarray
    grid: np.ndarray  # (ratios, penalties): alpha or C, from the strongest penalty
    errors: np.ndarray  # (ratios, penalties, folds); lower is better
    measure: str  # what those are
    chosen: tuple[int, int]
    path: np.ndarray  # (penalties, outputs, coefficients) on all the rows, at the chosen ratio

    def to_state(self) -> dict[str, Any]:
        """Return the fields as plain values and arrays."""
        return self._asdict() | {"chosen": list(self.chosen)}

    @classmethod
    def from_state(cls, state: dict[str, Any], shape: tuple[int, ...]) -> "Search":
        """Rebuild from `to_state`, trusting none of it; `shape` is that of the coefficients."""
        ratios = finite_array(state["l1_ratios"], "l1_ratios", (None,))
        grid = finite_array(state["grid"], "grid", (len(ratios), None))
        errors = finite_array(state["errors"], "errors", (*grid.shape, None))
        measure, chosen = state["measure"], tuple(state["chosen"])
        places = zip(chosen, grid.shape, strict=True)
        if measure not in MEASURES or not all(type(at) is int and 0 <= at < n for at, n in places):
            raise ModelFileError("the measure or the chosen penalty is not valid")
        path = finite_array(state["path"], "path", (grid.shape[1], *shape))
        return cls(ratios, grid, errors, measure, chosen, path)


# For each of scikit-learn's scorers, the error behind it, and the score of no error.
SCORERS = {
    "neg_mean_squared_error": ("mean squared error", 0),
    "r2": ("1 − R²", 1),
    "accuracy": ("share misclassified", 1),
    "neg_log_loss": ("log loss", 0),
}
MEASURES = dict(SCORERS.values())


def standard_errors(errors: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean over the last axis, which follows the folds."""
    return errors.std(axis=-1) / max(errors.shape[-1] - 1, 1) ** 0.5


def choose(errors: np.ndarray, within_one_error: bool) -> tuple[int, int]:
    """Return the place of the least mean error, or of the strongest penalty that comes near it."""
    means = errors.mean(axis=2)
    ratio, best = divmod(int(means.argmin()), means.shape[1])
    if within_one_error:
        limit = means[ratio, best] + standard_errors(errors[ratio, best])
        best = int((means[ratio] <= limit).argmax())
    return ratio, best
