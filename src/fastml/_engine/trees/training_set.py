"""Read the arguments of `train` into the arrays that trees grow on."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._data import Matrix, Schema, class_weights, read_labels, read_targets, read_weights
from fastml._engine.trees.bagging import MAX_ROWS
from fastml._engine.trees.outputs import Outputs
from fastml._errors import DataError

# A lighter row counts as this share of the heaviest, so that no product of weights underflows.
_LEAST_WEIGHT = 1e-100
_LARGEST_SUM = 1e307


@dataclass(frozen=True, eq=False)
class TrainingSet:
    schema: Schema
    matrix: Matrix
    outputs: Outputs
    targets: np.ndarray  # float64 rows × outputs: numbers, or class indices
    weights: np.ndarray | None = None  # in units of `weight_unit`; None if they are all equal
    weight_unit: float = 1.0

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    @property
    def has_weight(self) -> np.ndarray | None:
        """Which rows take part, or None if all do."""
        return None if self.weights is None or self.weights.all() else self.weights > 0

    def rows(self, kept: np.ndarray | None) -> "TrainingSet":
        """Return the rows that `kept` marks, or all of them for None."""
        if kept is None:
            return self
        weights = None if self.weights is None else self.weights[kept]
        return replace(
            self,
            matrix=self.matrix[np.flatnonzero(kept)],
            targets=self.targets[kept],
            weights=None if weights is None or weights.min() == 1 else weights,
        )

    def target_scale(self) -> float:
        """Return a power of two near the range of the targets, by which errors stay finite."""
        if self.outputs.classes is not None:
            return 1.0
        kept = self.has_weight
        targets = self.targets if kept is None else self.targets[kept]
        spread = float((targets.max(axis=0) - targets.min(axis=0)).max())
        return 2.0 ** max(math.frexp(spread)[1], -1000)

    def fingerprint(self, matrix_fingerprint: int) -> int:
        """Join the targets to the fingerprint that encoding gives of the matrix."""
        return matrix_fingerprint ^ zlib.crc32(self.targets.data)


def weights_of_rows(class_weight: Any) -> Any:
    """Return the part of `class_weight` that acts before any sample is drawn."""
    if not isinstance(class_weight, str):
        return class_weight
    before = {"balanced_subsample": "balanced", "balanced_bootstrap": None}
    return before.get(class_weight, class_weight)


def read_training_set(
    schema: Schema,
    matrix: Matrix,
    y: Any,
    sample_weight: Any = None,
    *,
    has_classes: bool,
    class_weight: Any = None,
    multi_output: bool = True,
) -> TrainingSet:
    n_rows = matrix.shape[0]
    if n_rows > MAX_ROWS:
        raise DataError(f"X has {n_rows:,} rows, but a tree takes at most {MAX_ROWS:,}")
    if has_classes:
        classes, codes = read_labels(y, n_rows, multi_output=multi_output)
        outputs, targets = Outputs(len(classes), classes), codes.astype(np.float64)
        weights = read_weights(sample_weight, n_rows)
        weights = class_weights(weights_of_rows(class_weight), classes, codes, weights)
    else:
        targets = read_targets(y, n_rows).reshape(n_rows, -1)
        outputs, weights = Outputs(targets.shape[1]), read_weights(sample_weight, n_rows)
        largest = max(targets.max(), -targets.min())
        if largest > _LARGEST_SUM / max(n_rows, 10_000):
            raise DataError(f"y holds {largest:.3g}, which is too large to add up; rescale it")
    return TrainingSet(schema, matrix, outputs, targets, *scale_weights(weights))


def scale_weights(weights: np.ndarray | None) -> tuple[np.ndarray | None, float]:
    """Return weights as shares of the heaviest, or None if they are all equal; and that unit."""
    if weights is None:
        return None, 1.0
    unit = float(weights.max())
    if weights.min() == unit:
        return None, unit
    return np.maximum(weights / unit, _LEAST_WEIGHT * (weights > 0)), unit
