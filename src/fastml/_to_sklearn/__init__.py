"""Copy a trained model into scikit-learn's class of the same name, which other tools read."""

from typing import Any

import numpy as np

import fastml
from fastml._errors import ParameterError
from fastml._estimator import public_class, snapshot
from fastml._matrix_input import check_numbers
from fastml.forest._model import TreeModel
from fastml.linear._model import LinearModel


def to_sklearn(model: Any) -> Any:
    """Return a trained scikit-learn estimator that predicts as this one does. Needs scikit-learn.

    It is for tools that take only scikit-learn's classes, such as shap and `plot_tree`. Its trees
    read float32, and for such input every row reaches the same leaves. A model that would predict
    differently raises `ValueError` with the reason.

    Parameters
    ----------
    model : estimator
        A decision tree, random forest, extra trees or linear model, trained on numbers.
    """
    name = type(model).__name__
    if public_class(name) is not type(model):
        raise ParameterError(
            f"to_sklearn takes one of fastml's own estimators, not {type(model).__module__}.{name}"
        )
    from sklearn import ensemble, linear_model, tree

    from fastml._to_sklearn.linear import copy_linear_model
    from fastml._to_sklearn.trees import copy_trees

    homes = [home for home in (ensemble, linear_model, tree) if hasattr(home, name)]
    if not homes:
        is_one_tree = isinstance(model, fastml.SelectionForestClassifier)
        advice = "; convert its selected_tree_" if is_one_tree else ""
        raise ParameterError(f"scikit-learn has no estimator that predicts as {name} does{advice}")
    model = snapshot(model)
    check_numbers(model.schema_, "scikit-learn")
    copy = getattr(homes[0], name)()
    if isinstance(model, TreeModel):
        copy_trees(model, copy)
    else:
        assert isinstance(model, LinearModel)
        copy_linear_model(model, copy)
    copy.n_features_in_ = model.n_features_in_
    if model.schema_.named:
        copy.feature_names_in_ = np.array(model.schema_.names, object)
    return copy
