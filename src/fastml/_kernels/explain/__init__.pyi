from collections.abc import Sequence

import numpy as np

from fastml._kernels.forest import MatrixView, Targets, Walker
from fastml._kernels.quantile import LeafIndex

def measure_paths(nodes: np.ndarray, uses: np.ndarray) -> tuple[int, int]: ...

class Permuter:
    def __init__(
        self,
        walker: Walker,
        tree: int,
        depth: int,
        X: MatrixView,
        targets: Targets,
        weights: np.ndarray | None,
    ) -> None: ...
    def use_covariance(
        self, rows: np.ndarray | None, n_nodes: int, means: np.ndarray, factors: np.ndarray
    ) -> None: ...
    def sum_by_batch(
        self, batches: np.ndarray, first_cells: np.ndarray, sums_out: np.ndarray
    ) -> None: ...
    def sum_increases(
        self, rows: np.ndarray, shifts: np.ndarray, cancel: bytearray
    ) -> np.ndarray: ...

def plan_permutations(seed: int, rows: np.ndarray, n_repeats: int) -> np.ndarray: ...

class ShapWalker:
    def __init__(
        self,
        walker: Walker,
        covers: list[np.ndarray],
        rules: list[np.ndarray],
        centres: np.ndarray,
        depth: int,
        n_features: int,
    ) -> None: ...
    def explain(
        self, X: MatrixView, start: int, stop: int, values_out: np.ndarray, cancel: bytearray
    ) -> None: ...

class GridWalker:
    def __init__(
        self, walker: Walker, depth: int, features: Sequence[int], grids: Sequence[np.ndarray]
    ) -> None: ...
    def add_up(
        self,
        X: MatrixView,
        start: int,
        stop: int,
        first_tree: int,
        last_tree: int,
        weights: np.ndarray | None,
        unit: float,
        cancel: bytearray,
    ) -> np.ndarray: ...

def find_neighbors(
    index: LeafIndex,
    X: MatrixView,
    start: int,
    stop: int,
    rows_out: np.ndarray,
    shares_out: np.ndarray,
    cancel: bytearray,
) -> None: ...
