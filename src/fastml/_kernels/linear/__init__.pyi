from collections.abc import Callable

import numpy as np
from numpy import ndarray

_Flag = bytes | bytearray

class LinearRows:
    n_rows: int
    n_dense: int
    n_sparse: int
    n_targets: int
    def __init__(
        self,
        X: ndarray,
        targets: ndarray | None = None,
        weights: ndarray | None = None,
        dense_columns: ndarray | None = None,
        fills: ndarray | None = None,
    ) -> None: ...
    def use_categories(
        self, columns: ndarray, slot_starts: ndarray, slots: ndarray, n_sparse: int
    ) -> None: ...
    def use_entries(
        self, starts: ndarray, columns: ndarray, values: ndarray, n_sparse: int
    ) -> None: ...
    def typical_values(self) -> ndarray: ...

class LinearLoss:
    n_classes: int
    n_outputs: int
    threshold: float
    origin: float
    negligible: float
    def __init__(
        self,
        n_classes: int = 0,
        threshold: float = np.inf,
        origin: float = 0,
        negligible: float = 0,
    ) -> None: ...

class LinearPenalty:
    l1: float
    l2: float
    positive: bool
    is_smooth: bool
    free: ndarray
    size: int
    n_penalised: int
    def __init__(
        self, l1: float, l2: float, positive: bool, free: ndarray, n_intercepts: int = 1
    ) -> None: ...
    def value(self, theta: ndarray) -> float: ...
    def subgradient(self, theta: ndarray, gradient: ndarray) -> ndarray: ...
    def step_within_orthant(
        self, theta: ndarray, direction: ndarray, fraction: float, subgradient: ndarray
    ) -> ndarray: ...
    def factor(self, hessian: ndarray, tolerance: float) -> tuple[ndarray, int]: ...

class CurvatureMemory:
    def __init__(self, size: int, depth: int) -> None: ...
    def remember(
        self, step: ndarray, gradient: ndarray, before: ndarray, penalty: LinearPenalty
    ) -> None: ...
    def restrict(self, is_moving: ndarray) -> None: ...
    def direction(
        self, gradient: ndarray, precondition: Callable[[ndarray], ndarray]
    ) -> ndarray: ...

class LinearDescent:
    converged: bool
    def __init__(
        self,
        theta: ndarray,
        penalty: LinearPenalty,
        rates: ndarray,
        scales: ndarray,
        momentum: float,
        tolerance: float,
        flattest: float,
        is_known: bool,
    ) -> None: ...
    def run_on_gram(self, gram: ndarray, linear: ndarray, changes: ndarray) -> int: ...
    def check(self, gradient: ndarray) -> bool: ...
    def step_once(self) -> None: ...
    def forget_step(self) -> None: ...
    def run_epoch(
        self,
        data: LinearRows,
        centre: ndarray,
        order: ndarray,
        loss: LinearLoss,
        batch_size: int,
        row_weight: float,
        anchor_gradient: ndarray | None,
    ) -> None: ...

def inner_product(a: ndarray, b: ndarray) -> float: ...
def mirror_upper(matrix: ndarray, n_classes: int = 1) -> None: ...
def solve_factored(upper: ndarray, vectors: ndarray, forward: bool = True) -> None: ...
def solve_by_class(uppers: ndarray, vector: ndarray) -> ndarray: ...
def flattest_curvature(upper: ndarray) -> float: ...
def softmax_in_place(scores: ndarray) -> None: ...
def linear_gradient(
    data: LinearRows,
    centre: ndarray,
    order: ndarray | None,
    loss: LinearLoss,
    theta: ndarray,
    out: ndarray,
    start: int,
    stop: int,
    cancel: _Flag,
) -> None: ...
def linear_hessian_diagonal(
    data: LinearRows,
    centre: ndarray,
    order: ndarray | None,
    loss: LinearLoss,
    theta: ndarray,
    out: ndarray,
    start: int,
    stop: int,
    cancel: _Flag,
) -> None: ...
def linear_hessian(
    data: LinearRows,
    centre: ndarray,
    order: ndarray | None,
    loss: LinearLoss,
    theta: ndarray,
    out: ndarray,
    start: int,
    stop: int,
    cancel: _Flag,
    share: int = 0,
    n_shares: int = 1,
) -> None: ...
def linear_scores(
    data: LinearRows,
    centre: ndarray,
    theta: ndarray,
    out: ndarray,
    start: int,
    stop: int,
    cancel: _Flag,
) -> bool: ...
def linear_dense_rows(data: LinearRows, centre: ndarray, out: ndarray, start: int) -> None: ...
def centre_hessian(hessian: ndarray, centre: ndarray, n_outputs: int) -> None: ...
def linear_gram(
    data: LinearRows,
    shift: ndarray,
    out: ndarray,
    start: int,
    stop: int,
    cancel: _Flag,
    share: int = 0,
    n_shares: int = 1,
) -> None: ...
def linear_column_sums(
    data: LinearRows,
    shift: ndarray,
    skip_gaps: bool,
    out: ndarray,
    start: int,
    stop: int,
    cancel: _Flag,
) -> None: ...
def centre_products(
    products: ndarray, shift: ndarray, n_sparse: int, ones: int
) -> tuple[float, ndarray, int]: ...
def centre_column_sums(
    sums: ndarray, shift: ndarray, n_sparse: int, ones: int
) -> tuple[float, int]: ...
def mean_squared_residuals(
    covariances: ndarray, means: ndarray, centre: ndarray, thetas: ndarray
) -> list[float]: ...
def free_parameters(means: ndarray, variances: ndarray, fit_intercept: bool) -> ndarray: ...
def minimise_quadratic(
    hessian: ndarray,
    gradient: ndarray,
    start: ndarray,
    penalty: LinearPenalty,
    tolerance: float,
    max_sweeps: int,
) -> tuple[ndarray, float, int]: ...
def sweep_columns(
    columns: np.ndarray,
    residuals: np.ndarray,
    theta: np.ndarray,
    penalty: LinearPenalty,
    tolerance: float,
    max_sweeps: int,
) -> tuple[int, bool]: ...
def combine_columns(columns: np.ndarray, factors: np.ndarray) -> np.ndarray: ...
def column_products(columns: np.ndarray, vector: np.ndarray) -> np.ndarray: ...
def relative_change(old: ndarray, new: ndarray, scales: ndarray) -> float: ...
def steepest_curvature(gram: ndarray, roots: ndarray, penalty: LinearPenalty) -> float: ...
def losses_from_changes(changes: ndarray, final: float) -> ndarray: ...
def add_precise_gram(
    rows: ndarray, weights: ndarray | None, out: ndarray, cancel: _Flag
) -> None: ...
def add_precisely(total: ndarray, part: ndarray) -> None: ...
def add_column_precisely(
    gram: ndarray, source: int, columns: ndarray, plus: ndarray, minus: ndarray
) -> None: ...
def solve_precisely(
    gram: ndarray, ridges: ndarray, noises: ndarray, origin: ndarray
) -> ndarray: ...
