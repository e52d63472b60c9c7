"""Carry over the parameters and fitted attributes that both libraries have."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from fastml._estimator import Estimator


def copy_parameters(model: Estimator, copy: Any, except_for: Iterable[str] = ()) -> None:
    """A parameter that is None keeps scikit-learn's default, unless None means something there."""
    given = model.get_params()
    for name in given.keys() & copy.get_params(deep=False).keys() - set(except_for):
        if given[name] is not None or name == "max_features":
            setattr(copy, name, deepcopy(given[name]))


def copy_attributes(model: Estimator, copy: Any, names: Iterable[str]) -> None:
    """Copy those that the model has."""
    for name in names:
        if hasattr(model, name):
            setattr(copy, name, deepcopy(getattr(model, name)))
