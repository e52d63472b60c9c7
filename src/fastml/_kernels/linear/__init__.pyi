from collections.abc import Callable

from numpy import ndarray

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
        offsets: ndarray | None = None,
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

class LinearTask:
    def __init__(
        self,
        data: LinearRows,
        centre: ndarray,
        order: ndarray | None,
        start: int,
        stop: int,
        cancel: bytearray | None = None,
        share: int = 0,
        n_shares: int = 1,
    ) -> None: ...

class LinearLoss:
    n_outputs: int

class ResidualLoss(LinearLoss):
    def __init__(self, origin: float = 0, threshold: float = ...) -> None: ...

class BinomialLoss(LinearLoss):
    def __init__(self) -> None: ...

class MultinomialLoss(LinearLoss):
    def __init__(self, n_classes: int) -> None: ...

class TweedieLoss(LinearLoss):
    def __init__(self, power: float, unit: float, for_inference: bool) -> None: ...

class LinearPenalty:
    l1: float
    l2: float
    positive: bool
    is_smooth: bool
    is_zero: bool
    free: ndarray
    factors: ndarray | None
    ridge_factors: ndarray | None
    size: int
    n_penalised: int
    def __init__(
        self,
        l1: float,
        l2: float,
        positive: bool,
        free: ndarray,
        n_intercepts: int = 1,
        factors: ndarray | None = None,
        ridge_factors: ndarray | None = None,
    ) -> None: ...
    def strengths(self) -> tuple[ndarray, ndarray]: ...
    def value(self, theta: ndarray) -> float: ...
    def subgradient(self, theta: ndarray, gradient: ndarray) -> ndarray: ...
    def duality_gap(self, theta: ndarray, gradient: ndarray, loss: float) -> float: ...
    def step_within_orthant(
        self, theta: ndarray, direction: ndarray, fraction: float, subgradient: ndarray
    ) -> ndarray: ...
    def factor(self, hessian: ndarray, tolerance: float) -> tuple[ndarray, int]: ...

class PenaltyPath:
    def __init__(self, penalty: LinearPenalty, capacity: int) -> None: ...
    def use_gram(self, gram: ndarray, linear: ndarray) -> None: ...
    def use_columns(self, columns: ndarray, target: ndarray) -> None: ...
    def follow(
        self, strengths: ndarray, tolerance: float, max_sweeps: int, out: ndarray, counts: ndarray
    ) -> int: ...

class LbfgsMemory:
    def __init__(self, size: int, depth: int) -> None: ...
    def remember(
        self, delta: ndarray, gradient: ndarray, before: ndarray, penalty: LinearPenalty
    ) -> None: ...
    def restrict(self, is_moving: ndarray) -> None: ...
    def direction(
        self, gradient: ndarray, precondition: Callable[[ndarray], ndarray]
    ) -> ndarray: ...

class LinearObjective:
    def __init__(
        self, task: LinearTask | None, loss: LinearLoss, weight: float, delegate: Callable
    ) -> None: ...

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
        least_curvature: float,
        is_known: bool,
    ) -> None: ...
    def run_on_gram(self, gram: ndarray, linear: ndarray, changes: ndarray) -> int: ...
    def run(
        self,
        objective: LinearObjective,
        sums: ndarray,
        has_gradient: bool,
        history: ndarray,
        n_steps: int,
        is_automatic: bool,
        slack: float,
    ) -> int: ...
    def use_batches(
        self,
        task: LinearTask,
        loss: LinearLoss,
        batch_size: int,
        row_weight: float,
        run_length: int,
        seed: int,
    ) -> None: ...

def inner_product(a: ndarray, b: ndarray) -> float: ...
def mirror_upper(matrix: ndarray, n_classes: int = 1) -> None: ...
def solve_factored(uppers: ndarray, vectors: ndarray, forward: bool = True) -> None: ...
def least_eigenvalue(upper: ndarray) -> float: ...
def softmax_in_place(scores: ndarray) -> None: ...
def linear_gradient(task: LinearTask, loss: LinearLoss, theta: ndarray, out: ndarray) -> None: ...
def linear_hessian_diagonal(
    task: LinearTask, loss: LinearLoss, theta: ndarray, out: ndarray
) -> None: ...
def linear_hessian(
    task: LinearTask, loss: LinearLoss, theta: ndarray, negligible: float, out: ndarray
) -> None: ...
def linear_scores(task: LinearTask, theta: ndarray, out: ndarray) -> bool: ...
def linear_derivatives(
    task: LinearTask, loss: LinearLoss, theta: ndarray, out: ndarray
) -> float: ...
def linear_dense_rows(task: LinearTask, out: ndarray) -> None: ...
def linear_gram(task: LinearTask, out: ndarray) -> None: ...
def linear_column_sums(task: LinearTask, skip_gaps: bool, out: ndarray) -> None: ...
def centre_products(
    products: ndarray, shift: ndarray, n_sparse: int, ones: int
) -> tuple[float, ndarray, int]: ...
def centre_column_sums(
    sums: ndarray, shift: ndarray, n_sparse: int, ones: int
) -> tuple[float, int]: ...
def mean_squared_residuals(
    covariances: ndarray, means: ndarray, centre: ndarray, thetas: ndarray
) -> list[float]: ...
def free_parameters(
    means: ndarray, variances: ndarray, fit_intercept: bool
) -> tuple[ndarray, float]: ...
def minimise_quadratic(
    hessian: ndarray,
    gradient: ndarray,
    start: ndarray,
    penalty: LinearPenalty,
    tolerance: float,
    max_sweeps: int,
) -> tuple[ndarray, float, int, ndarray]: ...
def sweep_columns(
    columns: ndarray,
    residuals: ndarray,
    theta: ndarray,
    penalty: LinearPenalty,
    tolerance: float,
    max_sweeps: int,
) -> tuple[int, bool]: ...
def combine_columns(columns: ndarray, factors: ndarray) -> ndarray: ...
def column_products(columns: ndarray, vector: ndarray) -> ndarray: ...
def relative_change(old: ndarray, new: ndarray, scales: ndarray) -> float: ...
def add_precise_gram(
    rows: ndarray, weights: ndarray | None, out: ndarray, cancel: bytearray
) -> None: ...
def add_precisely(total: ndarray, part: ndarray) -> None: ...
def add_column_precisely(
    gram: ndarray, source: int, columns: ndarray, plus: ndarray, minus: ndarray
) -> None: ...
def solve_precisely(
    gram: ndarray, ridges: ndarray, noises: ndarray, origin: ndarray
) -> ndarray: ...
def move_between_levels(
    values: ndarray,
    sources: ndarray | None,
    out: ndarray,
    targets: ndarray | None,
    weights: ndarray | None = None,
) -> None: ...
def count_joins(first: ndarray, second: ndarray, n_levels: int) -> int: ...
