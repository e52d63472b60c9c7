"""Generalised linear models for counts and amounts."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastml._data import read_targets, read_weights
from fastml._engine.linear.families import TweedieLoss, check_range, deviance, tweedie_loss
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import Loss, SquaredLoss
from fastml._engine.linear.passes import Passes
from fastml._engine.linear.problem import Penalty, Settings
from fastml._errors import DataError, ParameterError
from fastml._estimator import Regressor
from fastml._parameters import check_choice, check_real
from fastml._scores import explained_share, r_squared
from fastml.linear._model import (
    DescentParameters,
    LinearModel,
    fitted,
    open_regression,
    read_offsets,
)

_SOLVERS = ("auto", "gd", "sgd")
# Both reach the same optimum.
_SCIKIT_LEARN_SOLVERS = ("lbfgs", "newton-cholesky")


@dataclass(eq=False, repr=False, kw_only=True)
class GeneralisedModel(DescentParameters, LinearModel, Regressor):
    """A regressor whose subclasses differ only in their family.

    Parameters
    ----------
    alpha : float
        The strength of the penalty, beside half the mean deviance. `summary` needs 0.
    l1_ratio : float
        The share of the penalty that is L1.
    solver : {"auto", "gd", "sgd"}
        As in `LogisticRegression`.
    warm_start : bool
        Whether to start from the last fit, if it had the same columns.
    verbose : int
        Accepted as in scikit-learn, and without effect.
    """

    alpha: float = 1.0
    l1_ratio: float = 0.0
    solver: str = "auto"
    warm_start: bool = False
    verbose: int = 0

    coef_ = fitted(lambda fit: fit.coefficients[0], "coefficients")
    intercept_ = fitted(lambda fit: fit.intercepts[0], "intercepts")
    n_iter_ = fitted(lambda fit: fit.n_iter)

    def _power(self) -> float | None:
        """Return the family's power, or None for least squares."""
        raise NotImplementedError

    def _adjust_tags(self, tags: Any) -> None:
        tags.target_tags.positive_only = True

    def plan(self) -> tuple[Penalty, Settings]:
        self._power()
        solver = check_choice("solver", self.solver, _SOLVERS + _SCIKIT_LEARN_SOLVERS)
        alpha, share = (
            check_real("alpha", self.alpha, 0),
            check_real("l1_ratio", self.l1_ratio, 0, 1),
        )
        settings = self._with_descent(self._settings(solver if solver in _SOLVERS else "auto"))
        return Penalty(alpha * share, alpha * (1 - share)), settings

    def train(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Train the model, and return it. `fit` is the same method.

        Parameters
        ----------
        X : table
            The features: an array, data frame or sparse matrix.
        y : array-like of shape (n_rows,)
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        offset : array-like of shape (n_rows,), optional
            Added to each row's linear score, as the logarithm of an exposure is.
        """
        penalty, settings = self.plan()
        design, _ = open_regression(
            self, X, y, sample_weight, self.categorical_features, settings, multi_output=False
        )
        if offset is not None:
            design = design.changed(offsets=read_offsets(offset, design.length))
        return self.train_on(design, penalty, settings, True)

    def train_on(self, passes: Passes, penalty: Penalty, settings: Settings, is_flat: bool) -> Self:
        if passes.n_targets != 1:
            raise DataError(f"y must be one column, but has {passes.n_targets}")
        power = self._power()
        loss = SquaredLoss() if power is None else tweedie_loss(passes, power)
        start = self._last_fit(self.warm_start, passes.encoding)
        return self._adopt(
            self._solve(passes, loss, penalty, start, settings)._replace(is_flat=True)
        )

    def _linear_scores(self, fit: Fit, X: Any, offset: Any) -> np.ndarray:
        scores = self._scores(fit, X)[:, 0]
        return scores if offset is None else scores + read_offsets(offset, len(scores))

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """Return each row's expected target.

        Parameters
        ----------
        X : table
            The features.
        offset : array-like of shape (n_rows,), optional
            As in `train`. Without it, the prediction is for one unit of exposure.
        """
        fit = self.fit_
        return fit.mean_of(self._linear_scores(fit, X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return D²: the share of deviance explained, beyond a constant and any offsets.

        Parameters
        ----------
        X : table
            The features.
        y : array-like of shape (n_rows,)
            The true targets.
        sample_weight, offset : array-like of shape (n_rows,), optional
            As in `train`.
        """
        fit = self.fit_
        scores = self._linear_scores(fit, X, offset)
        n_rows, offsets = len(scores), read_offsets(offset, len(scores))
        y, weights = (
            read_targets(y, n_rows, multi_output=False),
            read_weights(sample_weight, n_rows),
        )
        offsets = np.zeros(n_rows) if offsets is None else offsets
        if fit.family is None:
            return r_squared(y - offsets, scores - offsets, weights)
        power = fit.family.power
        check_range(power, y)
        rate = np.average(
            y * np.exp(-offsets),
            weights=np.exp((2 - power) * offsets) * (1 if weights is None else weights),
        )
        null = deviance(power, y, offsets + math.log(rate), weights) if rate > 0 else 0.0
        return explained_share(deviance(power, y, scores, weights), null)

    def _read_y(
        self, fit: Fit, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Loss, np.ndarray, np.ndarray | None]:
        loss = SquaredLoss() if fit.family is None else TweedieLoss(fit.family, for_inference=True)
        targets = read_targets(y, n_rows, multi_output=False)[:, None]
        return loss, targets, read_weights(sample_weight, n_rows)


@dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegressor(GeneralisedModel):
    """A model of counts, or of any y ≥ 0 whose variance is in proportion to its mean.

    The mean is exp(Xw + b + offset). It minimises half the mean deviance plus
    alpha × (l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2).

    Attributes
    ----------
    coef_ : ndarray of shape (n_coefficients,)
    intercept_ : float
    n_iter_, coef_names_, design_means_, encoding_, loss_history_
        As in `LinearRegression`.
    """

    def _power(self) -> float:
        return 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class GammaRegressor(GeneralisedModel):
    """A model of amounts above 0, whose spread is in proportion to their mean.

    Its link, objective and attributes are those of `PoissonRegressor`.
    """

    def _power(self) -> float:
        return 2.0


@dataclass(eq=False, repr=False, kw_only=True)
class TweedieRegressor(GeneralisedModel):
    """A model whose variance is in proportion to a power of the mean.

    Its objective and attributes are those of `PoissonRegressor`.

    Parameters
    ----------
    power : float
        0 is normal, 1 Poisson, 2 gamma and 3 inverse Gaussian. Between 1 and 2 are amounts with
        exact zeros, such as insurance claims. It cannot be negative, or between 0 and 1.
    link : {"auto", "identity", "log"}
        "auto" is the identity for a power of 0, which alone may have it, and otherwise "log".
    """

    power: float = 0.0
    link: str = "auto"

    def _adjust_tags(self, tags: Any) -> None:
        tags.target_tags.positive_only = self.power != 0 or self.link == "log"

    def _power(self) -> float | None:
        power = check_real("power", self.power, 0)
        link = check_choice("link", self.link, ("auto", "identity", "log"))
        if 0 < power < 1:
            raise ParameterError(f"power must be 0 or at least 1, not {power:g}")
        if link == "identity" and power:
            raise ParameterError(f'link="identity" needs power=0, not {power:g}; use link="log"')
        return power if power or link == "log" else None
