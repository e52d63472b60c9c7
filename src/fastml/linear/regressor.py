"""What the four regressors share."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from fastml._data import Schema, learn_schema, read_targets, read_weights
from fastml._errors import DataError, ModelFileError, ParameterError
from fastml._estimator import Regressor, snapshot
from fastml._parameters import check_level
from fastml.linear.design import Design
from fastml.linear.encoding import Encoding, Layout
from fastml.linear.inference import finite_array
from fastml.linear.model import LinearModel
from fastml.linear.passes import Moments, Passes, Weighting
from fastml.linear.solvers.factor import solve
from fastml.linear.solvers.problem import Settings, Solution
from fastml.linear.solvers.regression import fit_regression
from fastml.linear.solvers.rounding import fit_at_input_precision
from fastml.linear.streaming import Stream, add_chunk


class LinearRegressor(LinearModel, Regressor):
    """A regressor whose subclasses differ only in how their parameters make the settings."""

    training_score_: float
    scale_: Any
    _stream: Stream | None
    _unstreamed: tuple[Layout, Moments, int] | None  # what `train` leaves for `partial_fit`

    _multi_output = True
    # As in scikit-learn, a y of one column gives a flat `coef_` and flat predictions.
    _flattens_one_column = True

    def _read_settings(self) -> Settings:
        raise NotImplementedError

    def train(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model, and return it. `fit` is the same method.

        Parameters
        ----------
        X : table
            The features: an array, data frame or sparse matrix.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        """
        settings = self._read_settings()
        schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        n_rows = matrix.shape[0]
        targets, weights = read_targets(y, n_rows), read_weights(sample_weight, n_rows)
        encoding, design = self._open_training_rows(
            schema, matrix, targets.reshape(n_rows, -1), weights, settings
        )
        return self._train_on(design, encoding, settings, targets.ndim == 1)

    def _train_on(
        self, passes: Passes, encoding: Encoding, settings: Settings, is_flat: bool
    ) -> Self:
        """Train on rows anywhere; `is_flat` tells that y had one dimension."""
        fit = partial(fit_regression, passes, encoding)
        solution = fit_at_input_precision(fit, settings, passes.rounded_columns)
        layout, n_rows = passes.layout, passes.n_rows
        self._adopt(solution, encoding, layout, n_rows, is_flat, passes.weighting, None)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a chunk of rows, and return the model that `train` would give on all rows so far.

        Memory does not grow with the rows. Later chunks may bring new levels and gaps.

        Parameters
        ----------
        X : table
            The features of this chunk.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Its targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        """
        settings = self._read_settings()
        if settings.huber_epsilon is not None:
            raise ParameterError('partial_fit needs loss="squared_error", not loss="huber"')
        last = snapshot(self) if self._fitted_names else None
        stream = None if last is None else last._earlier_stream()
        gaps: tuple[int, ...] = ()
        code_maps: list[np.ndarray | None] = []
        if last is None:
            schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        else:
            schema, code_maps, matrix = last.schema_.extended(X, type(self).__name__, self.n_jobs)
            # All the earlier rows were gaps in a blank column that now turns out to be a category.
            was_blank = (schema.level_counts > 0) & (last.schema_.level_counts == 0)
            gaps = (*last.encoding_.gap_columns, *np.flatnonzero(was_blank).tolist())
        n_rows = matrix.shape[0]
        targets = read_targets(y, n_rows)
        table = targets.reshape(n_rows, -1)
        if stream is not None and table.shape[1] != stream.n_targets:
            raise DataError(f"y has {table.shape[1]} target(s), but had {stream.n_targets} before")
        if stream is not None and np.array_equal(sample_weight, np.zeros(n_rows)):
            return self
        weights = read_weights(sample_weight, n_rows)
        encoding, design = self._open_training_rows(
            schema, matrix, table, weights, settings, tuple(sorted(gaps))
        )
        is_flat = targets.ndim == 1 if last is None else np.ndim(last.intercept_) == 0
        earlier = last._inference.weighting if last and last._inference else Weighting.NONE
        stream, solution = add_chunk(stream, design, encoding, code_maps, settings)
        weighting = partial(max, earlier, design.weighting())
        self._adopt(solution, encoding, stream.layout, stream.n_rows, is_flat, weighting, stream)
        return self

    def _earlier_stream(self) -> Stream:
        if self._stream is not None:
            return self._stream
        if self._unstreamed is None:
            raise ParameterError(
                "partial_fit cannot continue this model: train keeps the sums that it needs only "
                "in memory, and only if its solver formed them. Use partial_fit for every chunk"
            )
        return Stream.from_moments(self.encoding_, *self._unstreamed)

    def _adopt(
        self,
        solution: Solution,
        encoding: Encoding,
        layout: Layout,
        n_rows: int,
        is_flat: bool,
        weighting: Callable[[], Weighting],
        stream: Stream | None,
    ) -> None:
        problem = solution.problem
        moments, size = problem.moments, problem.size
        null_losses = variances = moments.variances[size:].tolist()
        is_centred, means = problem.settings.fit_intercept, problem.means[:size]
        if not is_centred and solution.factor is not None:
            # The columns may add up to a constant, as the levels of a category do.
            is_centred = bool((means * solve(solution.factor, means)).sum() > 1 - 1e-9)
        if not is_centred:
            null_losses = (problem.means[size:] ** 2 + variances).tolist()
        score = 0.0
        for loss, variance in zip(solution.losses, variances, strict=True):
            score += 1 - loss / variance if variance else float(loss == 0)
        attributes = self._shared_attributes(
            solution, encoding, layout, n_rows, null_losses, is_centred, weighting
        )
        can_continue = stream is None and moments.covariances is not None
        self._set_regression(
            encoding.schema,
            layout.to_coefficients(solution.thetas[:, :-1]),
            solution.thetas[:, -1],
            solution.scale,
            is_flat,
            not is_flat and len(variances) == 1 and self._flattens_one_column,
            n_iter_=solution.n_iter,
            training_score_=score / len(variances) if n_rows > 1 else float("nan"),
            _stream=stream,
            _unstreamed=(layout, moments, n_rows) if can_continue else None,
            **attributes,
        )

    def _set_regression(
        self,
        schema: Schema,
        coefficients: np.ndarray,
        intercepts: np.ndarray,
        scales: np.ndarray | None,
        is_flat: bool,
        is_column: bool,
        **attributes: Any,
    ) -> None:
        if scales is not None:
            attributes["scale_"] = scales[0] if is_flat else scales
        self._set_fitted(
            schema,
            coef_=coefficients[0] if is_flat or is_column else np.ascontiguousarray(coefficients),
            intercept_=intercepts[0] if is_flat else intercepts.copy(),
            **attributes,
        )

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row, with a column for each row of a 2-D `coef_`.

        Parameters
        ----------
        X : table
            The features.
        """
        model = snapshot(self)
        scores = model._scores(X)
        return scores.ravel() if np.ndim(model.coef_) == 1 else scores

    def predict_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """Return bounds that should hold each row's target, for an unpenalised fit.

        They assume normal noise of equal variance, and a new row of weight 1.

        Parameters
        ----------
        X : table
            The features.
        level : float, default 0.95
            The chance that a target falls within its bounds.

        Returns
        -------
        ndarray of shape (n_rows, 2), or (n_rows, n_targets, 2)
            The lower and upper bounds.
        """
        from scipy.special import stdtrit

        model = snapshot(self)
        inference, level = model._require_inference(), check_level(level)
        freedom = inference.residual_freedom(inference.n_rows)
        design = model._open_rows(model._read(X))
        scores, means = model._scores(X, design), model.design_means_
        unknown = model._unknown_levels(X, design.matrix)
        places = Layout(0, len(means), inference.order).to_coefficients(np.arange(len(means)))
        spreads = np.empty(design.length)
        for rows, values in inference.design_rows(design, means):
            for position, gaps in unknown:  # such a row is the average of the levels
                levels = slice(*model.encoding_.offsets[position : position + 2])
                inside = gaps[(gaps >= rows.start) & (gaps < rows.stop)] - rows.start
                values[inside[:, None], places[levels]] += means[levels]
            spreads[rows] = inference.weight + (inference.whiten(values) ** 2).sum(axis=1)
        widths = np.sqrt(np.outer(spreads, inference.losses) / freedom)
        widths *= stdtrit(freedom, 0.5 + level / 2)
        bounds = np.stack([scores - widths, scores + widths], axis=-1)
        return bounds[:, 0] if np.ndim(model.coef_) == 1 else bounds

    def _derivatives(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Design, np.ndarray, np.ndarray]:
        matrix = self._read(X)
        n_rows = matrix.shape[0]
        design = self._open_rows(matrix, read_weights(sample_weight, n_rows))
        shares = self._check_training_rows(design)
        scores, targets = self._scores(X, design), read_targets(y, n_rows).reshape(n_rows, -1)
        inference = self._require_inference()
        slack = 1e-6 * np.array(inference.null_losses) + 1e-20 * (shares @ targets**2).max()
        if (
            targets.shape != scores.shape
            or (np.abs(shares @ (scores - targets) ** 2 - inference.losses) > slack).any()
        ):
            raise DataError("y must be the targets that the model was trained on")
        return design, (scores - targets) * shares[:, None], shares

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {
            "is_flat": np.ndim(self.coef_) == 1 and np.ndim(self.intercept_) == 0,
            "is_column": np.ndim(self.coef_) == 1 and np.ndim(self.intercept_) == 1,
            "training_score": self.training_score_,
            "scales": np.atleast_1d(self.scale_) if hasattr(self, "scale_") else None,
            "stream": None if self._stream is None else self._stream.to_state(),
        }

    def _restore(self, schema: Schema, state: dict[str, Any]) -> None:
        thetas, attributes = self._restored_attributes(schema, state, None)
        is_flat, is_column, score = state["is_flat"], state["is_column"], state["training_score"]
        scales, stream = state["scales"], state["stream"]
        are_flags = type(is_flat) is type(is_column) is bool
        if (
            not are_flags
            or ((is_flat or is_column) and len(thetas) > 1)
            or type(score) is not float
        ):
            raise ModelFileError("the number of targets or the training score is not valid")
        if stream is not None:
            stream = Stream.from_state(stream, attributes["encoding_"], len(thetas))
        self._set_regression(
            schema,
            thetas[:, :-1],
            thetas[:, -1],
            None if scales is None else finite_array(scales, "scales", (len(thetas),)),
            is_flat,
            is_column,
            n_iter_=state["n_iter"],
            training_score_=score,
            _stream=stream,
            _unstreamed=None,
            **attributes,
        )
