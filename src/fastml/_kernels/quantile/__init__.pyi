from collections.abc import Sequence

import numpy as np

from fastml._kernels.forest import MatrixView, Walker

class LeafIndex:
    def __init__(
        self, walker: Walker, node_counts: Sequence[int], n_rows: int, weights: np.ndarray | None
    ) -> None: ...
    def fill(self, tree: int, leaves: np.ndarray, order: np.ndarray) -> None: ...
    def recover_leaves(self, order: np.ndarray) -> np.ndarray: ...

def find_quantiles(
    index: LeafIndex, X: MatrixView, start: int, stop: int, goals: np.ndarray, cancel: bytearray
) -> np.ndarray: ...
def sum_standings(
    index: LeafIndex,
    first: int,
    last: int,
    targets: np.ndarray,
    units: np.ndarray,
    in_bag: np.ndarray,
    cancel: bytearray,
) -> np.ndarray: ...
