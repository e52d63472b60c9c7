"""Estimators that choose their penalty by cross-validation."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastml._data import learn_schema
from fastml._engine.linear.design import Design, open_training_rows
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.leave_one_out import leave_one_out
from fastml._engine.linear.losses import Loss, SquaredLoss
from fastml._engine.linear.path import Rows, fit_at, follow_path, without_gaps
from fastml._engine.linear.problem import Penalty, Settings
from fastml._engine.linear.search import MEASURES, SCORERS, Search, choose
from fastml._engine.linear.validation import Validation
from fastml._errors import DataError, ModelFileError, ParameterError
from fastml._parameters import check_choice, check_flag, check_integer, check_real
from fastml._scikit_learn import warn_column_vector
from fastml.linear._folds import make_folds
from fastml.linear._model import LinearModel, fitted, open_regression
from fastml.linear._penalty_factor import with_factors
from fastml.linear.logistic import SOLVERS, LogisticModel
from fastml.linear.paths import alpha_grid, read_grid
from fastml.linear.regression import LeastSquaresModel, dual_gap


def _searched(read: Any) -> Any:
    return fitted(lambda fit: read(fit.search))


def _without_lone_ratio(values: np.ndarray) -> np.ndarray:
    return values[0] if len(values) == 1 else values


def _read_ratios(name: str, given: Any) -> list[float]:
    if not np.size(given):
        raise ParameterError(f"{name} is empty")
    return [check_real(name, ratio, 0, 1) for ratio in np.ravel(given).tolist()]


@dataclass(eq=False, repr=False, kw_only=True)
class _Validated(LinearModel):
    """What the cross-validated estimators share.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test) rows, optional
        By default 5 folds of consecutive rows, or of whole `groups`; classes are kept in balance.
    rule : {"min", "1se"}
        "min" takes the penalty with the least held-out error. "1se" takes the strongest one within
        a standard error of that, which gives a simpler model.
    """

    cv: Any = None
    rule: str = "min"

    l1_ratio_ = _searched(lambda search: float(search.l1_ratios[search.chosen[0]]))

    def _settings(self, solver: str = "auto") -> Settings:
        check_choice("rule", self.rule, ("min", "1se"))
        return super()._settings(solver)

    def _penalties(self, ratios: list[float], design: Design, **options: Any) -> list[Penalty]:
        """Return the penalty at each ratio, at a strength of 1."""
        unit = with_factors(Penalty(1.0, 1.0, **options), self.penalty_factor, design.encoding)
        return [unit._replace(l1=unit.l1 * r, l2=unit.l2 * (1 - r)) for r in ratios]

    def _conclude(
        self,
        rows: Rows,
        loss: Loss,
        penalties: list[Penalty],
        ratios: list[float],
        grid: np.ndarray,
        errors: np.ndarray,
        scorer: str,
    ) -> Fit:
        """Choose a penalty, and fit all the rows with it."""
        settings = self._settings()
        ratio, at = chosen = choose(errors, self.rule == "1se")
        strengths = 1 / grid[ratio] if self.is_classifier else grid[ratio]
        thetas, counts = follow_path(rows, loss, penalties[ratio], strengths, settings)
        settings.finds_gaps = hasattr(type(self), "dual_gap_")
        penalty = penalties[ratio].times(strengths[at])
        fit = fit_at(rows, loss, penalty, thetas[at], int(counts[at]), settings)
        path = np.ascontiguousarray(thetas[..., :-1])
        search = Search(np.array(ratios), grid, errors, SCORERS[scorer][0], chosen, path)
        return fit._replace(search=search)

    def _adopt(self, fit: Fit) -> Self:
        if fit.search is None:
            raise ModelFileError("the results of cross-validation are missing")
        return super()._adopt(fit)


@dataclass(eq=False, repr=False, kw_only=True)
class _ValidatedRegressor(_Validated, LeastSquaresModel):
    alpha_ = _searched(lambda search: float(search.grid[search.chosen]))
    alphas_ = _searched(lambda search: _without_lone_ratio(search.grid))
    coef_path_ = fitted(lambda fit: fit.shaped(fit.search.path))  # type: ignore[union-attr]

    def train(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, train on all the rows, and return the model. `fit` is the same.

        Parameters
        ----------
        X : table
            The features: an array, data frame or sparse matrix.
        y : array-like of shape (n_rows,)
            The targets. `RidgeCV` also takes several.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts, in training and when held out.
        groups : array-like of shape (n_rows,), optional
            Rows of one group are held out together.
        """
        settings = self._settings()
        design, is_flat = open_regression(
            self, X, y, sample_weight, self.categorical_features, settings, multi_output=True
        )
        if not (is_flat or self._multi_output):
            if design.n_targets > 1:
                raise DataError(f"y must be one column, but has {design.n_targets}")
            warn_column_vector()
            is_flat = True
        fit = self._search(without_gaps(design, settings), X, y, groups)
        return self._adopt_shaped(fit, is_flat)

    def _search(self, design: Design, X: Any, y: Any, groups: Any) -> Fit:
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCV(_ValidatedRegressor):
    """`Ridge`, with the best of several alphas. Without `cv` or `groups`, each row is a fold.

    Parameters
    ----------
    alphas : array-like
        The strengths to try, above 0.
    scoring : {"neg_mean_squared_error", "r2"}, optional
        By default the first when each row is a fold, and otherwise the second.
    gcv_mode
        Accepted as in scikit-learn. It cannot change the result, and has no effect.

    Attributes
    ----------
    alpha_, best_score_ : float
        The chosen alpha, and its mean score.
    alphas_, coef_path_
        As in `ElasticNetCV`. The others are those of `LinearRegression`.
    """

    alphas: Any = field(default=(0.1, 1.0, 10.0), kw_only=False)
    scoring: str | None = None
    gcv_mode: str | None = None

    best_score_ = _searched(
        lambda search: MEASURES[search.measure] - float(search.errors[search.chosen].mean())
    )

    def _search(self, design: Design, X: Any, y: Any, groups: Any) -> Fit:
        scorer = check_choice("scoring", self.scoring, (None, "neg_mean_squared_error", "r2"))
        grid = read_grid("alphas", self.alphas, may_be_zero=False)[None, ::-1].copy()
        penalties, loss = self._penalties([0.0], design, is_summed=True), SquaredLoss()
        if self.cv is not None or groups is not None:
            scorer, folds = scorer or "r2", make_folds(self.cv, X, y, groups, design, False)
            validation = Validation(design, loss, folds)
            rows, errors = (
                validation.whole,
                validation.errors(penalties, grid, self._settings(), scorer),
            )
        else:
            if design.n_rows < 2:
                raise DataError("cannot leave one row out of n_samples=1")
            scorer, rows = scorer or "neg_mean_squared_error", Rows.of(design, loss)
            problem = rows.problem(penalties[0], self._settings())
            rows = rows.restated(problem)
            errors = leave_one_out(problem, design, rows.space, grid[0])[None]
            if scorer == "r2":
                errors /= rows.moments.variances[problem.size :].mean() or 1
        return self._conclude(rows, loss, penalties, [0.0], grid, errors, scorer)


@dataclass(eq=False, repr=False, kw_only=True)
class _L1Validated(_ValidatedRegressor):
    """What `LassoCV` and `ElasticNetCV` share.

    Parameters
    ----------
    alphas : int or array-like
        The alphas to try, or how many to take from the least that makes every coefficient zero.
    eps : float
        The smallest of those over the largest.
    positive : bool
        Whether to keep the coefficients from being negative.
    copy_X, precompute, selection, verbose
        Accepted as in scikit-learn, and without effect.
    """

    alphas: Any = 100
    eps: float = 1e-3
    positive: bool = False
    copy_X: bool = True
    precompute: Any = "auto"
    selection: str = "cyclic"
    verbose: int = 0

    mse_path_ = _searched(lambda search: _without_lone_ratio(search.errors))
    dual_gap_ = fitted(dual_gap)

    _multi_output = False

    def _search(self, design: Design, X: Any, y: Any, groups: Any) -> Fit:
        ratios, loss = _read_ratios("l1_ratio", getattr(self, "l1_ratio", 1.0)), SquaredLoss()
        penalties = self._penalties(ratios, design, positive=check_flag("positive", self.positive))
        validation = Validation(design, loss, make_folds(self.cv, X, y, groups, design, False))
        rows, settings, scorer = validation.whole, self._settings(), "neg_mean_squared_error"
        grid = np.array(
            [alpha_grid(self.alphas, self.eps, rows, own, settings) for own in penalties]
        )
        errors = validation.errors(penalties, grid, settings, scorer)
        return self._conclude(rows, loss, penalties, ratios, grid, errors, scorer)


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_L1Validated):
    """`ElasticNet`, with the penalty that has the least held-out squared error.

    Parameters
    ----------
    l1_ratio : float or list of float
        The shares of L1 to try.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen penalty.
    alphas_ : ndarray of shape (n_alphas,)
        Falling. With several ratios, it and `mse_path_` have a first axis for them.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
    coef_path_ : ndarray of shape (n_alphas, n_coefficients)
        The fits to all the rows, at the chosen ratio. The others are those of `ElasticNet`.
    """

    l1_ratio: Any = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class LassoCV(_L1Validated):
    """`Lasso`, with the alpha that has the least held-out squared error.

    Its attributes are those of `ElasticNetCV`.
    """


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(_Validated, LogisticModel):
    """`LogisticRegression`, with the penalty that scores best on held-out rows.

    Parameters
    ----------
    Cs : int or array-like
        The values of `C` to try, or how many to take from 1e-4 to 1e4.
    l1_ratios : list of float
        The shares of L1 to try.
    scoring : {"accuracy", "neg_log_loss"}, optional
        By default, accuracy. The second is steadier, and better for probabilities.
    solver, verbose
        Accepted as in scikit-learn, and without effect.

    Attributes
    ----------
    C_, l1_ratio_ : float
        The chosen penalty.
    Cs_, l1_ratios_ : ndarray
    scores_ : ndarray of shape (n_folds, n_ratios, n_Cs)
    coef_path_ : ndarray of shape (n_Cs, *coef_.shape)
        The fits to all the rows, at the chosen ratio. The others are those of `LogisticRegression`.
    """

    Cs: Any = 10
    l1_ratios: Any = (0.0,)
    scoring: str | None = None
    solver: str = "auto"
    verbose: int = 0

    C_ = _searched(lambda search: float(search.grid[search.chosen]))
    Cs_ = _searched(lambda search: search.grid[0])
    l1_ratios_ = _searched(lambda search: search.l1_ratios)
    scores_ = _searched(lambda search: MEASURES[search.measure] - search.errors.transpose(2, 0, 1))
    coef_path_ = _searched(lambda search: search.path)

    def train(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, train on all the rows, and return the model. `fit` is the same.

        Parameters
        ----------
        X : table
            The features: an array, data frame or sparse matrix.
        y : array-like of shape (n_rows,)
            The classes, of any type.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts, in training and when held out.
        groups : array-like of shape (n_rows,), optional
            Rows of one group are held out together.
        """
        settings, ratios = self._settings(), _read_ratios("l1_ratios", self.l1_ratios)
        check_choice("solver", self.solver, [name for name in SOLVERS if name not in ("gd", "sgd")])
        scorer = check_choice("scoring", self.scoring, (None, "accuracy", "neg_log_loss"))
        if isinstance(self.Cs, int | np.integer):
            grid = np.logspace(-4, 4, check_integer("Cs", self.Cs, 1))
        else:
            grid = read_grid("Cs", self.Cs, may_be_zero=False)
        scorer, grid = scorer or "accuracy", np.tile(grid, (len(ratios), 1))
        schema, matrix = learn_schema(X, self.categorical_features, n_jobs=self.n_jobs)
        classes, loss, codes, weights = self._read_classes(y, sample_weight, matrix.shape[0])
        self._check_classes(classes, loss)
        design = open_training_rows(schema, matrix, codes, weights, settings.impute, self.n_jobs)
        design = without_gaps(design, settings)
        penalties = self._penalties(ratios, design, is_summed=True)
        validation = Validation(design, loss, make_folds(self.cv, X, y, groups, design, True))
        errors = validation.errors(penalties, 1 / grid, settings, scorer)
        fit = self._conclude(validation.whole, loss, penalties, ratios, grid, errors, scorer)
        return self._adopt(fit._replace(classes=classes, inference=None))
