from collections.abc import Sequence
from typing import Any

import numpy as np

NODE: np.dtype[np.void]

class MatrixView:
    def __init__(self, X: Any) -> None: ...

def encode_columns(
    X: MatrixView,
    level_counts: np.ndarray,
    first: int,
    last: int,
    ranks_out: np.ndarray,
    zero_ranks_out: np.ndarray,
    cancel: bytearray,
) -> tuple[int, int]: ...

class RowSampler:
    def __init__(
        self,
        n_units: int,
        units: np.ndarray | None,
        strata: np.ndarray | None,
        unit_rates: np.ndarray | None = None,
        row_rates: np.ndarray | None = None,
    ) -> None: ...
    def unit_counts(self, seed: int) -> np.ndarray: ...
    def row_counts(self, seed: int) -> np.ndarray: ...

def tree_features(seed: int, n_features: int, n_wanted: int) -> np.ndarray: ...
def number_distinct_rows(
    cells: np.ndarray, labels: np.ndarray | None, rows: np.ndarray, numbers_out: np.ndarray
) -> np.ndarray: ...

class GrowerData:
    def __init__(
        self,
        X: MatrixView,
        ranks: np.ndarray,
        zero_ranks: np.ndarray | None,
        level_counts: np.ndarray,
        other_ranks: np.ndarray,
        independence: np.ndarray,
        dropout: np.ndarray,
        targets: np.ndarray,
        target_scale: float,
        n_classes: int,
        row_order: np.ndarray | None,
        values: np.ndarray | None,
        first_values: np.ndarray | None,
        distinct_rows: np.ndarray | None,
        all_targets: np.ndarray,
    ) -> None: ...

class TreeGrower:
    def __init__(
        self,
        data: GrowerData,
        sampler: RowSampler,
        splitter: dict[str, Any],
        criterion: dict[str, Any],
        leaves: dict[str, Any],
        monotonic: np.ndarray | None,
    ) -> None: ...
    def grow(
        self, seeds: np.ndarray, weights: np.ndarray | None, cancel: bytearray
    ) -> tuple[np.ndarray, ...]: ...

def add_steps(
    steps: np.ndarray,
    leaves: np.ndarray,
    column_of_place: np.ndarray,
    is_survival: bool,
    sums_out: np.ndarray,
) -> None: ...
def count_concordant(
    codes: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> tuple[float, float]: ...
def check_tree(
    nodes: np.ndarray,
    n_value_rows: int,
    value_width: int,
    category_words: np.ndarray,
    level_counts: np.ndarray,
) -> str | None: ...
def sum_subtrees(left_children: np.ndarray, rows: np.ndarray, floor: float = ...) -> None: ...
def sum_paths(left_children: np.ndarray, steps: np.ndarray) -> np.ndarray: ...

class RowAverager:
    def average(
        self, X: MatrixView, start: int, stop: int, means_out: np.ndarray, cancel: bytearray
    ) -> None: ...
    def average_all(self, X: Any) -> np.ndarray: ...

class Walker(RowAverager):
    def __init__(self, trees: Sequence[Any], weights: np.ndarray, width: int) -> None: ...
    def find_leaves(
        self, X: MatrixView, start: int, stop: int, leaves_out: np.ndarray, cancel: bytearray
    ) -> None: ...

class CompactWalker(RowAverager):
    fits: bool
    def __init__(self, walker: Walker, trees: Sequence[Any], level_counts: np.ndarray) -> None: ...
    def build(self, first: int, last: int) -> bool: ...

class Targets:
    def __init__(
        self, targets: np.ndarray, class_ends: np.ndarray | None, scale: float
    ) -> None: ...

class OutOfBag:
    def __init__(
        self,
        walker: Walker,
        X: MatrixView,
        in_bag: np.ndarray,
        units: np.ndarray | None,
        targets: Targets,
    ) -> None: ...
    def average(
        self, start: int, stop: int, sums_out: np.ndarray, counts_out: np.ndarray, cancel: bytearray
    ) -> np.ndarray: ...
    def compare_trees(
        self, start: int, stop: int, order: np.ndarray, cancel: bytearray
    ) -> np.ndarray: ...

def sum_nodes(
    nodes: np.ndarray,
    leaves: np.ndarray,
    counts: np.ndarray,
    derivatives: np.ndarray,
    sums_out: np.ndarray,
) -> None: ...
def shrink_values(
    nodes: np.ndarray, sums: np.ndarray, shrinkage: float, is_logit: bool
) -> np.ndarray: ...
def average_out_of_bag(
    values: np.ndarray,
    first_nodes: np.ndarray,
    leaves: np.ndarray,
    counts: np.ndarray,
    start: int,
    stop: int,
    step: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
