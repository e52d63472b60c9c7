"""What the four regressors share: training at once or in chunks, and predicting."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastml._data import learn_schema, read_targets, read_weights
from fastml._engine.linear import (
    Fit,
    Loss,
    Passes,
    Penalty,
    Settings,
    SquaredLoss,
    solve,
    solve_chunk,
)
from fastml._engine.linear.design import open_training_rows
from fastml._errors import DataError, ParameterError
from fastml._estimator import Regressor
from fastml._parameters import check_flag, check_real
from fastml.linear._model import LinearModel, fitted


def _scale(fit: Fit) -> Any:
    if fit.scales is None:
        raise AttributeError('only a model trained with loss="huber" has scale_')
    return fit.scales[0] if fit.is_flat else fit.scales


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegressor(LinearModel, Regressor):
    """A regressor whose subclasses differ only in how their parameters make the plan.

    Parameters
    ----------
    positive : bool
        Whether to keep the coefficients from being negative.
    copy_X : bool
        Accepted as in scikit-learn. X is neither copied nor changed.
    """

    positive: bool = False
    copy_X: bool = True

    coef_ = fitted(lambda fit: fit.shaped(fit.coefficients.T).T, "coefficients")
    intercept_ = fitted(
        lambda fit: fit.intercepts[0] if fit.is_flat else fit.intercepts, "intercepts"
    )
    n_iter_ = fitted(lambda fit: fit.n_iter)
    training_score_ = fitted(lambda fit: fit.training_score)
    scale_ = fitted(_scale)

    _multi_output = True
    # As in scikit-learn, a y of one column gives a flat `coef_` and flat predictions.
    _flattens_one_column = True

    def _loss(self) -> Loss:
        return SquaredLoss()

    def _penalty(self, alpha: Any, l1_ratio: Any, *, is_summed: bool = False) -> Penalty:
        alpha, l1_ratio = check_real("alpha", alpha, 0), check_real("l1_ratio", l1_ratio, 0, 1)
        positive = check_flag("positive", self.positive)
        return Penalty(alpha * l1_ratio, alpha * (1 - l1_ratio), positive, is_summed)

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
        penalty, settings = self.plan()
        schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        n_rows = matrix.shape[0]
        targets, weights = read_targets(y, n_rows), read_weights(sample_weight, n_rows)
        table = targets.reshape(n_rows, -1)
        design = open_training_rows(schema, matrix, table, weights, settings.impute, self.n_jobs)
        return self.train_on(design, penalty, settings, targets.ndim == 1)

    def train_on(self, passes: Passes, penalty: Penalty, settings: Settings, is_flat: bool) -> Self:
        return self._adopt_shaped(solve(passes, self._loss(), penalty, None, settings), is_flat)

    def _adopt_shaped(self, fit: Fit, is_flat: bool) -> Self:
        is_column = not is_flat and len(fit.intercepts) == 1 and self._flattens_one_column
        return self._adopt(fit._replace(is_flat=is_flat, is_column=is_column))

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
        penalty, settings = self.plan()
        if not isinstance(self._loss(), SquaredLoss):
            raise ParameterError('partial_fit needs loss="squared_error", not loss="huber"')
        last = self.fit_ if self._fitted_names else None
        gaps: tuple[int, ...] = ()
        code_maps: list[np.ndarray | None] = []
        if last is None:
            schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        else:
            schema, code_maps, matrix = last.schema.extended(X, type(self).__name__, self.n_jobs)
            # All the earlier rows were gaps in a blank column that now turns out to be a category.
            was_blank = (schema.level_counts > 0) & (last.schema.level_counts == 0)
            gaps = tuple(sorted([*last.encoding.gap_columns, *np.flatnonzero(was_blank).tolist()]))
        n_rows = matrix.shape[0]
        targets = read_targets(y, n_rows)
        table = targets.reshape(n_rows, -1)
        if last is not None and table.shape[1] != (n_before := len(last.intercepts)):
            raise DataError(f"y has {table.shape[1]} target(s), but had {n_before} before")
        if last is not None and np.array_equal(sample_weight, np.zeros(n_rows)):
            return self
        weights = read_weights(sample_weight, n_rows)
        design = open_training_rows(
            schema, matrix, table, weights, settings.impute, self.n_jobs, gaps
        )
        fit = solve_chunk(last, design, code_maps, penalty, settings)
        return self._adopt_shaped(fit, targets.ndim == 1 if last is None else last.is_flat)

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row, with a column for each row of a 2-D `coef_`.

        Parameters
        ----------
        X : table
            The features.
        """
        fit = self.fit_
        return fit.shaped(self._scores(fit, X))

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
        from fastml.linear._summarise import prediction_bounds

        fit = self.fit_
        return fit.shaped(prediction_bounds(fit, X, self._matrix(fit, X), level, self.n_jobs))

    def _read_y(
        self, fit: Fit, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Loss, np.ndarray, np.ndarray | None]:
        targets = read_targets(y, n_rows).reshape(n_rows, -1)
        return SquaredLoss(), targets, read_weights(sample_weight, n_rows)
