"""What the linear estimators share: reading parameters and rows, scores, and the saved state."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fastml._data import Matrix, Schema
from fastml._errors import DataError, ModelFileError, ParameterError
from fastml._estimator import Estimator, snapshot
from fastml._parameters import check_choice, check_flag, check_integer, check_real, seed_from
from fastml._threads import count_threads
from fastml.linear.design import Design, check_values, missing_value_error
from fastml.linear.encoding import Encoding, Layout, find_gap_columns
from fastml.linear.inference import Inference, finite_array
from fastml.linear.passes import Weighting, find_moments
from fastml.linear.solvers.general import warn_of_trouble
from fastml.linear.solvers.problem import Settings, Solution

if TYPE_CHECKING:
    from fastml.linear.summary import Summary


class LinearModel(Estimator):
    """The base of the linear estimators."""

    coef_: np.ndarray
    intercept_: Any
    n_iter_: Any
    loss_history_: np.ndarray | None
    design_means_: np.ndarray
    encoding_: Encoding
    _inference: Inference | None
    _imputes: bool

    fit_intercept: bool
    tol: float | None
    max_iter: int | None
    missing: str
    categorical_features: Any
    random_state: Any
    n_jobs: int | None
    # Only the estimators that offer descent have these.
    learning_rate: float | str
    momentum: float
    standardize: bool
    batch_size: int | None

    @property
    def _allows_missing(self) -> bool:
        return self.missing == "impute"

    @property
    def coef_names_(self) -> list[str]:
        """A readable name for each coefficient, such as `km` or `city=Paris`."""
        self._check_fitted()
        return self.encoding_.names

    def _settings(
        self, l1: float, l2: float, is_summed: bool, positive: Any = False, solver: str = "auto"
    ) -> Settings:
        """Check the parameters that all estimators have."""
        if self.n_jobs is not None:
            count_threads(self.n_jobs)
        settings = Settings(
            l1,
            l2,
            is_summed,
            check_flag("fit_intercept", self.fit_intercept),
            check_flag("positive", positive),
            check_choice("missing", self.missing, ("error", "impute")) == "impute",
            None if self.tol is None else check_real("tol", self.tol, 0),
            None if self.max_iter is None else check_integer("max_iter", self.max_iter, 1),
            solver,
        )
        if solver == "sgd":
            settings.seed = seed_from(self.random_state)
        return settings

    def _add_descent_settings(self, settings: Settings) -> None:
        rate, solver = self.learning_rate, settings.solver
        if isinstance(rate, str):
            check_choice("learning_rate", rate, ("auto",))
        else:
            settings.learning_rate = check_real("learning_rate", rate, 0, exclusive=True)
        settings.momentum = check_real("momentum", self.momentum, 0, math.nextafter(1, 0))
        standardize = check_flag("standardize", self.standardize)
        if self.batch_size is not None:
            settings.batch_size = check_integer("batch_size", self.batch_size, 1)
            if solver != "sgd":
                raise ParameterError(f'batch_size needs solver="sgd", not solver={solver!r}')
        if solver in ("gd", "sgd"):
            settings.standardize = standardize
        elif settings.learning_rate or settings.momentum:
            name = "learning_rate" if settings.learning_rate else "momentum"
            raise ParameterError(f'{name} needs solver="gd" or "sgd", not solver={solver!r}')

    def _open_training_rows(
        self,
        schema: Schema,
        matrix: Matrix,
        targets: np.ndarray,
        weights: np.ndarray | None,
        settings: Settings,
        earlier_gaps: tuple[int, ...] = (),
    ) -> tuple[Encoding, Design]:
        encoding = Encoding(schema, earlier_gaps)
        if encoding.categories and (gaps := find_gap_columns(schema, matrix)):
            if not settings.impute:
                row = int(np.isnan(matrix[:, gaps[0]]).argmax())
                raise missing_value_error(schema.names[gaps[0]], row)
            encoding = Encoding(schema, tuple(sorted({*gaps, *earlier_gaps})))
        layout = encoding.training_layout(matrix)
        return encoding, Design(matrix, schema, layout, targets, weights, self.n_jobs)

    def _shared_attributes(
        self,
        solution: Solution,
        encoding: Encoding,
        layout: Layout,
        n_rows: int,
        null_losses: list[float],
        is_centred: bool,
        weighting: Callable[[], Weighting],
    ) -> dict[str, Any]:
        """Return the fitted attributes but for the coefficients, whose shapes vary."""
        warn_of_trouble(solution)
        problem, inference = solution.problem, None
        has_factor = solution.factor is not None and solution.scale is None
        if has_factor and problem.settings.is_unpenalised:
            assert solution.factor is not None
            unbounded = np.zeros(solution.thetas.shape, bool)
            if solution.unbounded is not None:
                unbounded[:, np.append(layout.coefficient_indices(), -1)] = solution.unbounded
            inference = Inference(
                solution.factor,
                layout.order,
                n_rows,
                problem.moments.weight,
                solution.losses,
                null_losses,
                solution.shortfalls or [0.0] * len(null_losses),
                is_centred,
                weighting(),
                unbounded,
            )
        return {
            "encoding_": encoding,
            "design_means_": layout.to_coefficients(problem.means[: layout.n_columns]),
            "loss_history_": solution.history,
            "_inference": inference,
            "_imputes": problem.settings.impute,
        }

    def _thetas(self) -> np.ndarray:
        """Return each output's coefficients and intercept, as the user may have changed them."""
        width = self.encoding_.n_coefficients
        coefficients = np.asarray(self.coef_).reshape(-1, width)
        thetas = np.empty((len(coefficients), width + 1))
        thetas[:, :-1], thetas[:, -1] = coefficients, self.intercept_
        return thetas

    def _open_rows(self, matrix: Matrix, weights: np.ndarray | None = None) -> Design:
        """Open rows to predict. Gaps in numbers are filled; those in categories are left out."""
        encoding = self.encoding_
        width = encoding.n_coefficients
        layout = encoding.layout if isinstance(matrix, np.ndarray) else Layout(width, width)
        design = Design(matrix, self.schema_, layout, None, weights, self.n_jobs)
        if self._imputes:
            design = design.filled(layout.from_coefficients(self.design_means_))
        return design

    def _unknown_levels(self, X: Any, matrix: Matrix) -> list[tuple[int, np.ndarray]]:
        """Return the categories, with their rows, in which some rows have no coefficient."""
        unknown = []
        for position in self.encoding_.categories:
            if position not in self.encoding_.gap_columns:
                rows = np.flatnonzero(np.isnan(matrix[:, position]))
                if len(rows):
                    unknown.append((position, rows))
        if unknown and not self._imputes:
            # Read with their new levels, only the true gaps remain.
            matrix = self.schema_.extended(X, type(self).__name__)[2]
            for position, _ in unknown:
                if (gaps := np.isnan(matrix[:, position])).any():
                    raise missing_value_error(self.schema_.names[position], int(gaps.argmax()))
        return unknown

    def _scores(self, X: Any, design: Design | None = None) -> np.ndarray:
        """Return the linear function of each row, as (rows, outputs)."""
        design = design or self._open_rows(self._read(X))
        thetas, order = self._thetas(), design.layout.order
        ordered = thetas if order is None else thetas[:, np.append(order, -1)]
        scores, is_finite = design.scores(np.zeros(thetas.shape[1]), ordered.T.ravel())
        if not is_finite:
            check_values(design.matrix, self.schema_, allow_gaps=self._imputes)
        if self.encoding_.categories and (unknown := self._unknown_levels(X, design.matrix)):
            effects = self.encoding_.missing_effects(thetas[:, :-1], self.design_means_)
            for position, rows in unknown:
                scores[rows] += effects[:, position]
        return scores

    def _require_inference(self) -> Inference:
        self._check_fitted()
        if self._inference is None:
            raise ParameterError(
                "standard errors and intervals need an unpenalised fit (alpha=0, or C=inf) with "
                'squared or log loss, more rows than coefficients, and the solver "auto" or "gd"; '
                "very wide models keep none"
            )
        return self._inference

    def _derivatives(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Design, np.ndarray, np.ndarray]:
        """Return the training rows, and the mean loss's slopes and curvatures in their scores."""
        raise NotImplementedError

    def _check_training_rows(self, design: Design) -> np.ndarray:
        """Refuse rows that are not those trained on, and return each one's share of the weight."""
        inference, layout, weights = self._require_inference(), design.layout, design.weights
        moments = find_moments(design, covariances=False)
        means = layout.from_coefficients(self.design_means_)
        slack = 1e-7 * np.sqrt(moments.variances[:-1]) + 1e-12 * np.abs(means)
        if (
            design.n_rows != inference.n_rows
            or not math.isclose(moments.weight, inference.weight)
            or (np.abs(moments.means[:-1] - means) > slack).any()
        ):
            raise DataError("X and sample_weight must be those that the model was trained on")
        return (np.ones(design.length) if weights is None else weights) / moments.weight

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        errors: str | None = None,
        groups: Any = None,
        weight_type: str | None = None,
        level: float = 0.95,
    ) -> "Summary":
        """Return the estimates of an unpenalised fit with their standard errors and intervals.

        Parameters
        ----------
        X, y, sample_weight : optional
            The training data again, for robust or clustered errors.
        errors : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster"}, optional
            The default is "classical" without the data, and "cluster" with `groups`. Otherwise it
            is robust to unequal variances: "HC1" for a regression and "HC0" for a classifier.
        groups : array-like of shape (n_rows,), optional
            The cluster of each row.
        weight_type : {"counts", "sampling", "precisions"}, optional
            What `sample_weight` means. By default, robust errors take sampling weights; classical
            errors take precisions in a regression, and counts in a classifier.
        level : float, default 0.95
            The coverage of the confidence intervals.
        """
        from fastml.linear.summarise import summarise

        return summarise(snapshot(self), X, y, sample_weight, errors, groups, weight_type, level)

    def _fitted_state(self) -> dict[str, Any]:
        return {
            "thetas": self._thetas(),
            "means": self.design_means_,
            "gap_columns": list(self.encoding_.gap_columns),
            "imputes": self._imputes,
            "n_iter": int(np.max(self.n_iter_)),
            "history": self.loss_history_,
            "inference": None if self._inference is None else self._inference.to_state(),
        }

    def _restored_attributes(
        self, schema: Schema, state: dict[str, Any], n_outputs: int | None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Check the shared state; return the thetas and the shared attributes.

        `n_outputs` is a classifier's; a regression has any number, each with its own loss.
        """
        # Checked first, as the encoding takes memory in proportion to the declared features.
        means = finite_array(state["means"], "means", (None,))
        gaps, history, inference = state["gap_columns"], state["history"], state["inference"]
        if len(means) < schema.n_features:
            raise ModelFileError("there are fewer coefficients than features")
        categories = schema.level_counts.nonzero()[0].tolist()
        if any(type(at) is not int for at in gaps) or gaps != sorted({*gaps} & {*categories}):
            raise ModelFileError("the categories with gaps are not valid")
        encoding = Encoding(schema, tuple(gaps))
        width = encoding.n_coefficients
        thetas = finite_array(state["thetas"], "thetas", (n_outputs, width + 1))
        if len(means) != width or not len(thetas):
            raise ModelFileError("the coefficients do not match the columns")
        if type(state["imputes"]) is not bool or type(state["n_iter"]) is not int:
            raise ModelFileError("imputes or n_iter is not valid")
        if inference is not None:
            n_targets = 1 if n_outputs else len(thetas)
            inference = Inference.from_state(inference, width, n_outputs or 1, n_targets)
        return thetas, {
            "encoding_": encoding,
            "design_means_": means,
            "loss_history_": None if history is None else finite_array(history, "history", (None,)),
            "_inference": inference,
            "_imputes": state["imputes"],
        }
