"""Fill one of scikit-learn's linear models."""

import math
from typing import Any

from fastml._errors import ParameterError
from fastml._to_sklearn.shared import copy_attributes, copy_parameters
from fastml.linear._model import LinearModel

_ATTRIBUTES = ("coef_", "intercept_", "classes_", "n_iter_", "dual_gap_")
_SEARCHED = ("alpha_", "alphas_", "l1_ratio_", "mse_path_", "best_score_", "C_", "Cs_")
_PENALTIES = {"l1": {"l1_ratio": 1.0}, "l2": {"l1_ratio": 0.0}, None: {"C": math.inf}}


def copy_linear_model(model: LinearModel, copy: Any) -> None:
    fit = model.fit_
    if fit.imputes:
        raise ParameterError(
            'a model with missing="impute" fills gaps, and scikit-learn\'s would refuse them; '
            "train it behind a SimpleImputer"
        )
    copy_parameters(model, copy, except_for=("solver", "penalty", "tol"))
    copy_attributes(model, copy, _ATTRIBUTES + _SEARCHED)
    copy.set_params(**_PENALTIES.get(getattr(model, "penalty", "auto"), {}))
    if hasattr(copy, "link"):  # parameters may have changed since training
        copy.link = "identity" if fit.family is None else "log"
    if hasattr(copy, "_get_loss"):  # a generalised model's `predict` finds its link there
        copy._base_loss = copy._get_loss()  # noqa: SLF001
